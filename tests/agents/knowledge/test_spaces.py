"""Nothing that one space knows shows in another: no entry, excerpt, count, rank or skill."""

import asyncio

from hypothesis import example, given, settings
from hypothesis import strategies as st

from agents.board import skills as visible_skills
from agents.board import views
from agents.config.settings import CrewSettings
from agents.knowledge import ranking, skills
from agents.services import Services
from agents.tools import notes as told
from agents.tools.skills import Load, load_skill
from agents.tools.tool import Caller
from router.access import Role
from router.failures import Refused
from tests.agents.board.bench import NO_ONE
from tests.agents.knowledge.history import History, asker, origin
from tests.support.marks import on_both_stores

WORDS = ("deploy", "salary", "inc-12", "超时")
PEOPLE, SPACES = st.sampled_from(["ann", "ben"]), st.sampled_from(["C1", "C2", "dm"])
TEXTS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)
KINDS = st.sampled_from(["task", "pending", "scheduled", "answer", "note", "skill"])
EVENTS = st.lists(st.tuples(KINDS, PEOPLE, SPACES, TEXTS), min_size=4, max_size=12)
ASKERS = st.builds(asker, PEOPLE, SPACES, st.sampled_from([Role.viewer, Role.member, Role.admin]))
EMPTIED = ("search_entries", "tasks", "notes", "skills", "queues", "links", "outbox")


def may_see(who, kind, by, space):
    """The table in docs/people.md, written again here so that the test does not share the product's rule."""
    here = origin(by, space).space == who.origin.space
    own = by == who.origin.person and kind not in ("note", "skill")
    return here or (who.origin.private and (own or who.role is Role.admin))


async def live_through(history, events):
    async with history.db.transaction() as tx:
        for table in EMPTIED:
            await tx.run(f"DELETE FROM {table}")
    for serial, (kind, by, space, words) in events:
        text = f"{words} event{serial}"
        if kind == "skill":
            async with history.db.transaction() as tx:
                columns = dict.fromkeys(("description", "body", "author", "approver"), text)
                await skills.save(tx, origin(by, space).space, words.split()[0], **columns)
        elif kind == "answer":
            await history.answer(text, text, by, space)
        elif kind == "note":
            await history.note(text, by, space)
        else:
            await history.task(text, None if kind == "pending" else text, by, space, 1 if kind == "scheduled" else None)


async def all_that_shows(history, services, who, query):
    """Without the numbers of tasks and notes, which all spaces draw from one sequence."""
    db, caller = history.db, Caller(services, "lead", who.origin, [], "", who.role)
    shown = [[(hit.kind, hit.title, hit.excerpt, hit.space) for hit in await history.find(query, who, limit=3)]]
    shown.append(
        [await db.value("SELECT text FROM tasks WHERE id = :n", n=n) for n in await history.listed(query, who)]
    )
    shown.append([line.lstrip("0123456789") for line in (await told.facts(caller, db)).splitlines()])
    shown.append([(skill.name, skill.version, skill.body) for skill in await visible_skills.taught(db, who)])
    for name in ("deploy", "salry"):
        try:
            shown.append([skill.body for skill in await visible_skills.versions(db, who, name)])
        except Refused as refusal:
            shown.append(str(refusal))
        try:
            shown.append((await load_skill.act(caller, Load(name=name))).blocks)
        except Refused as refusal:
            shown.append(str(refusal))
    return shown


@on_both_stores
async def test_what_someone_is_shown_does_not_depend_on_what_they_may_not_see(db, monkeypatch):
    monkeypatch.setattr(ranking, "NEWEST", 2)  # So that other spaces' entries could push out one's own.
    monkeypatch.setattr(views, "LATEST_READ", 1)
    history, services, loop = History(db), Services(db, NO_ONE, CrewSettings(), []), asyncio.get_running_loop()

    async def shown_after(events, who, query):
        await live_through(history, events)
        before = await all_that_shows(history, services, who, query)
        await history.indexed()
        return before, await all_that_shows(history, services, who, query)

    async def check(events, who, query):
        visible = [(n, event) for n, event in enumerate(events) if may_see(who, *event[:3])]
        shown = await shown_after(list(enumerate(events)), who, query)
        assert shown == await shown_after(visible, who, query)
        for serial, (kind, *_) in visible:
            assert kind == "skill" or await history.find(f"event{serial}", who)

    @settings(max_examples=25)
    @given(EVENTS, ASKERS, TEXTS)
    @example([("task", "ann", "C1", "deploy")] + [("task", "ben", "C2", "deploy")] * 3, asker(), "deploy")
    def holds(events, who, query):
        asyncio.run_coroutine_threadsafe(check(events, who, query), loop).result()

    await asyncio.to_thread(holds)
