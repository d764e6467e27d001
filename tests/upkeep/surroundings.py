"""What lies outside a fixture's database, and must be the same when it is made and when it is opened."""

import subprocess

from tests.agents.repos.test_repos import ENV, git

CONFIG = {
    "team": {"max_active": 1},
    "teammates": {"ada": {"role": "writer"}},
    "runbooks": {"greet": {"command": ["echo", "greetings"], "approval": True}},
}


def make_remote(folder):
    """Its one commit always has the same id, since a task's saved commits build on it."""
    git(folder, "init", "-q", "-b", "main", "remote")
    (folder / "remote" / "rate.py").write_text("LIMIT = 1\n")
    git(folder / "remote", "add", ".")
    who = {"NAME": "Test", "EMAIL": "test@example.com", "DATE": "2027-01-01T00:00:00Z"}
    fixed = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    subprocess.run(["git", "commit", "-qm", "Start"], cwd=folder / "remote", env=ENV | fixed, check=True)
    return folder / "remote"
