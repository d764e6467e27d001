"""A strict GitHub, at the paths of an Enterprise Server."""

import functools
import hmac
import json
import time
from datetime import datetime
from fnmatch import fnmatchcase

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.standins.base import json_response
from tests.standins.forge_server import ForgeStandIn, Refusal, answered, paged, route
from tests.standins.forge_specs import check_github
from tests.standins.forge_world import stamp

REPO = "/repos/{owner}/{repo}"
PULL = REPO + "/pulls/{pull_number}"
APP_ID, APP_LOGIN = "Iv1.crewline", "crewline[bot]"
REVIEWS = {"approved": "APPROVED", "changes_requested": "CHANGES_REQUESTED", "pending": "PENDING", None: "COMMENTED"}
REVIEWS |= {"dismissed": "DISMISSED"}
STATES = {"passed": "success", "failed": "failure"}


@functools.cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


class GitHubStandIn(ForgeStandIn):
    kind, root, head_ref = "github", "/api/v3", "refs/pull/{}/head"
    limit_header, limit_status, free_304 = "X-RateLimit", 403, True

    def __init__(self, files):
        super().__init__(files, "acme/api")
        self.rules = {}
        """For each pattern of branches, its rules: a type, or a type with its parameters."""
        self.bypass, self.scopes = "never", "repo"
        self.replies_left = 80
        """GitHub limits how fast they can be posted, and no header shows that."""
        self.granted = dict.fromkeys(
            ("contents", "pull_requests", "workflows", "checks", "actions", "statuses"), "write"
        )
        self.issued, self.fine_grained, self.token_expires = {}, False, ""
        self.jobless_runs = {}
        """For a commit, the conclusion of a workflow that never started a job."""

    def app_settings(self, **more):
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
        key = app_key().private_bytes(*form, serialization.NoEncryption()).decode()
        return {"url": self.url, "forge": "github", "app_id": APP_ID, "app_key": key} | more

    def check(self, method, path, call, response):
        return check_github(method, path, call, response.status, answered(response))

    def created_status(self, template):
        return 200 if template.endswith("/reviews") else 201

    def within_project(self, parts, template):
        if not template.startswith(REPO):
            return parts
        if "/".join(parts[:2]) != self.project:
            raise Refusal(404, "Not Found")
        return parts[2:]

    def authenticate(self, request, path):
        self.require(request.headers.get("X-GitHub-Api-Version") == "2022-11-28", "unsupported version", 400)
        token = request.headers["Authorization"].removeprefix("Bearer ")
        if not path.endswith(("/installation", "/access_tokens")):
            if (
                token in self.issued
                and time.time() > datetime.fromisoformat(self.issued[token]["expires_at"]).timestamp()
            ):
                raise Refusal(401, "Bad credentials")
            return super().authenticate(request, path)
        try:
            times = {"verify_exp": False, "verify_iat": False}  # Tests move the clock, which the library cannot see.
            claims = jwt.decode(token, app_key().public_key(), ["RS256"], times, issuer=APP_ID)
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        self.require(claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600, "the JWT's times are wrong")
        return APP_LOGIN

    async def announce(self, event, subject):
        if event == "push":
            payload = {"ref": f"refs/heads/{subject}"}
        elif event == "comment":
            payload = {"action": "created", "issue": {"number": subject, "pull_request": {"url": self.url}}}
        else:
            payload = {"sha": subject.commit, "context": subject.name}
        body = json.dumps(payload | {"repository": {"full_name": self.project}}).encode()
        signature = hmac.new(self._hook[1].encode(), body, "sha256").hexdigest()
        await self.deliver({"X-Hub-Signature-256": f"sha256={signature}"}, body)

    @route("GET", REPO + "/installation")
    def installation(self, call):
        return {"id": 7, "app_slug": "crewline", "permissions": self.granted}

    @route("POST", "/app/installations/{installation_id}/access_tokens")
    def issue_token(self, call, installation):
        asked = call.body["permissions"]
        self.require(all(self.granted.get(name) in (level, "write") for name, level in asked.items()), "not granted")
        token = f"ghs_issued_to_the_app_{next(self.ids)}"
        self.tokens[token] = (APP_LOGIN, asked.get("contents") == "write")
        self.issued[token] = call.body | {"expires_at": stamp(time.time() + 3600)}
        return {"token": token, "expires_at": self.issued[token]["expires_at"], "permissions": asked}

    @route("GET", "/user")
    def user(self, call):
        self.require(call.by != APP_LOGIN, "Resource not accessible by integration", 403)
        expiry = {"GitHub-Authentication-Token-Expiration": self.token_expires} if self.token_expires else {}
        scopes = {} if self.fine_grained else {"X-OAuth-Scopes": self.scopes}
        return json_response({"login": call.by}, headers=expiry | scopes)

    @route("GET", REPO)
    def repository(self, call):
        return {"full_name": self.project, "default_branch": "main", "archived": self.archived}

    @route("GET", REPO + "/branches/{branch}")
    def branch(self, call, name):
        if (name, False) not in self.heads:
            raise Refusal(404, "Branch not found")
        classic = any(fnmatchcase(name, pattern) for pattern in self.protected)
        return {"protected": classic or bool(self.branch_rules(call, name)), "protection": {"enabled": classic}}

    @route("GET", REPO + "/rules/branches/{branch}")
    def branch_rules(self, call, name):
        found = [rule for pattern, rules in self.rules.items() if fnmatchcase(name, pattern) for rule in rules]
        rules = [
            {"type": rule} if isinstance(rule, str) else {"type": rule[0], "parameters": rule[1]} for rule in found
        ]
        return [rule | {"ruleset_id": 42} for rule in rules]

    @route("GET", REPO + "/rulesets/{ruleset_id}")
    def ruleset(self, call, ruleset):
        self.require(ruleset == "42", "Not Found", 404)
        return {"id": 42, "current_user_can_bypass": self.bypass}

    @route("GET", REPO + "/collaborators/{username}/permission")
    def permission(self, call, name):
        return {"permission": "write" if name in self.writers else "read"}

    def _listed(self, pull):
        # Each repository object tells of the latest push, so a push anywhere changes every pull request's ETag.
        repo = {"id": 1, "pushed_at": stamp(len(self.trees))}
        return {
            "number": pull.number,
            "html_url": f"{self.origin}/{self.project}/pull/{pull.number}",
            "node_id": f"PR_{pull.number}",
            "title": pull.title,
            "created_at": pull.at,
            "body": pull.body,
            "user": {"login": pull.by},
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": stamp(0) if pull.state == "merged" else None,
            "draft": pull.draft,
            "head": {"ref": pull.branch, "sha": self.head_of(pull), "repo": {"id": 2} if pull.fork else repo},
            "base": {"ref": "main", "repo": repo},
        }

    @route("GET", REPO + "/pulls")
    def list_pulls(self, call):
        state, head = call.query.get("state", "open"), call.query.get("head")
        pulls = [p for p in self.pulls.values() if head in (None, f"{p.by if p.fork else 'acme'}:{p.branch}")]
        return paged(call, [item for item in map(self._listed, pulls[::-1]) if state in ("all", item["state"])])

    @route("GET", PULL)
    def show_pull(self, call, number):
        pull = self.pull_numbered(number)
        return self._listed(pull) | {"mergeable": not self.conflicts(pull) if pull.state == "open" else None}

    @route("POST", REPO + "/pulls")
    def create_pull(self, call):
        wanted, branch = call.body, call.body["head"]
        if (branch, False) not in self.heads:
            raise Refusal(422, "Validation Failed", errors=[{"resource": "PullRequest", "field": "head"}])
        if any((p.branch, p.fork, p.state) == (branch, False, "open") for p in self.pulls.values()):
            raise Refusal(
                422, "Validation Failed", errors=[{"message": f"A pull request already exists for {branch}."}]
            )
        pull = self.add_pull(branch, wanted["title"], wanted["body"], call.by, draft=wanted["draft"])
        return self._listed(pull) | {"mergeable": None}

    @route("PATCH", PULL)
    def edit_pull(self, call, number):
        self.require(call.body.keys() <= {"title", "body"}, "only the title and description may change")
        self.require(call.body.get("title") != "", "title is empty")
        pull = self.pull_numbered(number)
        pull.title, pull.body = call.body.get("title", pull.title), call.body["body"]
        return self.show_pull(call, number)

    def mount(self, app):
        super().mount(app)
        app.router.add_post("/api/graphql", self._graphql)

    async def _graphql(self, request):
        body = await request.json()
        self.require("markPullRequestReadyForReview(input: {pullRequestId: $id})" in body["query"], "unknown query")
        if not self.tokens[request.headers["Authorization"].removeprefix("Bearer ")][1]:
            return json_response({"errors": [{"type": "FORBIDDEN", "message": "Resource not accessible"}]})
        self.pull_numbered(body["variables"]["id"].removeprefix("PR_")).draft = False
        return json_response({"data": {"markPullRequestReadyForReview": {"clientMutationId": None}}})

    @route("GET", PULL + "/files")
    def files(self, call, number):
        patches = self.patches(self.pull_numbered(number))
        return paged(call, [{"filename": path, "patch": patch} for path, patch in patches.items()])

    def _note(self, note):
        shown = {"id": note.id, "user": {"login": note.by}, "body": note.body}
        if note.kind == "review":
            return shown | {"state": REVIEWS[note.verdict]} | ({} if note.pending else {"submitted_at": note.at})
        if note.kind == "line":
            shown |= {"path": note.path, "line": note.line, "side": "RIGHT", "pull_request_review_id": note.parent.id}
            shown |= {"diff_hunk": self.hunk_of(note), "original_start_line": None}
        return shown | {"created_at": note.at} | ({"in_reply_to_id": note.first.id} if note.first else {})

    def _notes(self, call, number, kind):
        notes = [n for n in self.pull_numbered(number).notes if n.kind == kind and (n.by == call.by or not n.pending)]
        return [self._note(note) for note in paged(call, notes)]

    @route("GET", REPO + "/issues/{issue_number}/comments")
    def comments(self, call, number):
        return self._notes(call, number, "comment")

    @route("GET", PULL + "/reviews")
    def reviews(self, call, number):
        return self._notes(call, number, "review")

    @route("GET", PULL + "/comments")
    def line_comments(self, call, number):
        return self._notes(call, number, "line")

    @route("POST", REPO + "/issues/{issue_number}/comments")
    def create_comment(self, call, number):
        self.require(0 < len(call.body["body"]) <= 65_536, "Body is blank or too long")
        return self._note(self.add_note(self.pull_numbered(number), "comment", call.by, call.body["body"]))

    @route("POST", PULL + "/comments/{comment_id}/replies")
    def create_reply(self, call, number, comment):
        pull = self.pull_numbered(number)
        first = next((note for note in pull.notes if note.id == int(comment) and note.kind == "line"), None)
        self.require(first and not first.first, "only a top-level review comment takes replies")
        if not self.replies_left:
            too_fast = {"resource": "PullRequestReview", "code": "abuse", "field": "base"}
            raise Refusal(422, "Validation Failed", errors=[too_fast])
        self.replies_left -= 1
        place = {"path": first.path, "line": first.line, "parent": self.add_note(pull, "review", call.by, "")}
        return self._note(self.add_note(pull, "line", call.by, call.body["body"], first=first, **place))

    @route("POST", PULL + "/reviews")
    def create_review(self, call, number):
        pull, wanted = self.pull_numbered(number), call.body
        if any(note.pending and note.by == call.by for note in pull.notes):
            raise Refusal(
                422, "Unprocessable Entity", errors=["User can only have one pending review per pull request"]
            )
        self.require(wanted["event"] == "COMMENT" and wanted["body"], "a review must be a comment, with a body")
        for each in wanted["comments"]:
            self.require(each["line"] in self.shown_lines(pull, each["path"]), "Line could not be resolved")
        review = self.add_note(pull, "review", call.by, wanted["body"])
        for each in wanted["comments"]:
            self.add_note(pull, "line", call.by, each["body"], path=each["path"], line=each["line"], parent=review)
        return self._note(review)

    @route("GET", REPO + "/commits/{ref}/status")
    def statuses(self, call, commit):
        statuses = [
            {"id": j.id, "context": j.name, "state": STATES.get(j.state, j.state), "description": j.summary or None}
            | {"target_url": None}
            for j in self.latest_jobs(commit)
            if j.log is None
        ]
        return {"state": "pending", "statuses": paged(call, statuses)}

    def _job(self, job):
        conclusion = None if job.state == "pending" else STATES.get(job.state, job.state)
        shown = {"id": job.id, "name": job.name, "html_url": f"{self.origin}/jobs/{job.id}", "conclusion": conclusion}
        return shown | {"status": "completed" if conclusion else "in_progress"}

    @route("GET", REPO + "/commits/{ref}/check-runs")
    def check_runs(self, call, commit):
        if self.fine_grained:
            raise Refusal(403, "Resource not accessible by personal access token")
        more = {"app": {"slug": "github-actions"}, "output": {"title": None, "summary": None, "text": None}}
        jobs = [job for job in self.latest_jobs(commit) if job.log is not None]
        return {"check_runs": paged(call, [self._job(j) | more | {"check_suite": {"id": j.run}} for j in jobs])}

    @route("GET", REPO + "/actions/runs")
    def runs(self, call):
        commit = call.query.get("head_sha")
        runs = {job.run for job in self.latest_jobs(commit) if job.log is not None}
        shown = [{"id": run, "check_suite_id": run, "workflow_id": 1, "event": "pull_request"} for run in runs]
        if conclusion := self.jobless_runs.get(commit):
            ids = {"id": 900, "check_suite_id": 900, "workflow_id": 2, "html_url": f"{self.origin}/runs/900"}
            shown.append(ids | {"name": "Release", "event": "push", "status": "completed", "conclusion": conclusion})
        return {"workflow_runs": paged(call, shown)}

    @route("GET", REPO + "/actions/runs/{run_id}/jobs")
    def run_jobs(self, call, run):
        return {"jobs": paged(call, [self._job(j) for j in self.jobs if j.run == int(run) and j.log is not None])}

    @route("GET", REPO + "/actions/jobs/{job_id}/logs")
    def job_log(self, call, job):
        return self.log_link(job)
