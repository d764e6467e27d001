"""A file beside the SQLite database that holds some disk space, and gives it up when the disk is nearly full."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from router.failures import log

SIZE = 16 << 20
RELEASE_BELOW = SIZE // 4
REMAKE_ABOVE = SIZE * 3
LOOK_SECONDS = 0.5


async def keep(database: Path) -> NoReturn:
    while True:
        with suppress(OSError):  # The next look tries again.
            await asyncio.to_thread(adjust, Path(f"{database}-reserve"))
        await asyncio.sleep(LOOK_SECONDS)


def adjust(reserve: Path) -> None:
    free = shutil.disk_usage(reserve.parent).free
    held = reserve.stat().st_size if reserve.exists() else 0
    if held and free < RELEASE_BELOW:
        reserve.unlink()
        log.warning("the disk is nearly full, so the database now uses its reserve", folder=str(reserve.parent))
    elif held < SIZE and free > REMAKE_ABOVE:
        with reserve.open("wb") as file:
            try:
                os.posix_fallocate(file.fileno(), 0, SIZE)
            except (AttributeError, OSError):  # macOS and ZFS lack it.
                file.write(os.urandom(SIZE))  # Not zeros, which a file system may compress.
