"""`crewline run` and `crewline chat`: running the service in the foreground."""

import asyncio
import resource
import shutil
import signal
import sys
import textwrap
from contextlib import ExitStack, suppress
from functools import partial

from platformdirs import user_log_path

from agents.board import views
from agents.team import pauses
from bot.cli import logs
from bot.cli.shell import Session
from bot.service import Service
from router.access import people
from router.failures import Misconfigured
from router.outbox import outbox
from router.platforms.pacing import Pacer
from router.store import Database, leases, retry_on_store_error
from router.text import redact

TERMINAL = "terminal"
TERMINAL_DRAIN_SECONDS = 1.0
OPEN_FILES = 16384
SWITCH_SECONDS = 0.001
"""After each system call, the event loop waits this long for every busy thread. Python's default is five times it."""


async def serve(session: Session, *, terminal: bool) -> None:
    config = session.config
    with ExitStack() as stack:
        log_path = user_log_path("crewline", ensure_exists=True) / "chat.log" if terminal else None
        if log_path:
            log_path.touch(mode=0o600)
        logs.configure(config.log, stack.enter_context(log_path.open("w", encoding="utf-8")) if log_path else None)
        _raise_open_file_limit()
        service = Service(session.db, config, session.path)
        if terminal:
            await _add_terminal(service)
        for line in await retry_on_store_error(partial(_startup_notices, service, terminal)):
            print(_wrapped(line) if terminal else line, file=sys.stderr, flush=True)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, _stop, service, number)
        if not terminal:  # In a chat it means that the terminal has closed.
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, service.reloader.signal)
        sys.setswitchinterval(SWITCH_SECONDS)
        await service.run()


def _wrapped(line: str) -> str:
    width = shutil.get_terminal_size().columns
    return textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) if sys.stderr.isatty() else line


def _stop(service: Service, number: signal.Signals) -> None:
    """Stop gracefully. A second signal kills the process at once, which loses no work."""
    asyncio.get_running_loop().remove_signal_handler(number)
    signal.signal(number, signal.SIG_DFL)
    service.stop()


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # Each model call in flight holds a socket.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES), hard))


async def _add_terminal(service: Service) -> None:
    from bot.platforms.terminal.adapter import Terminal

    holder = (await leases.holders(service.db)).get(f"platform:{TERMINAL}")
    if holder and holder not in service.node.dead_neighbours():
        raise Misconfigured("Another `crewline chat` is open on this database. Use that one, or `crewline post`.")
    adapter = Terminal(partial(_terminal_is_idle, service.db), partial(service.stop, TERMINAL_DRAIN_SECONDS))
    for gateway in service.gateways:  # The log goes to a file here, so print a rejected token's error too.
        gateway.rejected.add_done_callback(lambda rejected: print(redact(str(rejected.result())), file=sys.stderr))
    service.add_platform(TERMINAL, adapter, Pacer())


async def _terminal_is_idle(db: Database) -> bool:
    """Whether all work from the terminal is answered, or is blocked on something such as a person or a pause."""
    paused, no_model = await pauses.current(db, needs_model=False), await pauses.current(db)
    working = await views.is_busy(db, TERMINAL, plain=not paused, with_model=not no_model)
    return not working and not await outbox.has_pending(db, TERMINAL)


async def _startup_notices(service: Service, terminal: bool) -> list[str]:
    config, services, lines = service.config, service.services, []
    if terminal and sys.stdin.isatty():
        lines.append("Write to the lead, or try /run health, /task TEXT or /help. Ctrl-D leaves.")
    if not config.model.configured and config.node.worker:
        lines.append(f"{pauses.NO_MODEL} {pauses.SET_UP_A_MODEL} Runbooks work without one.")
    if terminal and not config.sandbox.allow_unsandboxed and (problem := await services.sandbox.problem()):
        lines.append(f"bash is off. {problem}")
    if not (terminal or config.platforms):
        lines.append("No platform is set up, so work can come only from this host. `crewline init` sets one up.")
    if config.platforms and not await services.access.admins(service.db):
        async with service.db.transaction() as tx:
            code = await people.first_admin_code(tx)
        lines.append(f"There is no admin in chat yet. To become the first, send the bot this in a DM: !pair {code}")
    return lines
