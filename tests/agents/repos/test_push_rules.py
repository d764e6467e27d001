"""What a server would turn down is found before the push."""

import pytest

from agents.forges.protocol import Pattern, PushRules
from agents.repos import push_rules
from router.failures import Refused
from tests.agents.repos.test_repos import BRANCH, commit_to, git

FLOW = ".github/workflows/ci.yml"


async def refusal(work, rules):
    commit, refs = (await work.diff("fix: The rate\n\nCloses 12")).commit, await work.repo.mirror.refresh()
    try:
        await push_rules.check(work.repo.mirror.git, refs, rules, BRANCH, commit)
    except Refused as refused:
        return str(refused)
    return ""


async def test_only_new_commits_that_break_a_pattern_are_refused(work):
    await work(f"echo x > 'a tool.exe'; git add .; git commit -qm 'feat: {'a' * 60}!'; git rm -q *.exe; echo y > b")
    for pattern, words in {
        Pattern("commit message", "^(feat|fix): "): "",
        Pattern("commit message", "^Closes"): "must match ^Closes",
        Pattern("commit message", r"(?m)^Closes \d+$"): "the commit message 'feat: aaa",
        Pattern("commit message", "rate", forbidden=True): "must not match rate",
        Pattern("commit message", "(unreadable"): "",
        Pattern("commit message", r" (a|aa)+\1$", forbidden=True): "",
        Pattern("author's address", "@example.com$"): "`commit_email`",
        Pattern("committer's address", "@localhost$"): "",
        Pattern("branch name", "^feature/"): f"the branch name '{BRANCH}'",
        Pattern("path", r"\.exe$", forbidden=True): "'a tool.exe' must not",
        Pattern("path", r"\.py$", forbidden=True): "",
    }.items():
        found = await refusal(work, PushRules((pattern,)))
        assert words in found and bool(found) == bool(words), pattern


async def test_large_files_merges_and_new_workflows_are_refused(work, origin):
    rules = PushRules(max_file_bytes=1 << 20, no_merges=True, no_workflows=True)
    git(origin, "checkout", "-qb", "release")
    commit_to(origin, {FLOW: "known\n"})
    git(origin, "checkout", "-q", "trunk")
    await work.prepare()
    await work(f"mkdir -p .github/workflows; echo known > {FLOW}; head -c 1M /dev/zero > fits")
    assert await refusal(work, rules) == ""
    for script, words in {
        f"echo other > {FLOW}": f"may not change workflows, such as {FLOW}",
        "head -c 1025K /dev/zero > large": "large is over its limit of 1 MB",
        "git merge -q --no-edit origin/release": "takes no merge commits",
    }.items():
        await work(script)
        assert words in await refusal(work, rules)
        await work("git reset -q --hard HEAD^")


@pytest.mark.parametrize(("other", "clashes"), [("crewline", True), (f"{BRANCH}/old", True), (f"{BRANCH}0", False)])
async def test_a_name_that_another_branch_rules_out_is_refused(make, origin, other, clashes):
    git(origin, "branch", other)
    refs = await make().mirror.refresh()
    if clashes:
        with pytest.raises(Refused, match=f"one named {other}"):
            push_rules.check_name(refs, BRANCH)
    else:
        push_rules.check_name(refs, BRANCH)
