"""The log that every module writes to. `bot/cli/logs.py` sets its format and its destination."""

import structlog

log = structlog.get_logger()
