"""Slash commands, the message command and buttons: registering them, and reading their use as a message."""

from collections.abc import Sequence
from dataclasses import replace

from bot.platforms.discord.directory import Directory
from bot.platforms.discord.incoming import address_of, read_earlier, replace_markup, sender_of
from bot.platforms.discord.interactions import InteractionRef
from bot.platforms.discord.rest import Json
from bot.platforms.discord.snowflakes import time_of
from bot.platforms.incoming import task_from
from bot.platforms.shortening import truncate
from router.messages import Message
from router.platforms.protocol import MenuEntry, Option

COMMAND, PRESS, AUTOCOMPLETE = 2, 3, 4
MAKE_A_TASK = "Make this a task"
_SLASH, _ON_A_MESSAGE, _STRING = 1, 3, 3
_SERVERS_AND_DMS, _INSTALLED_IN_A_SERVER = [0, 1], [0]
_MAX_CHOICES = 25
_NO_DOUBLE_QUOTES = str.maketrans(dict.fromkeys('"“”', "'"))


def registration(menu: Sequence[MenuEntry]) -> list[Json]:
    commands: list[Json] = [
        {
            "type": _SLASH,
            "name": entry.name,
            "description": truncate(entry.summary, 100),
            # Discord wants the required options first.
            "options": [_option(option) for option in sorted(entry.options, key=lambda option: not option.required)],
        }
        for entry in menu
    ]
    commands.append({"type": _ON_A_MESSAGE, "name": MAKE_A_TASK})
    # If people could install it for themselves, its commands would show in servers where the bot cannot post.
    return [
        {**command, "contexts": _SERVERS_AND_DMS, "integration_types": _INSTALLED_IN_A_SERVER} for command in commands
    ]


def _option(option: Option) -> Json:
    description = truncate(option.summary, 100)
    body = {"type": _STRING, "name": option.name, "description": description, "required": option.required}
    if 0 < len(option.choices) <= _MAX_CHOICES:
        return body | {"choices": choices([(choice, choice) for choice in option.choices])}
    return body | {"autocomplete": option.subject != "text"}


def choices(labelled: Sequence[tuple[str, str]]) -> list[Json]:
    fitting = [(label, value) for label, value in labelled if len(value) <= 100]
    return [{"name": truncate(label or value, 100), "value": value} for label, value in fitting[:_MAX_CHOICES]]


def read_interaction(data: Json, menu: Sequence[MenuEntry], directory: Directory) -> Message:
    """For an autocomplete, the text is what has been typed into the option so far."""
    channel = directory.add_channel(data["channel"], data.get("guild_id", ""))
    member, command = data.get("member"), data["data"]
    sender = sender_of(member["user"] if member else data["user"], member)
    ref = InteractionRef(data["application_id"], data["id"], sender.id, channel.takes_threads, data["token"])
    message = Message(
        id=data["id"],
        address=address_of(channel, directory.me),
        sender=sender,
        time=time_of(data["id"]),
        text="",
        source="command",
        direct=not channel.guild,
        in_thread=bool(channel.parent),
        in_private_thread=channel.is_private_thread,
        respond=str(ref),
        chat_name=directory.chat_name(channel),
    )
    if data["type"] == PRESS:
        return replace(message, text=command["custom_id"], source="button", reply_to=data["message"]["id"])
    if data["type"] == AUTOCOMPLETE:
        return replace(message, text=str(_focused(command)["value"]), respond="")
    if command["type"] == _ON_A_MESSAGE:
        target = command["resolved"]["messages"][command["target_id"]]
        return task_from(message, read_earlier(target, channel, directory))
    users = command.get("resolved", {}).get("users", {}).values()
    return replace(message, text=replace_markup(_as_command_text(command, menu), users, directory))


def option_to_complete(command: Json, menu: Sequence[MenuEntry]) -> Option | None:
    return next((option for option in _options(command, menu) if option.name == _focused(command)["name"]), None)


def _focused(command: Json) -> Json:
    [option] = [option for option in command["options"] if option.get("focused")]
    return dict(option)


def _options(command: Json, menu: Sequence[MenuEntry]) -> tuple[Option, ...]:
    return next((entry.options for entry in menu if entry.name == command["name"]), ())


def _as_command_text(command: Json, menu: Sequence[MenuEntry]) -> str:
    values = {option["name"]: str(option["value"]) for option in command.get("options", ())}
    given = [(option.prefix, values.pop(option.name)) for option in _options(command, menu) if option.name in values]
    # A double quote would end the value, and the rest would read as further options.
    prefixed = [f'{prefix}"{value.translate(_NO_DOUBLE_QUOTES)}"' for prefix, value in given if prefix]
    positional = [value for prefix, value in given if not prefix]
    # What is left in `values` comes from a client that still shows an older menu.
    return " ".join([f"/{command['name']}", *prefixed, *positional, *values.values()])
