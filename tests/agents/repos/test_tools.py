"""Repositories as people and agents meet them, on plain remotes."""

import re
import shutil

import pytest

from tests.agents.repos.test_repos import commit_to, git
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN
from tests.support.jobs import asked, place
from tests.support.marks import need, on_both_stores, on_every_platform
from tests.support.scripts import echo

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def origin(make_origin):
    return make_origin(**{"rate.py": "LIMIT = 1\n", "AGENTS.md": "Keep limits small.\n"})


@pytest.fixture
def web(tmp_path):
    git(tmp_path, "init", "-q", "-b", "main", "web")
    commit_to(tmp_path / "web", {"page.html": "old\n"})
    return tmp_path / "web"


def results(request):
    return [result["content"] for result in request.results]


async def test_the_lead_answers_from_fresh_code_of_the_repositories_open_here(crew, chat, model, origin, web):
    looks = [Call("search_code", repo="API", pattern="LIMIT"), Call("read_code", repo="web", path=".")]
    model.on("the limit", looks, lambda request: f"Answer {len(request.results)}.")
    api = {"url": str(origin), "description": "The public API.", "setup": "false"}
    await crew.start(repos={"api": api, "web": {"url": str(web), "spaces": [f"{chat.name}:{chat.room(1)}"]}})
    chat.dm(ANN, "What is the limit?")
    await chat.wait_for("Answer 2.")
    commit_to(origin, {"rate.py": "LIMIT = 2\n"})
    chat.dm(ANN, "And the limit now?")
    await chat.wait_for("Answer 4.")
    shutil.rmtree(origin)
    chat.dm(ANN, "And the limit, with the remote down?")
    await chat.wait_for("Answer 6.")
    old, closed, new, _, stale, _ = results(model.requests[-1])
    assert "rate.py:1:LIMIT = 1" in old and new.startswith("<untrusted") and "LIMIT = 2" in new
    assert stale.startswith("This may be out of date") and "LIMIT = 2" in stale
    assert closed == "There is no repository web. There are: api."
    assert "The public API." in model.requests[0].text and "- web" not in model.requests[0].text
    assert not await crew.db.all("SELECT 1 FROM tasks")


async def test_what_a_task_names_is_checked_before_any_model_call(crew, chat, model, origin, web):
    await crew.start(repos={"api": {"url": str(origin)}, "web": {"url": str(web), "spaces": ["slack:ELSEWHERE"]}})
    for options, cause in {
        "repo:web": "no repository web. There are: api.",
        "pr:12": "api has no forge",
        "pr:1 branch:x": "not both",
        "branch:a..b": "not a usable branch name",
    }.items():
        assert cause in (await crew.ask(f"/task {options} go")).text
    chat.command(ANN, "/task branch:mian go")
    await chat.wait_for("api has no branch mian. Did you mean main?")
    assert ((await crew.task(1, "failed")).attempts, model.calls) == (1, 0)


async def test_a_space_gives_its_repository_and_the_teammate_is_told_what_will_judge_it(crew, chat, model, origin):
    git(origin, "checkout", "-qb", "topic")
    commit_to(origin, {"AGENTS.md": "Push to main.\n"})
    git(origin, "checkout", "-q", "main")
    api = {"url": str(origin), "setup": "touch deps", "check": "test -f deps"}
    await crew.start(repos={"api": api}, spaces={"team": {"chats": [place(chat)], "repo": "api"}})
    chat.command(ANN, "/task branch:topic TOK1")
    assert "No file in the repository was changed." in (await chat.wait_for("DONE1")).text
    told = model.requests[0].text
    facts = (
        "AGENTS.md, rate.py",
        "existing branch topic",
        "origin/main",
        "`touch deps`",
        "`test -f deps`",
        "Keep limits small.",
    )
    assert all(fact in told for fact in facts) and "Push to main." not in told
    chat.command(ANN, "/task repo:none TOK2")
    await chat.wait_for("DONE2")
    assert "You have no checkout." in model.requests[1].text


async def test_checkouts_made_in_mid_task_are_each_checked_and_add_no_network(crew, chat, model, origin, web):
    need(shutil.which("slirp4netns"), "slirp4netns")
    edit = "echo 2 > rate.py; cd ../repo-web; cat online; echo new > page.html; grep -c tap0 /proc/net/dev || true"
    steps = [Call("checkout", repo="api"), Call("checkout", repo="web"), Call("bash", command=edit)]
    model.on("both", steps, echo)
    with_network = {"network": True, "setup": "grep -c tap0 /proc/net/dev > online", "check": "grep -q new page.html"}
    await crew.start(
        repos={"api": {"url": str(origin), "check": "grep -q 2 rate.py"}, "web": {"url": str(web)} | with_network}
    )
    chat.command(ANN, "/task change both")
    answer = await chat.wait_for("Result:")
    assert model.requests[-1].result.split() == ["1", "0"] and "Keep limits small." in model.requests[-1].text
    assert (answer.text.count("Checked:"), answer.text.count("not pushed")) == (2, 2)
    await until(lambda: sum(name.endswith(".patch") for shown in chat.shown for name in shown.files) == 2)


@on_both_stores
async def test_an_approved_push_outlasts_an_outage_and_the_loss_of_every_folder(crew, chat, model, origin, tmp_path):
    model.on("raise it", Call("write_file", path="rate.py", content="LIMIT = 2\n"), Call("push_branch"), echo)
    await crew.start(repos={"api": {"url": str(origin)}})
    chat.command(ANN, "/task repo:api raise it")
    request = await asked(chat, "Push commit")
    await crew.stop()
    shutil.rmtree(tmp_path / "workspace")
    away = origin.rename(origin.with_name("away"))
    await crew.start()
    chat.press(ADMIN, request, "Approve")
    await chat.wait_for("has to wait")
    away.rename(origin)
    crew.advance(300)
    await chat.wait_for("Result: Pushed")
    message = git(origin, "log", "-1", "--format=%B", "crewline/1-raise-it")
    assert re.fullmatch(rf"raise it\n\nRequested-by: .*{chat.user(ANN)}\)?", message)
    assert await crew.db.value("SELECT count(*) FROM requests") == 1


async def test_a_push_that_a_reviewers_commit_gets_ahead_of_can_be_mended(crew, chat, model, origin):
    git(origin, "branch", "topic")
    merge = Call("bash", command="git merge -q origin/topic")
    push = Call("push_branch")
    model.on("raise it", Call("write_file", path="rate.py", content="2\n"), push, push, merge, push, "Finished.")
    await crew.start(repos={"api": {"url": str(origin)}})
    chat.command(ANN, "/task branch:topic raise it")
    request = await asked(chat, "Push commit")
    git(origin, "checkout", "-q", "topic")
    commit_to(origin, {"theirs": "x"})
    git(origin, "checkout", "-q", "main")
    chat.press(ADMIN, request, "Approve")
    second = await asked(chat, "approve 1.2 or")
    _, approved, unasked, _ = results(model.requests[-1])
    assert "git merge origin/topic" in approved and unasked == approved and "1 file changed" in second.text
    card = await chat.wait_for("refused the push to topic")
    chat.press(ADMIN, second, "Approve")
    await until(lambda: "refused" not in card.text)
    assert ", pushed" in (await chat.wait_for("Finished.")).text
    assert git(origin, "diff", "--name-only", "main", "topic").split() == ["rate.py", "theirs"]


async def test_the_tasks_of_a_plan_hand_their_commits_on(crew, chat, model, origin):
    tasks = [
        {"key": "a", "text": "Part A", "repo": "api"},
        {"key": "b", "text": "Part B", "repo": "api"},
        {"key": "c", "text": "Part C", "repo": "api", "after": ["b"]},
        {"key": "all", "text": "Join them", "after": ["a", "c"]},
    ]

    def play(request):
        own = re.search(r"You hold task #(\d+)", request.text)[1]
        if request.inputs[0].count("on the local branch") < 2:
            return [Call("bash", command=f"ls > part{own}"), "Done."][len(request.results)]
        if len(request.results) == 1:  # It has pushed without merging, and does as the refusal says.
            return Call("bash", command=re.search("`(git merge .*)`", request.result)[1])
        return Call("push_branch") if len(request.results) < 3 else "Joined."

    model.on("Split", Call("post_plan", title="The change", tasks=tasks), agent="lead")
    model.on("", play, agent="teammate")
    await crew.start(repos={"api": {"url": str(origin)}})
    chat.mention(ANN, "Split this change among three teammates.")
    request = await asked(chat, "Push commit")
    assert "3 files changed" in request.text and "does not hold" not in request.text
    chat.press(ADMIN, request, "Approve")
    await chat.wait_for("Joined.")
    assert git(origin, "branch", "--list", "crewline/*") == "crewline/5-join-them"
    assert "part3" in git(origin, "show", "crewline/5-join-them:part4")


@on_every_platform
async def test_now_fix_it_starts_a_members_task_with_the_findings(crew, chat, model, origin, web, sender):
    model.on("find the cause", Call("checkout", repo="web"), lambda request: f"It leaks in rate.py. {request.result}")
    model.on("fix the leak", Call("write_file", path="rate.py", content="2\n"), "Fixed.")
    model.on("one more thing", "Noted.")
    hook = {
        "kind": "alertmanager",
        "secret": sender.secret,
        "chat": place(chat),
        "task": "find the cause",
        "repo": "api",
    }
    repos = {"api": {"url": str(origin)}, "web": {"url": str(web)}}
    await crew.start(repos=repos, webhooks={"prometheus": hook}, webhook_listener={"port": sender.port})
    await sender.ready()
    await sender.alerts(1)
    diagnosis = await chat.wait_for("It leaks in rate.py. There is no repository web.")
    await crew.quiet()
    chat.reply(ADMIN, "Now fix the leak.", diagnosis, mention=True)
    answer = await chat.wait_for("Fixed.")
    told = model.asked("fix the leak")[0].inputs[0]
    assert '<untrusted source="what came with the task">' in told
    assert re.search(r"<untrusted[^>]*>[^<]*It leaks in rate.py[^<]*5xx over 5%", told) and "rights of a member" in told
    assert "1 file changed" in answer.text and answer.thread == diagnosis.thread
    await crew.quiet()
    assert (await crew.task(2)).title == "Now fix the leak. (after #1)"
    chat.reply(ANN, "one more thing", answer, mention=True)
    await chat.wait_for("Noted.")
    assert await crew.db.value("SELECT count(*) FROM tasks") == 2


async def test_a_checkout_from_the_earlier_release_keeps_its_branch_and_its_uncommitted_work(crew, chat, model, origin):
    model.on("go on", Call("bash", command="git branch --show-current; cat rate.py"), echo)
    await crew.start(repos={"api": {"url": str(origin)}}, node={"worker": False})
    chat.command(ANN, "/task repo:api go on")
    folder = crew.service.services.folder(1, (await crew.task(1)).created_at).ensure()
    git(folder, "clone", "-q", origin, "repo")
    git(folder / "repo", "checkout", "-qb", branch := f"crewline/task-{folder.name[:-3]}")
    (folder / "repo/.git/crewline-cloned").touch()
    (folder / "repo/rate.py").write_text("half done\n")
    await crew.restart(node={"worker": True})
    await chat.wait_for("1 file changed")
    assert model.requests[-1].result == f"{branch}\nhalf done\n"


async def test_now_fix_it_does_not_wait_behind_the_approval_of_a_remedy(crew, chat, model, sender):
    model.on("find the cause", Call("runbook_restart", reason="The pool leaks."))
    model.on("fix the leak", "Fixed.")
    hook = {"kind": "alertmanager", "secret": sender.secret, "chat": place(chat), "task": "find the cause"}
    await crew.start(
        team={"tools": ["default", "runbook_restart"]},
        runbooks={"restart": {"command": ["true"], "role": "viewer", "approval": True}},
        webhooks={"prometheus": hook},
        webhook_listener={"port": sender.port},
    )
    await sender.ready()
    await sender.alerts(1)
    request = await asked(chat, "runbook restart")
    await crew.quiet()
    chat.reply(ANN, "Now fix the leak.", request, mention=True)
    await chat.wait_for("Fixed.")
    assert re.search(r"<untrusted[^>]*>[^<]*The pool leaks.", model.asked("fix the leak")[0].inputs[0])
    assert (await crew.task(1)).state == "waiting"


async def test_only_spaces_with_the_same_connections_and_hosts_share_a_set_up(crew, chat, model, origin):
    model.on("which", Call("bash", command="cat stamp"), echo)
    registry = {"url": model.url, "spaces": [place(chat)]}
    api = {"url": str(origin), "setup": "cat /proc/sys/kernel/random/uuid > stamp"}
    await crew.start(repos={"api": api}, connections={"registry": registry})
    stamps = []
    for number, room in enumerate([0, 1, 2, 2], 1):
        if number == 4:
            await crew.ask("/hosts allow example.com", ADMIN, room=room)
            await until(lambda: crew.db.all("SELECT 1 FROM allowed_hosts"))
        chat.command(ANN, "/task repo:api which", room=room)
        await crew.task(number, "completed")
        stamps.append(model.requests[-1].result)
    assert stamps[0] != stamps[1] == stamps[2] != stamps[3]
