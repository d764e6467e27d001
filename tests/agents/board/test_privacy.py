"""A task is visible in its space, and privately to its requester and to admins."""

import pytest

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN, STRANGER, stand_in
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import Held, person_id, says

LOOKS = (
    *("/tasks", "/tasks mine", "/tasks open page:1", "/show 1", "/inbox", "/team", "/cost", "/schedules", "/notes"),
    *("/task after:1 x", "/cancel 1", "/retry 1", "/answer 1 x", "/approve 1", "/deny 1", "/schedules run 1"),
    *("/status", "/whoami", "/audit", "/outbox", "/people"),
)


async def private_work(crew):
    """In Ann's DM, task 1 waits, task 2 runs, and there is a schedule and a note. All speak of salaries."""
    crew.model.on("salaries one", Call("ask_person", question="Whose salaries?"))
    crew.model.on("salaries two", held := Held("Done."))
    await says(crew, ANN, "/task salaries one", "Whose", room=None)
    await says(crew, ANN, "/task salaries two", "#2", room=None)
    crew.chats[0].dm(ANN, "!schedule every day 9am salaries")
    await crew.chats[0].wait_for("Schedule 1")
    await says(crew, ANN, "/notes add salaries", "Saved", room=None)
    await held.reached()


async def seen_by(crew, person, room):
    chat, before = crew.chats[0], len(crew.chats[0].shown)
    for look in LOOKS:
        await crew.ask(look, person, room=room)
    here = chat.dm_chat(person) if room is None else chat.room(room)
    return "\n".join(shown.text for shown in chat.shown[before:] if shown.chat == here)


@on_both_stores
@on_every_platform
async def test_no_command_shows_private_work_in_a_group_or_to_another_member(crew, chat):
    await private_work(await crew.start())
    for person, room in ((ANN, 0), (ADMIN, 0), (BEN, None)):
        seen = await seen_by(crew, person, room)
        assert "There is no task #1" in seen
        assert "salaries" not in seen
        assert room is None or "today:" not in seen
        assert person == ANN or person_id(chat, ANN) not in seen
    assert (await crew.task(1)).state == "waiting"


@on_both_stores
async def test_a_channels_task_is_seen_there_and_in_the_dms_of_its_requester_and_admins(crew, chat):
    await crew.start(spaces={"ops": {"chats": [f"slack:{chat.room(room)}" for room in (0, 1)]}})
    await says(crew, ANN, "/task TOK1", "DONE1")
    await crew.quiet()
    places = [(BEN, 0), (BEN, 1), (ANN, None), (ADMIN, None), (BEN, None), (ANN, 2), (ADMIN, 2)]
    for command in ("/show 1", "/tasks"):
        seen = ["TOK1" in (await crew.ask(command, person, room=room)).text for person, room in places]
        assert seen == [True] * 4 + [False] * 3


@on_both_stores
@pytest.mark.parametrize("platform", ["discord"])
async def test_autocomplete_offers_only_what_the_place_may_see(crew, chat):
    await private_work(await crew.start())
    await says(crew, ANN, '/task at:"in 2 days" public', "#3 public")

    async def offered(person, command, option):
        asked = chat.interaction(chat.type_option(person, command, option, ""))
        return str(await until(lambda: asked.response))

    for person in (ANN, ADMIN):
        assert "public" in await offered(person, "show", "task")
        for option in (("show", "task"), ("task", "after"), ("answer", "request"), ("schedules", "schedule")):
            assert "salaries" not in await offered(person, *option)
    assert "public" not in await offered(STRANGER, "show", "task")


async def test_two_people_who_send_commands_from_their_own_slack_dm_share_nothing(crew, chat):
    theirs = "D999999"
    chat.absent.add(theirs)
    await crew.start()
    chat.command(ADMIN, "/task salaries TOK1", chat=theirs)
    assert (await chat.wait_for("DONE1")).chat == chat.dm_chat(ADMIN)
    for command, answer in (("/show 1", "no task #1"), ("/tasks", "board is empty"), ("/inbox", "Nothing waits")):
        chat.command(BEN, command, chat=theirs)
        assert "salaries" not in (await chat.wait_for(answer)).text
    assert all(shown.only_for for shown in chat.shown if shown.chat == theirs)


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_late_command_from_a_dm_cannot_be_confirmed_into_a_group(crew, chat):
    await crew.start()
    await says(crew, ANN, "/task salaries TOK1", "DONE1", room=None)
    crew.clock.advance(hours=2)
    late = await says(crew, ANN, "/tasks salaries", "I only see it now", room=None)
    crew.advance()
    await says(crew, ANN, late.buttons["Run it now"], "no such command")
    chat.press(ANN, late, "Run it now")
    assert (await chat.wait_for("] #1 salaries")).chat == chat.dm_chat(ANN)


async def test_a_slash_command_that_was_set_aside_stays_unseen(crew):
    await crew.start(team={"messages_per_minute": 1})
    await says(crew, ADMIN, "/whoami", "You are")
    await says(crew, ADMIN, "/people remove someone", "set this one aside")
    assert "remove" not in (await crew.ask("/inbox", BEN)).text


async def test_one_person_has_one_role_one_budget_and_their_tasks_on_every_platform(crew, chat, model):
    model.usage = {"input_tokens": 0, "output_tokens": 1_000_000}
    async with stand_in("telegram") as other:
        crew.add_chat(other)
        await crew.start(
            people={"kim": {"accounts": [person_id(chat, 7), person_id(other, 8)], "role": "member"}},
            prices={"m": {"input": 0, "output": 3}},
            model={"name": "m"},
            budget={"per_person_daily_usd": 2},
        )
        await says(crew, 7, "/task TOK1", "DONE1")
        assert "DONE1" in (await crew.ask("/show 1", 8, room=None, chat=other)).text
        other.dm(8, "hello")
        await other.wait_for("cap of $2.00 for today is reached")
        await crew.operator("/people set kim viewer")
        assert "kim, a viewer" in (await crew.ask("/whoami", 8, chat=other)).text
        await crew.stop()
