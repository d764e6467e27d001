"""What has been spent, and raising a daily cap."""

import re

from agents.board import reminders
from agents.model.ledger import EVERYONE
from agents.reports import costs
from bot.commands import parsing
from bot.commands.call import Answer, Call, command
from bot.commands.parsing import Usage
from bot.commands.people import person_named
from router.access import audit, names
from router.markdown.quoting import literal
from router.platforms.protocol import Option
from router.text import dollars

PERIODS = {"": 1, "today": 1, "week": 7, "month": 30}


def days_in(text: str) -> int:
    text = text.lower().removesuffix("days").removesuffix("d").strip()
    days = PERIODS.get(text) or parsing.number(text)
    if not 1 <= days <= 3660:
        raise Usage("Give from 1 to 3660 days.")
    return days


@command("[today|week|month|DAYS]", "look", Option("period", "today, week, month or days"))
async def cost(call: Call) -> Answer:
    """Show what the model has cost."""
    days, ledger, now = days_in(call.text), call.ledger, call.db.now()
    call.leave_the_transaction()
    report = await costs.report(call.db, call.principal, ledger.midnight(now, 1 - days))
    report = await report.with_names(call.db, call.access)
    period = "today" if days == 1 else f"in {days} days"
    if not call.origin.private:  # The totals against the caps include other spaces.
        return Answer(report.markdown(f"{period} in this space"), "asker")
    today = await ledger.today(call.db, call.origin.person, ledger.day(now))
    accounts = [("You", call.origin.person), *[("The team", EVERYONE)] * call.principal.may("operate")]
    caps = [f"{label} today: {dollars(today[person][0])} of {dollars(today[person][1])}." for label, person in accounts]
    return Answer(f"{report.markdown(period)}\n{' '.join(caps)}", "asker")


@command("USD [PERSON]", "operate", Option("amount", "USD [PERSON]"))
async def lift(call: Call) -> Answer:
    """Raise today's cap for the team, or for a person."""
    amount, whom = parsing.first_word(call.text)
    if not (found := re.fullmatch(r"\$?([0-9]{1,6}(?:\.[0-9]{1,2})?)\$?", amount)):
        raise Usage("Give the amount in dollars, such as 20 or 7.50.")
    usd, person = float(found[1]), await person_named(call, whom) if whom else EVERYONE
    await call.ledger.lift(call.tx, person, usd)
    await audit.record(call.tx, call.origin.person, "lifted", call.origin.space, f"{dollars(usd)} {person}")
    await reminders.resume_capped(call.tx, all_of_them=True)
    whose = await names.with_id(call.db, call.access, person) if person else "the team"
    return Answer(f"Today's cap for {literal(whose)} is {dollars(usd)} higher.")
