"""Trying each repository and its token's rights. Nothing is fetched, pushed or posted."""

import asyncio
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from agents.config.forges import known_forge
from agents.config.repos import RepoSettings
from agents.forges import make_forge
from agents.forges.protocol import Forge
from agents.repos.host import Git
from agents.repos.remote import Remote
from bot.config.schema import Config
from router.failures import Refused
from router.platforms.protocol import Finding

TIMEOUT_SECONDS = 60
TRIAL_BRANCH = "crewline/doctor-trial"


async def check(config: Config) -> list[Finding]:
    """A repository's first finding says whether it can be read at all."""
    if config.repos and not shutil.which("git"):
        return [Finding("Repositories", "failed", "git is not installed.", "Install it, on the service's PATH.")]
    each = await asyncio.gather(*(_check_one(name, settings) for name, settings in config.repos.items()))
    return [finding for findings in each for finding in findings]


async def _check_one(name: str, settings: RepoSettings) -> list[Finding]:
    subject, forge = f"Repository {name}", make_forge(name, settings)
    findings: list[Finding] = []
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            findings.append(await _try_git(subject, name, settings, forge))
            if forge:
                rights = await forge.rights()
                faults = filter(None, (rights.cannot_push, *rights.warnings))
                findings += [_explained(subject, "warning", fault) for fault in faults]
                await forge.pull_requests(limit=1)
                findings.append(Finding(subject, "ok", f"Its forge knows crewline as {rights.login}."))
            elif settings.forge is None and known_forge(settings.url):
                fix = f'Set `token` under [repos.{name}], or `forge = "none"` to do without.'
                findings.append(Finding(subject, "warning", "It has no token, and so no pull requests.", fix))
    except Refused as refusal:
        findings.append(_explained(subject, "failed", str(refusal)))
    except TimeoutError:
        fix = f"Check the network, any proxy, and `url` under [repos.{name}]."
        findings.append(Finding(subject, "failed", f"It did not answer in {TIMEOUT_SECONDS} seconds.", fix))
    finally:
        if forge:
            await forge.close()
    return findings


async def _try_git(subject: str, name: str, settings: RepoSettings, forge: Forge | None) -> Finding:
    with tempfile.TemporaryDirectory(prefix="crewline-doctor-") as folder:
        await (git := Git(name, Path(folder)))("init", "--quiet", "--bare", "--template=")
        remote = Remote(git, settings, forge)
        ref = f"refs/heads/{settings.branch}" if settings.branch else "HEAD"
        if not any(line.endswith(f"\t{ref}") for line in (await remote.refs(ref)).splitlines()):
            lacking = f"branch {settings.branch}" if settings.branch else "default branch with a commit"
            raise Refused(f"It has no {lacking}.\nPush one, or set `branch` under [repos.{name}].")
        try:
            # A dry run signs in as a push does, and then sends nothing.
            await remote.push("", TRIAL_BRANCH, dry_run=True)
        except Refused as refusal:
            return _explained(subject, "warning", f"It can be read, but not pushed to. {refusal}")
    return Finding(subject, "ok", "It can be read, and a dry run of a push passed.")


def _explained(subject: str, state: Literal["warning", "failed"], text: str) -> Finding:
    """These messages end with the next step, on a line or in a sentence of its own."""
    detail, between, fix = text.rpartition("\n" if "\n" in text else ". ")
    return (
        Finding(subject, state, " ".join((detail + between).split()), fix) if detail else Finding(subject, state, fix)
    )
