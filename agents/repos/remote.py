"""Talking to a repository's remote. Only this module gives git a credential."""

import asyncio
import base64
import json
import re
import tempfile
from pathlib import Path
from shlex import quote

from yarl import URL

from agents.config.repos import RepoSettings
from agents.forges.protocol import Forge, GitLogin
from agents.repos.host import Git
from agents.sandbox.process import Outcome
from router.failures import Refused, Unavailable
from router.text.redaction import redact_output

ADVICE = {
    "Host key verification failed": (
        "The server's SSH key is not in the service's known_hosts, or has changed. Save the output of "
        "`ssh-keyscan HOST` in a file, check its fingerprint, and name the file as `known_hosts`"
    ),
    r"Permission denied \(": "The server refused the SSH key. Check `ssh_key`",
    r"could not read Username|Authentication failed|error: 40[13]": (
        "The token is missing, has expired or lacks the right. Set a new `token`"
    ),
    r"error: 429": "The server limits requests. Try again in a few minutes, or use another `token`",
    r"not found|does not appear to be a git": "It does not exist, or is hidden from us. Check `url` and `token`",
    "": "If this persists, check `url` and `token` or `ssh_key`",
}
REDIRECTED = re.compile(r"returned error: 30\d")
DISCOVERY = "/info/refs"
MAX_REDIRECTS = 3


class Behind(Refused):
    """The remote's branch has commits that the work lacks."""


class Remote:
    def __init__(self, git: Git, settings: RepoSettings, forge: Forge | None) -> None:
        self._git, self._settings, self._forge = git, settings, forge
        self._url = settings.url

    async def refs(self, *patterns: str) -> str:
        """Lists the remote's HEAD, and its refs that match. This fetches nothing."""
        return self._checked("ls-remote", await self._run(["ls-remote", "--symref"], "HEAD", *patterns))

    async def default_branch(self) -> str:
        found = re.search(r"^ref: refs/heads/(\S+)\tHEAD$", await self.refs(), re.MULTILINE)
        return found[1] if found else ""

    async def fetch(self, *refspecs: str) -> None:
        outcome = await self._run(["fetch", "--quiet", "--prune", "--no-tags"], *refspecs)
        if "couldn't find remote ref" in outcome.output:
            raise Refused(f"The remote of {self._git.name} no longer has those commits.")
        self._checked("fetch", outcome)

    async def push(self, commit: str, branch: str, *, dry_run: bool = False) -> None:
        """Never forced."""
        outcome = await self._run(["push", "--porcelain", *["--dry-run"] * dry_run], f"{commit}:refs/heads/{branch}")
        if "\t[rejected]" in outcome.output:
            raise Behind(f"The remote's {branch} has commits that this work lacks, and a push is never forced.")
        if "\t[remote rejected]" in outcome.output:
            raise Refused(
                f"The server turned down the push to {branch}. The branch may be protected, or the commits may break "
                f"one of its rules. Fix what it names, or tell the requester:\n{outcome.output[-2000:]}"
            )
        self._checked("push", outcome)

    def _checked(self, verb: str, outcome: Outcome) -> str:
        if outcome.ok:
            return outcome.output.strip()
        cause, name = outcome.describe()[-2000:], self._git.name
        advice = next(advice for sign, advice in ADVICE.items() if re.search(sign, cause))
        raise Unavailable(f"git {verb} failed for repository {name}:\n{cause}\n{advice} under [repos.{name}].")

    async def _run(self, command: list[str], *refspecs: str) -> Outcome:
        config, secrets = {}, []
        if login := await self._login():
            encoded = base64.b64encode(f"{login.username}:{login.token}".encode()).decode()
            # Git would carry the header along a redirect to any host, so `_follow_redirect` follows them instead.
            config = {"http.extraHeader": f"Authorization: Basic {encoded}", "http.followRedirects": "false"}
            secrets = [encoded, login.token]
        with tempfile.NamedTemporaryFile("w") as global_config:
            global_config.write(self._trusted_folders())
            global_config.flush()
            variables = {"GIT_SSH_COMMAND": self._ssh_command(), "GIT_CONFIG_GLOBAL": global_config.name}
            for _ in range(1 + MAX_REDIRECTS):
                args = (*command, "--", self._url, *refspecs)
                outcome = await self._git.run(*args, limits=":", config=config, variables=variables)
                if outcome.ok or not (secrets and REDIRECTED.search(outcome.output)):
                    break
                await self._follow_redirect(secrets[0])
        return Outcome(outcome.code, redact_output(outcome.output, secrets), outcome.stopped)

    async def _login(self) -> GitLogin | None:
        settings = self._settings
        if not settings.url.lower().startswith(("http://", "https://")):
            return None
        if self._forge:
            return await self._forge.git_login()
        return GitLogin(settings.username, settings.token.get_secret_value()) if settings.token else None

    def _ssh_command(self) -> str:
        key, known_hosts = self._settings.ssh_key, self._settings.known_hosts
        command = "ssh -o BatchMode=yes -o ConnectTimeout=30"
        command += f" -o IdentitiesOnly=yes -i {quote(str(key))}" if key else ""
        return command + (" -o " + quote(f'UserKnownHostsFile="{known_hosts}"') if known_hosts else "")

    def _trusted_folders(self) -> str:
        """The operator has named this folder, whoever owns it. Git reads `safe.directory` only from a config file."""
        path = self._settings.url.removeprefix("file://")
        if not path.startswith("/"):
            return ""
        folder = Path(path).resolve()
        names = (json.dumps(str(each), ensure_ascii=False) for each in (folder, folder / ".git"))
        return "[safe]\n" + "".join(f"directory = {name}\n" for name in names)

    async def _follow_redirect(self, encoded_login: str) -> None:
        """A renamed repository redirects within its server. The token goes to no other."""
        from router.http.client import NETWORK_ERRORS, new_session  # Late, since aiohttp is slow to import.

        old, name = URL(self._url.rstrip("/") + DISCOVERY).with_query(service="git-upload-pack"), self._git.name
        try:
            async with (
                asyncio.timeout(30),
                new_session() as session,
                session.get(old, headers={"Authorization": f"Basic {encoded_login}"}, allow_redirects=False) as reply,
            ):
                new = old.join(URL(reply.headers.get("Location", ""))).with_query(None).with_user(None)
        except (*NETWORK_ERRORS, ValueError) as error:
            raise Unavailable(f"Repository {name} has moved ({error}). Correct `url` under [repos.{name}].") from None
        upgraded = new.scheme == "https" and new.is_default_port() and old.is_default_port()
        address = str(new).removesuffix(DISCOVERY)
        if not (new.path.endswith(DISCOVERY) and new.host == old.host and (upgraded or new.origin() == old.origin())):
            raise Unavailable(
                f"Repository {name} redirects to {address}, where its token is not sent. If it has moved there, "
                f"change `url` under [repos.{name}]."
            )
        self._url = address
