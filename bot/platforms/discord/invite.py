"""The link that adds the bot to a server. It does not import discord.py, so that `crewline init` stays quick."""

import base64
import re

from router.failures import Misconfigured

ADD_REACTIONS = "Add Reactions"
PERMISSIONS = {
    ADD_REACTIONS: 1 << 6,
    "View Channels": 1 << 10,
    "Send Messages": 1 << 11,
    "Embed Links": 1 << 14,
    "Attach Files": 1 << 15,
    "Read Message History": 1 << 16,
    "Create Public Threads": 1 << 35,
    "Send Messages in Threads": 1 << 38,
}


def invite_link(token: str) -> str:
    """A bot token begins with the bot's id in base64, and that is also the application's id."""
    try:
        application = base64.urlsafe_b64decode(token.strip().partition(".")[0] + "==")
    except ValueError:
        application = b""
    if not re.fullmatch(rb"\d{15,20}", application):
        raise Misconfigured(
            "`token` under [discord] is not a bot token. Copy it from the Bot page of the developer portal; "
            "the client secret and the public key will not do."
        )
    return link_for(application.decode())


def link_for(application_id: str) -> str:
    query = f"client_id={application_id}&scope=bot+applications.commands&permissions={sum(PERMISSIONS.values())}"
    return f"https://discord.com/oauth2/authorize?{query}"
