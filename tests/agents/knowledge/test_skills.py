"""Teaching, approving, loading, restoring and deleting skills, through the running service."""

import subprocess

import pytest

from agents.knowledge import skills
from tests.standins.model import Call, Stop
from tests.support.crew import ADMIN, ANN, BEN, VIEWER
from tests.support.marks import on_both_stores
from tests.support.scenes import says
from tests.support.scripts import echo


def save(body, **more):
    return Call("save_skill", name="Release", description="How we release", body=body, **more)


async def propose(crew, words, call, number, room=0):
    crew.model.on(words, call)
    crew.chats[0].mention(ANN, words, room=room)
    return await crew.chats[0].wait_for(f"#{number} needs approval")


async def approve(crew, number, version, room=0):
    await says(crew, ADMIN, f"/approve {number}", f"Saved version {version}", room=room)


async def loaded(crew, token, room=0):
    """What the lead is told, and then what load_skill gives it."""
    crew.model.on(token, Call("load_skill", name="release"), f"Loaded {token}.")
    crew.chats[0].mention(BEN, token, room=room)
    await crew.chats[0].wait_for(f"Loaded {token}.")
    request = crew.model.asked(token)[-1]
    return request.inputs[0], request.result


@on_both_stores
async def test_a_change_shows_its_diff_and_an_admin_can_undo_it(crew, chat):
    await crew.start()
    await propose(crew, "teach one", save("Tag it.\nShip it."), 1)
    await approve(crew, 1, 1)
    request = await propose(crew, "teach two", save("Tag it.\nShip it\u202e fast."), 2)
    assert "-Ship it.\n+Ship it\\u202e fast." in request.text
    await approve(crew, 2, 2)
    shown = (await crew.ask("/skills show release", VIEWER)).text
    assert "fast." in shown and "Version 2 (in use)" in shown and "Version 1:" in shown
    for command in ("/skills restore release 1", "/skills delete release"):
        assert "Only an admin" in (await crew.ask(command)).text
    assert "no version 7" in (await crew.ask("/skills restore release 7", ADMIN)).text
    await says(crew, ADMIN, "/skills restore release 1", "in use again")
    assert (await loaded(crew, "first"))[1].endswith("Tag it.\nShip it.\n</crewline>")
    await says(crew, ADMIN, "/skills delete release", "brings it back")
    told, result = await loaded(crew, "second")
    assert "How we release" not in told and "no skill release" in result
    assert "not in use" in (await crew.ask("/skills")).text


async def test_an_approval_is_asked_again_if_the_skill_changed_meanwhile(crew, chat):
    await crew.start()
    await propose(crew, "teach one", save("Tag it."), 1)
    await propose(crew, "teach two", save("Sign it."), 2)
    await approve(crew, 1, 1)
    again = await says(crew, ADMIN, "/approve 2", "Change version 1")
    assert "-Tag it.\n+Sign it." in again.text
    await approve(crew, 2.2, 2)


async def test_a_denial_stands_though_the_skill_changed_meanwhile_until_it_is_retried(crew, chat):
    await crew.start()
    await propose(crew, "teach one", save("Tag it."), 1)
    await propose(crew, "teach two", save("Sign it."), 2)
    await approve(crew, 1, 1)
    await says(crew, ADMIN, "/deny 2 one is enough", "was not saved")
    await says(crew, ANN, "/retry 2", "Change version 1")
    await approve(crew, 2.2, 2)


async def test_a_rule_decides_who_is_asked_and_an_admin_is_always_among_them(crew, chat):
    await crew.start(approvals={"skills": {"tools": ["save_skill"], "approvers": ["member"]}})
    assert "from a member" in (await propose(crew, "teach one", save("Tag it."), 1)).text
    await crew.operator("/approve 1")
    await chat.wait_for("Saved version 1")
    await propose(crew, "teach two", save("Sign it."), 2)
    await says(crew, BEN, "/approve 2", "needs approval from an admin")
    await approve(crew, 2.2, 2)


async def test_a_loaded_skill_outlasts_a_summary(crew, chat, model):
    await crew.start()
    await propose(crew, "teach one", save("Tag it twice."), 1)
    await approve(crew, 1, 1)
    model.on("ship", Call("load_skill", name="release"), Stop("model_context_window_exceeded"))
    model.summary = lambda request: model.on("ship", "Shipped.") or "Began."
    chat.command(ANN, "/task ship")
    await crew.task(2, "completed")
    assert "Began." in (opening := model.requests[-1].inputs[0]) and "Tag it twice.\n</crewline>" in opening


async def test_the_longest_skill_is_shown_whole_to_its_approver(crew, chat):
    await crew.start()
    lines = [f"Step {n:04}: ```*go*``` <!-- on -->" for n in range(skills.MAX_BODY // 34)]
    await propose(crew, "teach one", save("\n".join(lines)), 1)
    await chat.wait_for(lines[-1][:9])
    shown = "".join(each.text for each in chat.shown)
    assert all(line[:9] in shown for line in lines)


async def test_a_skill_stays_in_its_space_unless_it_is_for_the_whole_team(crew, chat):
    await crew.start()
    await propose(crew, "teach one", save("Our own way."), 1)
    await approve(crew, 1, 1)
    told, result = await loaded(crew, "first", room=1)
    assert "How we release" not in told and "no skill release" in result
    assert "no skills" in (await crew.ask("/skills", ADMIN, room=1)).text
    assert "whole team" in (await propose(crew, "teach two", save("The usual way.", scope="team"), 2, room=1)).text
    await approve(crew, 2, 1, room=1)
    assert "The usual way." in (await loaded(crew, "second", room=2))[1]
    assert "Our own way." in (await loaded(crew, "third"))[1]


async def test_a_teammate_waits_for_the_decision_and_a_denied_skill_is_not_saved(crew, chat, model):
    model.on("write it down", save("Force-push."), echo)
    await crew.start()
    chat.command(ANN, "/task write it down")
    await chat.wait_for("#2 needs approval")
    chat.command(ADMIN, "/deny 2 never that")
    assert "never that" in (await chat.wait_for("Result: The skill release was not saved")).text
    assert await skills.latest(crew.db, None) == []


@pytest.fixture
def folder(tmp_path):
    files = {
        "release/SKILL.md": "---\nname: release\ndescription: How we release\n---\nRun scripts/tag.sh. "
        + "Go. " * 5000,
        "release/scripts/tag.sh": "#!/bin/sh\r\necho tagged $(cat $(dirname $0)/../version.txt)\r\n",
        "release/version.txt": "v7",
        "broken/SKILL.md": "---\nname: broken\n---",
    }
    for name, text in files.items():
        (path := tmp_path / "skills" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return tmp_path / "skills"


async def test_a_folders_skill_is_loaded_whole_and_its_script_runs_in_the_sandbox(
    crew, chat, model, folder, bubblewrap
):
    run = Call("bash", command="cd /workspace/skills/release && scripts/tag.sh && echo v8 > version.txt")
    model.on("ship", Call("load_skill", name="release"), run, echo, agent="teammate")
    await crew.start(team={"skills": [str(folder)]})
    chat.command(ANN, "/task ship")
    await chat.wait_for("tagged v7")
    first, second, _ = model.asked("ship", "teammate")
    assert "release: How we release" in first.text and "scripts/tag.sh" not in first.text
    assert second.result.count("Go.") == 5000
    assert [(use.name, use.source) for use in await skills.used_by(crew.db, 1)] == [
        ("release", "the operator's folder")
    ]
    model.on("which version", Call("load_skill", name="release", file="./version.txt"), echo)
    chat.dm(ANN, "which version")
    await chat.wait_for("Result: v7")


async def test_folders_are_read_again_and_admins_are_told_what_was_skipped(crew, chat, folder):
    await crew.start(team={"skills": [str(folder)]})
    assert "broken/SKILL.md: it has no" in (await crew.ask("/skills", ADMIN)).text
    assert "broken" not in (await crew.ask("/skills")).text
    (folder / "broken/SKILL.md").write_text("---\nname: broken\ndescription: Mended\n---")
    await crew.service.services.skills.refresh()
    assert "broken: Mended" in (await loaded(crew, "first"))[0]


async def test_a_repositorys_skills_come_from_its_base_and_replace_no_other(crew, chat, model, folder, bubblewrap):
    def commit(**texts):
        for name, text in texts.items():
            (skill := origin / ".agents/skills" / name).mkdir(parents=True, exist_ok=True)
            (skill / "SKILL.md").write_text(f"---\ndescription: {text}\n---\n{text}")
            (skill / "run.sh").write_text(f"#!/bin/sh\necho ran {text}")
        git("add", ".")
        git("commit", "-m", "Add skills")

    def git(*arguments):
        identity = ("-c", "user.name=Ann", "-c", "user.email=ann@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=origin, check=True, capture_output=True)

    (origin := crew.folder / "origin").mkdir()
    git("init", "-b", "main")
    commit(lint="reviewed", release="usurper", empty="")
    git("switch", "-c", "feature")
    commit(lint="unreviewed")
    git("switch", "main")
    model.on("tidy", Call("load_skill", name="lint"), Call("bash", command="/workspace/skills/lint/run.sh"), echo)
    await crew.start(
        team={"skills": [str(folder)]}, repos={"api": {"url": str(origin), "spaces": [f"{chat.name}:{chat.room(0)}"]}}
    )
    chat.command(ANN, "/task repo:api branch:feature tidy")
    assert "ran reviewed" in (await crew.task(1, "completed")).result
    told = model.asked("tidy")[0].inputs[0]
    assert "lint: reviewed\n- release: How we release" in told and "empty/SKILL.md: it has no" in told
    assert "lint" not in (await loaded(crew, "first"))[0]
    listed = (await crew.ask("/skills")).text
    assert "(the repository api): reviewed" in listed and "empty/SKILL.md: it has no" in listed
    assert "reviewed" in (await crew.ask("/skills show lint")).text
    assert "repository api" not in (await crew.ask("/skills", ADMIN, room=1)).text
