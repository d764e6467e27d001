"""Letting people in, keeping strangers out, and removing people."""

import re

import pytest

from router.access import people
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN, STRANGER
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import Held, person_id, says, settled


def code_in(text):
    return re.search(r"pair (\w+)", text)[1]


async def first_admin_code(crew):
    async with crew.db.transaction() as tx:
        return await people.first_admin_code(tx)


@on_both_stores
@on_every_platform
async def test_a_stranger_gets_one_code_which_only_an_admin_can_enter(crew, chat, model):
    await crew.start()
    for _ in range(3):
        chat.dm(STRANGER, "let me in")
    code = code_in((await chat.wait_for("Ask an admin")).text)
    await settled(crew)
    assert len([shown for shown in chat.shown if shown.chat == chat.dm_chat(STRANGER)]) == 1
    assert (model.calls, await crew.db.all("SELECT 1 FROM inbox WHERE content = 'let me in'")) == (0, [])
    for person in (STRANGER, ANN):
        await says(crew, person, f"/pair {code}", "for an admin to enter", room=None)
    await says(crew, ADMIN, f"/pair {code.lower()}", "is now a member", room=None)
    assert (await chat.wait_for("You are in")).chat == chat.dm_chat(STRANGER)
    chat.dm(STRANGER, "TOK1")
    await chat.wait_for("DONE1")
    await says(crew, ADMIN, f"/pair {code}", "No one has that code", room=None)


async def test_a_pairing_code_lasts_a_day(crew, chat):
    await crew.start()
    chat.dm(STRANGER, "hello")
    code = code_in((await chat.wait_for("Ask an admin")).text)
    crew.advance(hours=25)
    await says(crew, ADMIN, f"/pair {code}", "No one has that code")
    chat.dm(STRANGER, "hello")
    await until(lambda: len(chat.showing("Ask an admin")) == 2)


@on_every_platform
async def test_a_strangers_guesses_are_not_stored_and_soon_go_unanswered(crew, chat):
    await first_admin_code(await crew.start(**{chat.name: {"admins": []}}))
    for number in range(12):
        chat.dm(STRANGER, f"!pair GUESS{number}")
        chat.mention(STRANGER, f"!pair GUESS{number}")
    await until(lambda: len(chat.showing("not the code")) >= 5)
    await settled(crew)
    assert [shown.chat for shown in chat.showing("not the code")] == [chat.dm_chat(STRANGER)] * 5
    assert not await crew.db.all("SELECT 1 FROM inbox WHERE content LIKE '%GUESS%'")


async def test_the_code_in_the_terminal_makes_one_first_admin(real, chat):
    await real.start(slack={"admins": []})
    code = code_in(real.log)
    chat.dm(STRANGER, f"!pair {code}")
    await chat.wait_for("You are now an admin")
    await says(real, STRANGER, "/whoami", "an admin")
    await says(real, ANN, f"/pair {code}", "not the code")


@on_both_stores
async def test_that_code_is_void_once_the_config_names_an_admin(crew):
    code = await first_admin_code(await crew.start())
    await says(crew, STRANGER, f"/pair {code}", "not the code", room=None)


@on_both_stores
@on_every_platform
async def test_an_allowed_chat_makes_members_there_and_nowhere_else(crew, chat):
    await crew.start(**{chat.name: {"allow_chats": [chat.room(0)]}})
    await says(crew, STRANGER, "/task TOK1", "DONE1")
    chat.mention(STRANGER, "TOK2", room=1)
    chat.dm(STRANGER, "!show 1")
    await chat.wait_for("Ask an admin")
    await crew.operator(f"/people remove {person_id(chat, STRANGER)}")
    chat.mention(STRANGER, "TOK3")
    await settled(crew)
    assert (crew.model.calls, len(chat.showing("DONE"))) == (1, 1)


@pytest.mark.parametrize("platform", ["discord"])
async def test_a_discord_role_makes_a_member_until_it_is_taken_away(crew, chat):
    chat.roles[chat.user(STRANGER)] = ["777"]
    await crew.start(discord={"allow_groups": ["777"]})
    await says(crew, STRANGER, "/task TOK1", "DONE1")
    chat.roles[chat.user(STRANGER)] = []
    await says(crew, STRANGER, "/tasks", "You do not have access")


async def test_a_slack_user_group_makes_members(crew, chat):
    chat.user_groups["S0OPS"] = [chat.user(STRANGER)]
    await crew.start(slack={"allow_groups": ["S0OPS"]})
    await says(crew, STRANGER, "/task TOK1", "DONE1")
    await says(crew, 9, "/task TOK2", "You do not have access")


async def test_a_slack_connect_outsider_is_a_stranger_whatever_the_config_says(crew, chat, model):
    chat.outsiders.add(BEN)
    await crew.start(slack={"allow_chats": [chat.room(0)], "admins": []})
    chat.mention(BEN, "TOK1")
    chat.dm(BEN, f"!pair {await first_admin_code(crew)}")
    await says(crew, BEN, "/tasks", "You do not have access")
    await settled(crew)
    assert (model.calls, len(chat.shown)) == (0, 2)


@pytest.mark.parametrize("platform", ["telegram"])
async def test_an_anonymous_telegram_admin_is_a_stranger(crew, chat, model):
    await crew.start(telegram={"allow_chats": [chat.room(0)]})
    chat.post(ADMIN, chat.room(0), "/task TOK1", sender_chat={"id": int(chat.room(0)), "type": "supergroup"})
    await settled(crew)
    assert (model.calls, len(chat.shown)) == (0, 1)


@on_both_stores
async def test_removing_a_person_stops_their_schedules_and_their_running_work(crew, chat, model):
    model.on("slow", held := Held(Call("list_tasks")), "Finished.")
    await crew.start()
    await says(crew, BEN, "/schedule every day 9am TOK1", "Schedule 1")
    chat.command(BEN, "/task slow")
    await held.reached()
    await says(crew, ADMIN, f"/people remove {chat.user(BEN)}", "1 schedule of theirs stopped")
    held.release()
    await chat.wait_for("no longer has access")
    crew.advance(days=2)
    chat.dm(BEN, "let me back in")
    await settled(crew)
    assert (model.calls, chat.showing("Ask an admin")) == (1, [])


async def test_so_does_taking_them_out_of_the_config(crew, chat, model):
    await crew.start()
    await says(crew, BEN, "/schedule every day 9am TOK1", "Schedule 1")
    await crew.restart(slack={"allow": [chat.user(ANN)]})
    crew.advance(days=1)
    await chat.wait_for("no longer a member")
    assert model.calls == 0


@on_every_platform
async def test_the_rate_limit_is_announced_personal_and_passes(crew, chat, model):
    await crew.start(team={"messages_per_minute": 2})
    for number in range(1, 6):
        chat.dm(BEN, f"TOK{number}")
    await chat.wait_for("over 2 messages a minute")
    await settled(crew)
    assert (model.calls, len(chat.showing("messages a minute"))) == (2, 1)
    crew.advance(61)
    chat.dm(BEN, "TOK6")
    await chat.wait_for("DONE6")
