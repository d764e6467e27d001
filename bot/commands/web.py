"""A private link to the dashboard."""

from dataclasses import replace

from bot.commands.call import Answer, Call, command, private_audience
from router.access import logins
from router.failures import Refused
from router.messages import Address


@command("", "look")
async def web(call: Call) -> Answer:
    """Get a private link to the dashboard."""
    if (settings := call.config.web) is None:
        raise Refused("The dashboard is off. The operator turns it on with a `[web]` table in the config.")
    # The browser is as private as a DM, and also shows the space in which the link was asked for.
    address = Address("web", "", call.origin.person)
    origin = replace(call.origin, address=address, private=True, message_id="", in_thread=False, trace=0)
    link = await logins.link(call.tx, settings.login_key, origin, settings.url)
    minutes = logins.SECONDS["link"] // 60
    text = f"This link signs you in to the dashboard. It works once, within {minutes} minutes. Keep it to yourself."
    return Answer(f"{text}\n{link}", private_audience(call))
