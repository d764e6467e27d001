"""Leaving an allowed chat or group ends the schedules, sessions and running work that it allowed."""

import pytest

from router.access import Role
from router.gateway import membership
from tests.bot.platforms.conftest import build_adapter
from tests.standins.base import until
from tests.standins.discord_world import GUILD, PERMISSIONS
from tests.standins.model import Call
from tests.support.crew import ANN, STRANGER
from tests.support.marks import on_both_stores
from tests.support.scenes import Held, person_id, says

with_groups = pytest.mark.parametrize("platform", ["slack", "telegram", "discord"])


@pytest.fixture
def often(monkeypatch):
    monkeypatch.setattr(membership, "CHECK_SECONDS", 0.05)


def allowing(chat, *rooms):
    return {chat.name: {"allow_chats": [chat.room(room) for room in rooms]}}


async def recorded(crew):
    return await crew.db.column("SELECT person FROM audit WHERE action = 'left'")


async def role_of(crew, chat, person):
    return await crew.config.access().role(crew.db, person_id(chat, person))


async def schedules(chat, number, room=0):
    chat.mention(STRANGER, f"!schedule every day 9am TOK{number}", room=room)
    await chat.wait_for(f"Schedule {number}")


async def signed_in(visitor):
    return (await visitor.get("/tasks")).status == 200


@with_groups
async def test_leaving_one_chat_ends_what_it_allowed_and_spares_the_rest(dashboard, crew, chat, often):
    await dashboard.start(**allowing(chat, 0, 1))
    await schedules(chat, 1)
    await schedules(chat, 2, room=1)
    here, elsewhere = await dashboard.person(STRANGER), await dashboard.person(STRANGER, room=1)
    assert await signed_in(here)
    chat.leave(STRANGER)
    assert await until(lambda: recorded(crew)) == [person_id(chat, STRANGER)]
    assert (await signed_in(here), await signed_in(elsewhere)) == (False, True)
    crew.advance(days=1)
    assert (await chat.wait_for("no longer a member")).chat == chat.room(0)
    await chat.wait_for("DONE2")
    assert not chat.showing("DONE1")


async def test_running_work_stops_at_its_next_step_even_if_they_are_in_another_allowed_chat(crew, chat, model):
    model.on("slow", held := Held(Call("list_tasks")), "Finished.")
    await crew.start(**allowing(chat, 0, 1))
    await says(crew, STRANGER, "/whoami", "a member", room=1)
    chat.command(STRANGER, "/task slow")
    await held.reached()
    chat.leave(STRANGER)
    await until(lambda: recorded(crew))
    held.release()
    await chat.wait_for("no longer has access")
    assert model.calls == 1


@on_both_stores
@pytest.mark.parametrize("platform", ["slack", "telegram"])
async def test_an_event_counts_at_once_and_writing_there_again_lets_them_back(crew, chat):
    await crew.start(**allowing(chat, 0))
    await says(crew, STRANGER, "/whoami", "a member")
    chat.leave(STRANGER)
    await until(lambda: recorded(crew))
    assert await role_of(crew, chat, STRANGER) is Role.stranger
    await says(crew, STRANGER, "/task TOK1", "DONE1")


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_telegram_bot_that_is_no_admin_goes_by_the_notice_and_not_by_a_refusal(crew, chat, often):
    chat.is_admin = False
    await crew.start(**allowing(chat, 0))
    await says(crew, STRANGER, "/whoami", "a member")
    await until(lambda: chat.calls["getChatMember"] > 2)
    assert await role_of(crew, chat, STRANGER) is Role.member
    chat.leave(STRANGER)
    await until(lambda: recorded(crew))


@pytest.mark.parametrize("how", ["leave", "deactivate"])
async def test_a_slack_app_without_the_events_finds_out_by_asking(crew, chat, how):
    chat.bot_events, chat.page_size = set(), 1
    await crew.start(**allowing(chat, 0))
    for person in (STRANGER, 149, 150):  # The last is on a later page of the members.
        await says(crew, person, "/whoami", "a member")
    getattr(chat, how)(STRANGER)
    await crew.restart()
    await until(lambda: recorded(crew))
    assert (await role_of(crew, chat, STRANGER), await role_of(crew, chat, 150)) == (Role.stranger, Role.member)


async def test_no_one_loses_a_role_while_the_platform_does_not_say(crew, chat, often):
    chat.errors["conversations.members"] = "channel_not_found"
    await crew.start(**allowing(chat, 0))
    await says(crew, STRANGER, "/whoami", "a member")
    await until(lambda: chat.calls["conversations.members"] > 2)
    assert await role_of(crew, chat, STRANGER) is Role.member


@pytest.mark.parametrize("how", ["leave", "deactivate", "leave unannounced"])
async def test_someone_in_the_config_keeps_their_role_and_loses_that_chats_session(dashboard, crew, chat, how):
    await dashboard.start()
    session = await dashboard.person(ANN)
    assert await signed_in(session)
    if how == "leave unannounced":
        chat.departed.add((chat.room(0), chat.user(ANN)))
        await crew.restart()
    else:
        getattr(chat, how)(ANN)

    async def ended():
        return not await crew.db.all("SELECT 1 FROM logins WHERE origin LIKE :who", who=f"%{chat.user(ANN)}%")

    await until(ended)
    assert await role_of(crew, chat, ANN) is Role.member


@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_leaving_a_group_needs_no_further_message_to_count(crew, chat, often):
    members = {"slack": ("user_groups", "777", chat.user(STRANGER)), "discord": ("roles", chat.user(STRANGER), "777")}
    table, key, value = members[chat.name]
    getattr(chat, table)[key] = [value]
    await crew.start(**{chat.name: {"allow_groups": ["777"]}})
    await schedules(chat, 1)
    getattr(chat, table)[key] = []
    await until(lambda: recorded(crew))
    crew.advance(days=1)
    await chat.wait_for("no longer a member")


@pytest.mark.parametrize("platform", ["discord"])
async def test_on_discord_a_channel_holds_those_in_the_server_who_can_view_it(chat):
    owner, plain, by_role, by_name, admin, denied, gone = users = [chat.user(number) for number in range(7)]
    view = str(PERMISSIONS["view"])
    chat.role_permissions |= {"778": 0, "779": 1 << 3}
    chat.roles |= {by_role: ["777", "778"], admin: ["779"], denied: ["777"], gone: ["777"]}
    chat.departed.add((GUILD, gone))
    chat.channels[chat.room(0)]["permission_overwrites"] = [
        {"id": who, "allow": view if allowed else "0", "deny": "0" if allowed else view}
        for who, allowed in ((denied, False), ("777", True), ("778", False), (by_name, True), (GUILD, False))
    ]
    adapter = build_adapter("discord", chat)
    try:
        assert [each.user async for each in adapter.left_chat(chat.room(0), users)] == [plain, denied, gone]
        assert [each.user async for each in adapter.left_group("777", [owner, by_role, gone])] == [owner, gone]
        assert [each.user async for each in adapter.left_group("780", [by_role])] == [by_role]
    finally:
        await adapter.close()
