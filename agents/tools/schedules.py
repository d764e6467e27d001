"""Having a task posted later."""

from pydantic import Field

from agents.automation.schedules import storage, times
from agents.board import posting, validation
from agents.board.validation import TaskInput
from agents.tools.board import count_if_delegated
from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.store import Tx


class Schedule(Arguments):
    when: str = Field(description='"in 2 hours", "fri 9am", "every weekday 9am" or cron')
    text: str = Field(min_length=1, max_length=posting.MAX_TEXT)
    timezone: str = ""
    quiet: bool = Field(False, description="Post only if there is something to report")


@tool("ask_for_work", who="both")
async def schedule_task(caller: Caller, tx: Tx, args: Schedule) -> str:
    """Have a task posted later, once or repeatedly."""
    settings, task = caller.services.settings, caller.task
    zone = times.typed_zone(args.timezone) if args.timezone else settings.team.timezone
    timing = times.timing(args.when, zone, tx.now())
    if task and task.schedule_id and timing.cron:
        raise Refused("A scheduled task cannot start another recurring schedule.")
    draft = await validation.draft(tx, settings, caller.principal, TaskInput(args.text))
    draft = await count_if_delegated(caller, tx, draft)
    job = storage.Job(args.text, quiet=args.quiet, actors=list(caller.actors), depth=draft.spec.depth)
    return (await storage.add(tx, caller.principal, timing, job)).confirmation(tx.now())
