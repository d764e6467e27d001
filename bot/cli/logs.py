"""Structured logs. Every line, ours or a library's, is redacted on its way out."""

import logging
import sys
from contextlib import suppress
from typing import Any, TextIO

import orjson
import structlog

from bot.config.schema import LogSettings
from router.text import redact


class _LibraryLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = min(max(record.levelno // 10 * 10, logging.WARNING), logging.ERROR)
        structlog.get_logger().log(level, record.getMessage(), logger=record.name, exc_info=record.exc_info)


class _Writer(structlog.WriteLogger):
    def msg(self, message: str) -> None:
        with suppress(OSError):  # On a full disk, lose the log line rather than stop the service.
            super().msg(message)

    log = debug = info = warning = error = critical = exception = msg


def configure(settings: LogSettings, stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    as_text = settings.format == "text" or (settings.format == "auto" and stream.isatty())
    text = structlog.dev.ConsoleRenderer(colors=stream.isatty(), exception_formatter=structlog.dev.plain_traceback)

    def render(logger: Any, method: str, event: structlog.typing.EventDict) -> str:
        # Redact first, because rendering escapes characters and a secret would no longer match.
        plain = {
            key: value if isinstance(value, int | float | None) else redact(str(value)) for key, value in event.items()
        }
        return text(logger, method, plain) if as_text else orjson.dumps(plain).decode()

    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            structlog.processors.format_exc_info,
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(settings.level),
        logger_factory=lambda *_: _Writer(stream),
        cache_logger_on_first_use=True,
    )
    # Below WARNING the SDKs log whole payloads, including short-lived tokens that redaction does not know.
    logging.basicConfig(handlers=[_LibraryLogHandler()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
