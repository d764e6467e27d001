"""A run that needs two people, decided at the same moment from different nodes, spaces and interfaces."""

import pytest

from agents.board import requests
from tests.races.nodes import ADMINS, MEMBERS
from tests.support.marks import on_both_stores
from tests.support.scenes import with_button

FIRST, SECOND, THIRD = ADMINS


class Deploy:
    """Task 1, which waits for approval in a Slack channel."""

    def __init__(self, nodes):
        self._nodes, self._effects = nodes, nodes.folder / "effects"
        self._effects.touch()

    async def start(self):
        command = ["sh", "-c", 'echo ran >> "$0"', str(self._effects)]
        policy = {"runbooks": ["deploy"], "people": 2}
        await self._nodes.start(runbooks={"deploy": {"command": command}}, approvals={"pair": policy})
        (slack := self._nodes.chats[0]).mention(MEMBERS[0], "!run deploy")
        self._asked = await with_button(slack, "Approve")
        return self

    async def press(self, person):
        self._nodes.chats[0].press(person, self._asked, "Approve")

    async def write(self, person, command):
        """In a DM on Telegram, which is another space and reaches another node."""
        self._nodes.chats[1].dm(person, command)

    async def form(self, person, action):
        """On the third node's dashboard. Returns the click, which is not yet made."""
        visitor = await self._nodes.dashboards[2].person(person, room=None)
        return visitor.request("POST", f"/do/{action}", data={"csrf": await visitor.csrf(), "target": "1"})

    async def outcome(self):
        """The request's state, the decisions in the audit log, and how often the command ran."""
        await self._nodes.quiet()
        (request,) = await requests.of_task(self._nodes.db, 1)
        sql = "SELECT action FROM audit WHERE action IN ('approved', 'denied') ORDER BY action"
        return request.state, await self._nodes.db.column(sql), len(self._effects.read_text().split())


@pytest.fixture
async def deploy(nodes):
    return await Deploy(nodes).start()


async def test_one_person_counts_once_from_a_button_a_dm_and_the_dashboard(nodes, deploy):
    await nodes.together(await deploy.form(FIRST, "approve"), deploy.press(FIRST), deploy.write(FIRST, "!approve 1"))
    assert await deploy.outcome() == ("open", ["approved"], 0)


@on_both_stores
async def test_of_three_people_two_count_and_it_runs_once(nodes, deploy):
    await nodes.together(await deploy.form(FIRST, "approve"), deploy.press(SECOND), deploy.write(THIRD, "!approve 1"))
    assert await deploy.outcome() == ("granted", ["approved"] * 2, 1)


async def test_the_last_approval_or_a_denial_wins_but_never_both(nodes, deploy):
    await deploy.press(FIRST)
    await nodes.chats[0].wait_for("1 more approval")
    await nodes.together(await deploy.form(THIRD, "deny"), deploy.write(SECOND, "!approve 1"))
    assert (*await deploy.outcome(), (await nodes.task(1)).state) in (
        ("granted", ["approved", "approved"], 1, "completed"),
        ("denied", ["approved", "denied"], 0, "cancelled"),
    )


async def test_a_cancel_through_the_api_is_not_undone_by_the_last_approval(nodes, deploy):
    await deploy.press(FIRST)
    await nodes.chats[0].wait_for("1 more approval")
    cancel = nodes.dashboards[0].script().request("POST", "/api/tasks/1/cancel")
    cancelled, _ = await nodes.together(cancel, await deploy.form(SECOND, "approve"))
    state, decisions, runs = await deploy.outcome()
    assert (cancelled.status, (await nodes.task(1)).state) in ((200, "cancelled"), (422, "completed"))
    assert (state, decisions, runs) == ("withdrawn", ["approved"], 0) or (state, len(decisions)) == ("granted", 2)
    assert runs <= 1
