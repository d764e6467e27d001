"""A strict GitLab, whose project is in a subgroup."""

import json
import re
from fnmatch import fnmatchcase

from aiohttp import web

from tests.standins.forge_server import ForgeStandIn, Refusal, answered, paged, route
from tests.standins.forge_specs import check_gitlab
from tests.standins.forge_world import PEOPLE

PROJECT = "/projects/{}"
PULL = PROJECT + "/merge_requests/{}"
VERDICTS = {"approved": "approved this merge request", "changes_requested": "requested changes"}
STATES = {"passed": "success", "pending": "running"}
QUICK_ACTION = re.compile(r"^/(approve|merge|close)\b", re.MULTILINE | re.IGNORECASE)


def person(name):
    return {"id": PEOPLE.index(name), "username": name}


class GitLabStandIn(ForgeStandIn):
    kind, root, head_ref, limit_header = "gitlab", "/api/v4", "refs/merge-requests/{}/head", "RateLimit"

    def __init__(self, files):
        super().__init__(files, "acme/backend/api")
        self.limit, self.window = 2000, 60
        self.merged_results = {}
        """The merge commit that each merge request's latest pipeline ran on."""
        self.pipelines = {}
        """What to say of each merge request's latest pipeline, where its jobs do not tell."""
        self.scopes, self.token_expires = ["api"], None
        self.rule_for_pushes = None

    def check(self, method, path, call, response):
        return check_gitlab(method, path, call, answered(response))

    def within_project(self, parts, template):
        if template.startswith(PROJECT) and parts.pop(0) != self.project:
            raise Refusal(404, "404 Project Not Found")
        return parts

    def page_headers(self, call):
        return {"X-Next-Page": str(call.next_page or "")}

    async def announce(self, event, subject):
        if event == "push":
            payload = {"object_kind": "push", "ref": f"refs/heads/{subject}"}
        elif event == "comment":
            payload = {"object_kind": "note", "object_attributes": {"id": 1}, "merge_request": {"iid": subject}}
        else:
            payload = {"object_kind": "pipeline", "object_attributes": {"iid": 9, "sha": subject.commit}}
        body = json.dumps(payload | {"project": {"path_with_namespace": self.project}}).encode()
        await self.deliver({"X-Gitlab-Token": self._hook[1]}, body)

    def _text(self, text):
        self.require(not QUICK_ACTION.search(text.replace("\r", "")), "the text would run a quick action")
        return text.strip()

    @route("GET", "/user")
    def user(self, call):
        return person(call.by)

    @route("GET", "/personal_access_tokens/self")
    def own_token(self, call):
        return {"scopes": self.scopes, "expires_at": self.token_expires}

    @route("GET", PROJECT)
    def repository(self, call):
        return {"default_branch": "main", "archived": self.archived, "merge_requests_enabled": True}

    @route("GET", PROJECT + "/repository/branches/{}")
    def branch(self, call, name):
        if (name, False) not in self.heads:
            raise Refusal(404, "404 Branch Not Found")
        protected = any(fnmatchcase(name, pattern) for pattern in self.protected)
        return {"protected": protected, "can_push": not protected}

    @route("GET", PROJECT + "/protected_branches")
    def branch_rules(self, call):
        return paged(call, [{"name": name, "push_access_levels": [{"access_level": 40}]} for name in self.protected])

    @route("GET", PROJECT + "/push_rule")
    def push_rule(self, call):
        if self.rule_for_pushes is None:
            raise Refusal(404, "404 Not Found")
        return self.rule_for_pushes

    @route("GET", PROJECT + "/members/all/{}")
    def member(self, call, user):
        return {"state": "active", "access_level": 30 if PEOPLE[int(user)] in self.writers else 20}

    def _listed(self, pull):
        return {
            "iid": pull.number,
            "web_url": f"{self.origin}/{self.project}/-/merge_requests/{pull.number}",
            "title": pull.title,
            "created_at": pull.at,
            "description": pull.body,
            "author": person(pull.by),
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.title.startswith("Draft:"),
            "source_branch": pull.branch,
            "target_branch": "main",
            "sha": self.head_of(pull),
            "source_project_id": 2 if pull.fork else 1,
            "target_project_id": 1,
            "has_conflicts": self.conflicts(pull),
            "merge_status": "cannot_be_merged" if self.conflicts(pull) else "can_be_merged",
            "detailed_merge_status": "conflict" if self.conflicts(pull) else "mergeable",
        }

    @route("GET", PROJECT + "/merge_requests")
    def list_pulls(self, call):
        state, branch = call.query.get("state", "all"), call.query.get("source_branch")
        self.require(state in ("opened", "closed", "locked", "merged", "all"), "state has no valid value", 400)
        items = [self._listed(pull) for pull in reversed(self.pulls.values()) if branch in (None, pull.branch)]
        return paged(call, [item for item in items if state in ("all", item["state"])])

    def _commits(self, pull):
        start, main = self.starts[pull.branch, pull.fork], self.heads["main", False]
        return {"base_sha": start, "start_sha": main, "head_sha": self.head_of(pull)}

    @route("GET", PULL)
    def show_pull(self, call, number):
        pull = self.pull_numbered(number)
        return self._listed(pull) | {"diff_refs": self._commits(pull), "head_pipeline": self._pipeline(pull)}

    def _pipeline(self, pull):
        merge = self.merged_results.get(pull.number)
        commit, ref = (
            (merge, f"refs/merge-requests/{pull.number}/merge") if merge else (self.head_of(pull), pull.branch)
        )
        states = {job.state for job in self.latest_jobs(commit) if not job.optional}
        if not states and pull.number not in self.pipelines:
            return None
        status = next((STATES.get(each, each) for each in ("pending", "failed", "manual") if each in states), "success")
        shown = {"id": 9, "sha": commit, "ref": ref, "status": status, "yaml_errors": None}
        return shown | {"web_url": f"{self.origin}/{self.project}/-/pipelines/9"} | self.pipelines.get(pull.number, {})

    @route("POST", PROJECT + "/merge_requests")
    def create_pull(self, call):
        wanted, branch = call.body, call.body["source_branch"]
        self.require((branch, False) in self.heads, "GitLab would open a broken merge request")
        if any((p.branch, p.fork, p.state) == (branch, False, "open") for p in self.pulls.values()):
            raise Refusal(409, ["Another open merge request already exists for this source branch"])
        return self._listed(self.add_pull(branch, wanted["title"], self._text(wanted["description"]), call.by))

    @route("PUT", PULL)
    def edit_pull(self, call, number):
        self.require(call.body.keys() <= {"title", "description"}, "only the title and description may change")
        self.require(call.body.get("title") != "", "title is empty", 400)
        pull = self.pull_numbered(number)
        pull.title, pull.body = call.body.get("title", pull.title), self._text(call.body["description"])
        return self.show_pull(call, number)

    @route("GET", PULL + "/diffs")
    def diffs(self, call, number):
        patches = self.patches(self.pull_numbered(number))
        return paged(
            call, [{"old_path": path, "new_path": path, "diff": f"{text}\n"} for path, text in patches.items()]
        )

    def _note(self, note, system=""):
        shown = {"id": -note.id if system else note.id, "author": person(note.by), "created_at": note.at}
        commits = dict(zip(("base_sha", "head_sha"), note.commits, strict=True))
        place = {"position": {"new_path": note.path, "new_line": note.line} | commits} if note.path else {}
        return shown | {"body": system or note.body, "system": bool(system)} | place

    @route("GET", PULL + "/discussions")
    def discussions(self, call, number):
        threads = {"start": []}
        for note in self.pull_numbered(number).notes:
            if not threads["start"]:
                threads["start"].append(self._note(note, "added 1 commit") | {"id": 1})
            if note.kind == "system":
                threads[f"system{note.id}"] = [self._note(note, note.body)]
            elif note.kind == "unreadable":
                threads[f"hidden{note.id}"] = [None]
            elif note.body and not note.pending:
                threads.setdefault(f"thread{(note.first or note).id}", []).append(self._note(note))
            if note.verdict in VERDICTS or note.verdict == "withdrawn":
                threads[f"system{note.id}"] = [
                    self._note(note, VERDICTS.get(note.verdict, "unapproved this merge request"))
                ]
        page = paged(call, [{"id": name, "notes": notes} for name, notes in threads.items() if notes])
        # GitLab cuts the page first, and only then drops what the token may not read.
        return [thread for thread in page if thread["notes"] != [None]]

    @route("POST", PULL + "/notes")
    def create_note(self, call, number):
        return self._note(self.add_note(self.pull_numbered(number), "comment", call.by, self._text(call.body["body"])))

    @route("POST", PULL + "/discussions/{}/notes")
    def create_reply(self, call, number, thread):
        pull = self.pull_numbered(number)
        first = next((note for note in pull.notes if f"thread{note.id}" == thread), None)
        self.require(first, "404 Discussion Not Found", 404)
        place = {"path": first.path, "line": first.line, "first": first}
        return self._note(self.add_note(pull, "comment", call.by, self._text(call.body["body"]), **place))

    def _drafts(self, call, number):
        return [note for note in self.pull_numbered(number).notes if note.pending and note.by == call.by]

    @route("GET", PULL + "/draft_notes")
    def drafts(self, call, number):
        return [{"id": note.id, "note": note.body} for note in self._drafts(call, number)]

    @route("POST", PULL + "/draft_notes")
    def create_draft(self, call, number):
        pull, place = self.pull_numbered(number), {}
        if at := call.body.get("position"):
            place, lines = {"path": at["new_path"], "line": at["new_line"]}, self.shown_lines(pull, at["new_path"])
            # A line that has not changed needs both of its numbers, and one that was added only the new one.
            self.require(lines.get(at["new_line"], 0) == at.get("old_line"), "line_code must be a valid line code", 400)
            whole = self._commits(pull) | {"position_type": "text", "old_path": at["new_path"]}
            self.require(whole.items() <= at.items(), "position is incomplete", 400)
        return {"id": self.add_note(pull, "comment", call.by, self._text(call.body["note"]), "pending", **place).id}

    @route("DELETE", PULL + "/draft_notes/{}")
    def delete_draft(self, call, number, draft):
        self.pull_numbered(number).notes.remove(next(n for n in self._drafts(call, number) if n.id == int(draft)))
        return web.Response(status=204)

    @route("POST", PULL + "/draft_notes/bulk_publish")
    def publish(self, call, number):
        for note in self._drafts(call, number):
            note.verdict = None
        return web.Response(status=204)

    @route("GET", PROJECT + "/repository/commits/{}")
    def show_commit(self, call, commit):
        return {"id": commit, "parent_ids": self.parents[commit]}

    @route("GET", PROJECT + "/repository/commits/{}/merge_requests")
    def pulls_with(self, call, commit):
        return paged(call, [self._listed(pull) for pull in self.pulls.values() if self.head_of(pull) == commit])

    @route("GET", PROJECT + "/repository/commits/{}/statuses")
    def statuses(self, call, commit):
        shown = [
            {"id": job.id, "name": job.name, "status": STATES.get(job.state, job.state), "allow_failure": job.optional}
            | {"ref": "any", "description": job.summary or None, "target_url": None}
            for job in self.latest_jobs(commit)
        ]
        return paged(call, shown)

    @route("GET", PROJECT + "/jobs/{}/trace")
    def trace(self, call, job):
        return self.log_link(job)
