"""The Slack app that crewline needs, to paste into "Create New App > From a manifest"."""

from typing import Any

SHORTCUT = "make_task"
SCOPES = {
    "app_mentions:read": "hear mentions",
    "channels:history": "follow threads in public channels",
    "groups:history": "follow threads in private channels",
    "im:history": "hear DMs",
    "mpim:history": "follow threads in group DMs",
    "channels:read": "list its public channels and who is in them",
    "groups:read": "list its private channels and who is in them",
    "mpim:read": "list its group DMs and who is in them",
    "chat:write": "answer",
    "commands": "offer /task, /crew and the shortcut",
    "files:read": "download attachments",
    "files:write": "attach files",
    "im:write": "open a DM",
    "reactions:write": "show that a message was seen",
    "users:read": "call people by their names, or see that an account is deactivated",
}
OPTIONAL_SCOPES = ("users:read",)


def scopes(user_groups: bool) -> dict[str, str]:
    """The bot's scopes, with what each lets it do."""
    return SCOPES | ({"usergroups:read": "see who is in slack.allow_groups"} if user_groups else {})


def manifest(user_groups: bool = False) -> dict[str, Any]:
    commands = (
        ("/task", "Post a task for the team", "what to do"),
        ("/crew", "Run a command", "tasks | show 7 | help"),
    )
    shortcut = {"name": "Make this a task", "type": "message", "callback_id": SHORTCUT}
    events = ["app_mention", "message.channels", "message.groups", "message.im", "message.mpim"]
    events += ["member_left_channel", "user_change"]
    return {
        "display_information": {"name": "crewline", "description": "Post a task, and get the answer in its thread."},
        "features": {
            "bot_user": {"display_name": "crewline", "always_online": True},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "slash_commands": [
                {"command": command, "description": summary, "usage_hint": hint, "should_escape": True}
                for command, summary, hint in commands
            ],
            "shortcuts": [shortcut | {"description": "Post this message as a task"}],
        },
        "oauth_config": {"scopes": {"bot": sorted(scopes(user_groups))}},
        "settings": {
            "socket_mode_enabled": True,
            "interactivity": {"is_enabled": True},
            "event_subscriptions": {"bot_events": events},
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
