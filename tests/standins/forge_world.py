"""One repository in memory, with the people and CI around it. It has the methods of `GiteaRepository`."""

import difflib
import hashlib
import itertools
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.gitea import BOT, OWNER, REVIEWER, STRANGER, WEBHOOK_SECRET

PEOPLE = [OWNER, BOT, REVIEWER, STRANGER, "crewline[bot]"]


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Note:
    """`kind` is `comment`, `review` or `line`. `parent` is a line's review, and `first` the start of its thread."""

    id: int
    kind: str
    by: str
    body: str
    verdict: str | None = None
    path: str = ""
    line: int | None = None
    parent: "Note | None" = None
    first: "Note | None" = None
    commits: tuple[str, str] = ("", "")
    """Those between which the diff lay when it was written."""
    at: str = field(default_factory=lambda: stamp(time.time()))

    @property
    def pending(self):
        return (self.parent or self).verdict == "pending"


@dataclass
class Pull:
    number: int
    branch: str
    title: str
    body: str
    by: str
    fork: bool = False
    draft: bool = False
    state: str = "open"
    notes: list[Note] = field(default_factory=list)
    at: str = field(default_factory=lambda: stamp(time.time()))


@dataclass
class Job:
    """One without a log is the status of an outside CI."""

    id: int
    commit: str
    name: str
    state: str
    summary: str = ""
    log: str | None = None
    run: int = 1
    optional: bool = False


class World:
    def __init__(self, files):
        self.ids = itertools.count(1000)
        self.trees, self.parents, self.heads, self.starts = {}, {}, {}, {}
        self.pulls, self.jobs, self.protected = {}, [], []
        self.writers, self.archived = {OWNER, BOT, REVIEWER}, False
        self._hook = None
        self.heads["main", False] = self.add_commit(files)

    def add_commit(self, files, *parents):
        commit = hashlib.sha1(str(next(self.ids)).encode()).hexdigest()
        self.trees[commit], self.parents[commit] = files, list(parents)
        return commit

    def head_of(self, pull):
        return self.heads[pull.branch, pull.fork]

    def changes(self, pull):
        """Each changed path, with its old and new lines."""
        old, new = self.trees[self.starts[pull.branch, pull.fork]], self.trees[self.head_of(pull)]
        return {p: (old.get(p, "").splitlines(), new[p].splitlines()) for p in new if old.get(p) != new[p]}

    def patches(self, pull):
        diffs = {path: list(difflib.unified_diff(*lines, lineterm="")) for path, lines in self.changes(pull).items()}
        return {path: "\n".join(diff[2:]) for path, diff in diffs.items()}

    def shown_lines(self, pull, path):
        """For each new line that the diff shows, its old number, or None if it was added."""
        groups = difflib.SequenceMatcher(None, *self.changes(pull).get(path, ([], []))).get_grouped_opcodes()
        return {
            line + 1: old + line - start + 1 if change == "equal" else None
            for change, old, _, start, end in itertools.chain(*groups)
            for line in range(start, end)
        }

    def hunk_of(self, note):
        """The diff down to the note's line."""
        old, new = (self.trees[commit].get(note.path, "").splitlines() for commit in note.commits)
        hunk = list(difflib.unified_diff(old, new, lineterm="", n=len(old)))[2:]
        in_new = [at for at, line in enumerate(hunk) if line[0] in "+ "][: note.line]
        return "\n".join(hunk[: in_new[-1] + 1]) if in_new else ""

    def conflicts(self, pull):
        start, main = self.trees[self.starts[pull.branch, pull.fork]], self.trees[self.heads["main", False]]
        return any(start.get(path) != main.get(path) for path in self.changes(pull))

    def add_pull(self, *details, **more):
        pull = Pull(len(self.pulls) + 1, *details, **more)
        self.pulls[pull.number] = pull
        return pull

    def add_note(self, pull, *details, **more):
        pull.notes.append(note := Note(next(self.ids), *details, **more))
        note.commits = note.first.commits if note.first else (self.starts[pull.branch, pull.fork], self.head_of(pull))
        return note

    def latest_jobs(self, commit):
        return list({(job.run, job.name): job for job in self.jobs if job.commit == commit}.values())

    async def announce(self, event, subject):
        """Send the webhook for a `push`, a `comment` or a `job`."""
        raise NotImplementedError

    async def _tell(self, event, subject):
        if self._hook:
            await self.announce(event, subject)

    async def send_webhooks(self, url, secret=WEBHOOK_SECRET):
        self._hook = (url, secret)

    async def commit(self, branch, files, by=REVIEWER, fork=False):
        start = self.starts.setdefault((branch, fork), self.heads["main", False])
        parent = self.heads.get((branch, fork), start)
        self.heads[branch, fork] = self.add_commit(self.trees[parent] | files, parent)
        await self._tell("push", branch)
        return self.heads[branch, fork]

    async def head(self, branch):
        return self.heads.get((branch, False))

    async def refs(self):
        return {self.head_ref.format(number): self.head_of(pull) for number, pull in self.pulls.items()}

    async def protect(self, pattern):
        self.protected.append(pattern)

    async def archive(self):
        self.archived = True

    async def open(self, branch, title="A change", by=REVIEWER, fork=False):
        return self.add_pull(branch, title, None, by, fork).number

    async def comment(self, number, body, by=REVIEWER):
        self.add_note(self.pulls[number], "comment", by, body)
        await self._tell("comment", number)

    async def review(self, number, body, verdict=None, lines=(), by=REVIEWER):
        review = self.add_note(self.pulls[number], "review", by, body, verdict)
        for path, line, text in lines:
            self.add_note(self.pulls[number], "line", by, text, path=path, line=line, parent=review)

    async def written(self, number, by=BOT):
        return [note.body for note in self.pulls[number].notes if note.by == by]

    async def status(self, commit, state, name="tests", summary=""):
        self.jobs.append(Job(next(self.ids), commit, name, state, summary))
        await self._tell("job", self.jobs[-1])

    async def run_job(self, commit, state, log="", name="tests", **more):
        self.jobs.append(Job(next(self.ids), commit, name, state, log=log, **more))

    async def merge(self, number):
        self.pulls[number].state = "merged"

    async def close(self, number):
        self.pulls[number].state = "closed"
