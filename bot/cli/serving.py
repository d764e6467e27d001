"""`crewline run` and `crewline chat`."""

from functools import partial

from bot.cli.shell import ConfigOption, with_database


def run(config: ConfigOption = None) -> None:
    """Run the service."""
    from bot.launch import serve

    with_database(config, partial(serve, terminal=False))


def chat(config: ConfigOption = None) -> None:
    """Run the service, with this terminal as a chat."""
    from bot.launch import serve

    with_database(config, partial(serve, terminal=True))
