"""A real Gitea on loopback, and the people and CI around one of its repositories.

The stand-ins for GitHub and GitLab have the methods of `GiteaRepository` too, so that one test can run on any forge.
"""

import base64
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import aiohttp
import httpx2
import pytest

from tests.standins.base import until
from tests.support.marks import need
from tests.support.ports import free_port

OWNER, BOT, REVIEWER, STRANGER = "acme", "bot", "rita", "sam"
"""The bot and the reviewer have write access to every repository. The stranger can only read and comment."""
SCOPES = ("write:repository", "write:issue", "read:user")
PASSWORD = "a-password-for-tests"
WEBHOOK_SECRET = "a-secret-for-webhooks"
WORKFLOW = {
    ".gitea/workflows/ci.yml": "name: ci\non: pull_request\njobs:\n  tests:\n    runs-on: any\n    steps: [run: make]\n"
}
"""A repository with these files queues a job for each head of a pull request. `run_job` plays it."""
CONFIG = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[mirror]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = warn
"""


def program():
    return os.environ.get("CREWLINE_GITEA") or shutil.which("gitea")


class GiteaServer:
    def __enter__(self):
        self.folder, port = Path(tempfile.mkdtemp(prefix="crewline-gitea-")), free_port()
        self.url, self.names = f"http://127.0.0.1:{port}", itertools.count(1)
        (self.folder / "app.ini").write_text(CONFIG.format(port=port))
        command = [program(), "--work-path", self.folder, "--config", self.folder / "app.ini"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "GOGC": "400"}
        options = {"env": environment, "cwd": self.folder}
        if os.geteuid() == 0:  # Gitea refuses to run as root.
            options["user"] = "nobody"
            environment["USER"] = "nobody"
            for path in (self.folder, self.folder / "app.ini"):
                shutil.chown(path, "nobody")
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        try:
            with httpx2.Client(base_url=self.url, auth=(OWNER, PASSWORD), trust_env=False, timeout=60) as http:
                self._wait_for(http)
                account = ["--username", OWNER, "--email", f"{OWNER}@example.com", "--password", PASSWORD, "--admin"]
                subprocess.run([*command, "admin", "user", "create", *account], check=True, **options)
                for name in (BOT, REVIEWER, STRANGER):
                    http.post("/api/v1/admin/users", json=_account(name)).raise_for_status()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _wait_for(self, http):
        while self._process.poll() is None:
            try:
                return http.get("/api/healthz")
            except httpx2.ConnectError:
                time.sleep(0.05)
        raise AssertionError((self.folder / "log").read_text())

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


def _account(name):
    return {"username": name, "email": f"{name}@example.com", "password": PASSWORD, "must_change_password": False}


class GiteaRepository:
    """`files` maps paths to text. `by` is the name of the person who acts."""

    kind = "gitea"

    def __init__(self, server, session):
        self._server, self._session = server, session
        self.name = f"api{next(server.names)}"
        self.path = f"/repos/{OWNER}/{self.name}"
        self.url = f"{server.url}/{OWNER}/{self.name}.git"

    async def call(self, method, path, body=None, by=OWNER):
        """Any call of Gitea's API. `path` follows `/api/v1`."""
        login = {"Authorization": "Basic " + base64.b64encode(f"{by}:{PASSWORD}".encode()).decode()}
        url = f"{self._server.url}/api/v1{path}"
        async with self._session.request(method, url, json=body, headers=login) as response:
            assert response.ok, f"{method} {path}: {response.status} {await response.text()}"
            return await response.json(content_type=None)

    async def create(self, files=None):
        await self.call("POST", "/user/repos", {"name": self.name, "default_branch": "main"})
        # This hook guards only pushes over SSH, and each hook starts the whole of Gitea again.
        (self._server.folder / f"data/gitea-repositories/{OWNER}/{self.name}.git/hooks/update").unlink()
        for person in (BOT, REVIEWER):
            await self.allow(person, "write")
        self.token = await self.new_token()
        await self.commit("main", files or {"README.md": "An API.\n"}, by=OWNER)
        return self

    def settings(self, **more):
        """The `[repos.NAME]` table."""
        return {"url": self.url, "forge": "gitea", "token": self.token} | more

    async def read_only(self):
        return self.settings(token=await self.new_token(["read:repository", "read:issue", "read:user"]))

    def expired(self):
        return self.settings(token="0" * 40)

    async def new_token(self, scopes=SCOPES, by=BOT):
        wanted = {"name": f"token{next(self._server.names)}", "scopes": scopes}
        return (await self.call("POST", f"/users/{by}/tokens", wanted, by))["sha1"]

    async def allow(self, person, access):
        """`access` is `read` or `write`."""
        await self.call("PUT", f"{self.path}/collaborators/{person}", {"permission": access})

    async def protect(self, pattern):
        await self.call("POST", f"{self.path}/branch_protections", {"rule_name": pattern})

    async def archive(self):
        await self.call("PATCH", self.path, {"archived": True})

    async def commit(self, branch, files, by=REVIEWER, message="Change some files", fork=False):
        """Add a commit, and return its id. A new branch starts from main. `fork` commits to the person's own fork."""
        path = f"/repos/{by}/{self.name}" if fork else self.path
        if fork and not any(made["owner"]["login"] == by for made in await self.call("GET", f"{self.path}/forks")):
            await self.call("POST", f"{self.path}/forks", {}, by)
        known = branch == "main" or f"refs/heads/{branch}" in await self.refs(path)
        changes = [
            {"operation": "upload", "path": name, "content": base64.b64encode(text.encode()).decode()}
            for name, text in files.items()
        ]
        where = {"branch": branch} if known else {"branch": "main", "new_branch": branch}
        made = await self.call("POST", f"{path}/contents", {"files": changes, "message": message} | where, by)
        return made["commit"]["sha"]

    async def refs(self, path=None):
        return {ref["ref"]: ref["object"]["sha"] for ref in await self.call("GET", f"{path or self.path}/git/refs")}

    async def head(self, branch):
        return (await self.refs()).get(f"refs/heads/{branch}")

    async def read(self, branch, name):
        return base64.b64decode(
            (await self.call("GET", f"{self.path}/contents/{name}?ref={quote(branch)}"))["content"]
        ).decode()

    async def open(self, branch, title="A change", by=REVIEWER, fork=False):
        """Open a pull request, and return its number."""
        wanted = {"head": f"{by}:{branch}" if fork else branch, "base": "main", "title": title}
        return (await self.call("POST", f"{self.path}/pulls", wanted, by))["number"]

    async def pull_requests(self):
        """All of them, newest first, as Gitea describes them."""
        return await self.call("GET", f"{self.path}/pulls?state=all")

    async def comment(self, number, body, by=REVIEWER):
        await self.call("POST", f"{self.path}/issues/{number}/comments", {"body": body}, by)

    async def review(self, number, body, verdict=None, lines=(), by=REVIEWER):
        """`verdict` is `approved`, `changes_requested` or `pending`. Each of `lines` is a path, a line and a text."""
        event = {"approved": "APPROVED", "changes_requested": "REQUEST_CHANGES", "pending": "PENDING", None: "COMMENT"}
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in lines]
        wanted = {"event": event[verdict], "body": body, "comments": comments}
        await self.call("POST", f"{self.path}/pulls/{number}/reviews", wanted, by)

    async def written(self, number, by=BOT):
        """The texts of a person's comments, reviews and line comments."""
        found = await self.call("GET", f"{self.path}/issues/{number}/comments")
        for review in await self.call("GET", reviews := f"{self.path}/pulls/{number}/reviews"):
            found += [review, *await self.call("GET", f"{reviews}/{review['id']}/comments")]
        return [item["body"] for item in found if item["user"]["login"] == by]

    async def status(self, commit, state, name="tests", summary=""):
        """Report as an outside CI does, with no log. `state` is `pending`, `passed` or `failed`."""
        state = {"pending": "pending", "passed": "success", "failed": "failure"}[state]
        wanted = {"state": state, "context": name, "description": summary, "target_url": "https://ci.example.com/1"}
        await self.call("POST", f"{self.path}/statuses/{commit}", wanted)

    async def run_job(self, commit, state, log=""):
        """Play the runner of the job that `WORKFLOW` queues for a pull request's head. It is `passed` or `failed`."""
        login = {}

        async def tell(method, **message):
            url = f"{self._server.url}/api/actions/runner.v1.RunnerService/{method}"
            async with self._session.post(url, json=message, headers=login) as response:
                assert response.ok, await response.text()
                return await response.json()

        async def take():
            return (await tell("FetchTask")).get("task")

        await until(lambda: self.call("GET", f"{self.path}/statuses/{commit}"))
        token = (await self.call("POST", f"{self.path}/actions/runners/registration-token"))["token"]
        runner = (await tell("Register", name="runner", token=token, labels=["any"]))["runner"]
        login |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        while (task := await until(take))["context"]["sha"] != commit:
            await tell("UpdateTask", state={"id": task["id"], "result": "RESULT_CANCELLED"})
        rows = [{"time": "2027-01-02T03:04:05Z", "content": line} for line in log.split("\n")]
        await tell("UpdateLog", taskId=task["id"], rows=rows, noMore=True)
        result = {"passed": "RESULT_SUCCESS", "failed": "RESULT_FAILURE"}[state]
        await tell("UpdateTask", state={"id": task["id"], "result": result})

    async def merge(self, number):
        async def merged():
            try:
                await self.call("POST", f"{self.path}/pulls/{number}/merge", {"Do": "merge"}, REVIEWER)
            except AssertionError as error:
                if "try again later" not in str(error):  # Gitea says so while it is checking for conflicts.
                    raise
                return False
            return True

        await until(merged)

    async def close(self, number):
        await self.call("PATCH", f"{self.path}/pulls/{number}", {"state": "closed"}, REVIEWER)

    async def send_webhooks(self, url, secret=WEBHOOK_SECRET):
        config = {"url": url, "content_type": "json", "secret": secret}
        hook = {"type": "gitea", "active": True, "config": config, "events": ["push", "status", "pull_request"]}
        await self.call("POST", f"{self.path}/hooks", hook)


@pytest.fixture(scope="session")
def gitea_server():
    need(program(), "Gitea")
    with GiteaServer() as server:
        yield server


@pytest.fixture
async def gitea(gitea_server):
    """Makes repositories: `repository = await gitea({"app.py": "..."})`."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield lambda files=None: GiteaRepository(gitea_server, session).create(files)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, each file's tests of Gitea share a worker, so that few workers start a server."""
    for item in items:
        if "gitea_server" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(f"gitea-{item.path.stem}"))
