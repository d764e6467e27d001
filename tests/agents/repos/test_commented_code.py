"""The code that a line comment is about."""

import pytest

from agents.forges import github_style, gitlab
from agents.forges.protocol import CodePlace, Comment
from agents.repos.commented_code import described
from tests.agents.repos.test_repos import commit_to, git

HUNK = "@@ -1,6 +1,6 @@\n a\n b\n c\n d\n e\n-f\n+F"


def on(code):
    return Comment("line-1", "rita", "Why?", 0, can_write=True, ours=False, code=code)


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({}, "\nIt is on the last line of this code:\n|  d\n|  e\n| -f\n| +F"),
        (
            {"original_start_line": 5},
            "\nIt is on the last 3 lines of this code:\n|  b\n|  c\n|  d\n|  e\n| -f\n| +F",
        ),
        ({"subject_type": "file"}, ""),
    ],
)
async def test_the_end_of_a_hunk_is_shown(make, fields, shown):
    assert await described(make(), on(github_style.code_of({"diff_hunk": HUNK} | fields))) == shown


async def test_a_position_is_read_from_its_own_commit_though_the_branch_has_moved(make, origin):
    repo = make()
    base = (await repo.mirror.refresh()).tip("trunk")
    commit_to(origin, {"app.py": "a\nb\nc\nd\ne\nf\n"}, "Reviewed")
    head = git(origin, "rev-parse", "HEAD").strip()
    commit_to(origin, {"app.py": "moved\n"}, "Later")
    position = {"base_sha": base, "head_sha": head, "old_path": "app.py", "new_path": "app.py"}

    async def shown(**lines):
        return (await described(repo, on(gitlab._code_at(position | lines)))).split("\n| ")[1:]

    assert await shown(new_line=5, line_range=None) == ["2\tb", "3\tc", "4\td", "5\te"]
    assert len(await shown(new_line=6, line_range={"start": {"new_line": 5}})) == 5
    assert await shown(new_line=None, old_line=1) == ["1\tflaky"]
    assert await shown(position_type="file") == []
    for gone in (CodePlace(commit="0" * 40, path="app.py", line=1), CodePlace(commit=head, path="app.py", line=7)):
        assert await described(repo, on(gone)) == "\nThe code that it is on could not be read."
