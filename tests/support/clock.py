"""Moving the database's clock, which is the only one that crewline's stored times come from.

`python -m tests.support.clock SECONDS ARGUMENTS…` is the `crewline` command with the clock that far ahead.
"""

import sys

from agents.upkeep import clock_watch
from router.store import Database


class Clock:
    def __init__(self, offset=0.0):
        self.offset = offset

    def install(self, setattr=setattr, settle_beats=0):
        """With `settle_beats` at 0, an advance is time that passes rather than a jump."""
        setattr(clock_watch, "SETTLE_BEATS", settle_beats)
        real = Database._clock
        setattr(Database, "_clock", lambda database: real(database) + self.offset)
        return self

    def advance(self, seconds=0, *, hours=0, days=0):
        self.offset += seconds + hours * 3600 + days * 86400


if __name__ == "__main__":
    from bot.cli.main import main

    Clock(float(sys.argv.pop(1))).install()
    main()
