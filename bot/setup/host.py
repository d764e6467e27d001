"""What `crewline doctor` checks on this machine and in the database. It creates and upgrades nothing."""

import os
import shutil
from pathlib import Path

from agents.sandbox.sandbox import Sandbox
from bot.config.schema import Config
from router.failures import Misconfigured, Refused, StoreError
from router.platforms.protocol import Finding
from router.store import bulk, copying
from router.store.opening import FORMAT, sqlite_path
from router.store.postgres import Postgres


def config_file(config: Config, path: Path | None) -> Finding:
    if path is None:
        return Finding("Config", "warning", "There is no file, so the defaults apply.", "Run `crewline init`.")
    text = path.read_text(encoding="utf-8")
    if path.stat().st_mode & 0o077 and any(secret and secret in text for secret in config.secrets()):
        return Finding("Config", "warning", f"{path} holds secrets, and others can read it.", f"chmod 600 {path}")
    return Finding("Config", "ok", str(path))


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.exists(folder))


def _is_writable(folder: Path) -> bool:
    return _nearest_existing(folder).is_dir() and os.access(_nearest_existing(folder), os.W_OK | os.X_OK)


async def database(url: str) -> Finding:
    path, fix = sqlite_path(url), "Correct [store] url"
    if path and not (_is_writable(path.parent) and os.access(_nearest_existing(path), os.W_OK)):
        return Finding("Database", "failed", f"{path} cannot be written.", f"{fix}, or its owner and permissions.")
    if path and not path.exists():
        return Finding("Database", "ok", f"{path} will be made at the first start.")
    try:
        async with bulk.opened(url) as tables:
            version = await copying.format_of(tables)
            moved = version and await copying.was_moved(tables)
        pooled = not path and await _try_writing(url, must_create=version < FORMAT)
    except Misconfigured as error:
        return Finding("Database", "failed", "It cannot be used.", str(error))
    except (StoreError, Refused) as error:
        return Finding("Database", "failed", str(error), f"{fix}, or {'restore a backup' if path else 'the server'}.")
    if moved:
        return Finding("Database", "failed", f"{path} was moved to PostgreSQL.", f"{fix} to name the new one.")
    if 0 < version < FORMAT:
        return Finding("Database", "warning", "The next start upgrades its format.", "Run `crewline backup` first.")
    name = path or f"PostgreSQL{' through a pooler' if pooled else ''}"
    return Finding("Database", "ok", f"{name}, {f'format {version}' if version else 'still empty'}")


async def _try_writing(url: str, *, must_create: bool) -> bool:
    """Write as the service would, and undo it. Returns whether a pooler is in between."""
    driver = await Postgres.connect(url)
    try:
        writer = await driver.begin(["doctor"], everything=False)
        await writer.control(
            "CREATE TABLE doctor_was_here (id int)" if must_create else "DELETE FROM facts WHERE false"
        )
        await writer.roll_back()
    finally:
        await driver.close()
    return driver.pooled


def workspace(config: Config) -> Finding:
    folder = config.team.workspace
    if not _is_writable(folder):
        return Finding("Workspace", "failed", f"{folder} cannot be written.", "Correct [team] workspace, or its owner.")
    free = shutil.disk_usage(_nearest_existing(folder)).free
    detail = f"{folder}, {free / (1 << 30):.1f} GB free"
    if free >> 20 < config.sandbox.min_free_disk_mb:
        return Finding("Workspace", "failed", detail, "Free some space: less is left than [sandbox] min_free_disk_mb.")
    return Finding("Workspace", "ok", detail)


async def sandbox(config: Config) -> Finding:
    if not (problem := await Sandbox(config.sandbox, []).problem()):
        return Finding("Sandbox", "ok", "Commands run under bubblewrap.")
    if config.sandbox.allow_unsandboxed:
        return Finding("Sandbox", "warning", "None works, so each command runs on the host after approval.", problem)
    return Finding("Sandbox", "failed", "None works, so bash is off.", problem)
