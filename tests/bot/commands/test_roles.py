"""Every role against every command, button and tool.

The expectations are written out here, and compared with the product's own tables, so that nothing new can be added
without saying who may use it.
"""

import re
from dataclasses import replace

import pytest

from agents.tools import catalog
from agents.tools.catalog import BUILT_IN
from bot.commands.table import COMMANDS
from router.access import Role
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN, ROOT, STRANGER, VIEWER
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import ADMINS_ONLY, Held, person_id, says, settled

PEOPLE = {Role.stranger: STRANGER, Role.viewer: VIEWER, Role.member: BEN, Role.admin: ADMIN}
for_every_role = pytest.mark.parametrize("role", Role, ids=lambda role: role.name)

COMMAND_LINES = {
    Role.viewer: (
        *("tasks", "show 1", "schedules", "inbox", "team", "notes", "cost", "status", "whoami", "web", "confirm 9"),
        *("help", "search x", "skills"),
    ),
    Role.member: (
        *("task x", "run health", "schedule every day 9am x", "answer 1 x", "approve 1", "deny 1", "new"),
        *("notes add x", "notes confirm 1", "notes delete 1", "hosts"),
    ),
    Role.admin: (
        *("cancel 1", "retry 1", "schedules pause 1", "schedules resume 1", "schedules run 1", "schedules delete 1"),
        *(
            "team stop ada",
            "team start ada",
            "run wipe",
            "lift 5",
            "pause",
            "resume",
            "reload",
            "outbox",
            "outbox resend 1",
        ),
        *("audit", "people", "people set slack:U9 admin", "people remove slack:U9", "pair ABCD2345"),
        *("hosts allow example.com", "hosts withdraw example.com"),
    ),
}
"""Task 1 and schedule 1 are someone else's."""
REFUSAL = re.compile(r"Only (a member|an admin) can|or an admin can|is for an admin")
TABLES = ("tasks", "schedules", "notes", "people", "spend", "audit", "requests", "conversations", "logins")


async def everything(db):
    rows = {table: [tuple(row) for row in await db.all(f"SELECT * FROM {table}")] for table in TABLES}
    return rows, await db.column("SELECT name FROM teammates WHERE stopped = 1")


def test_every_command_is_listed():
    assert {line.split()[0] for lines in COMMAND_LINES.values() for line in lines} == set(COMMANDS)


@on_both_stores
@for_every_role
async def test_commands(crew, chat, role):
    await crew.start(node={"worker": False}, teammates={"ada": {}}, **ADMINS_ONLY)
    await says(crew, ANN, "/task hers", "#1 hers")
    await says(crew, ANN, "/schedule every day 9am hers", "Schedule 1")
    for least, lines in COMMAND_LINES.items():
        for line in lines:
            before, seen = await everything(crew.db), len(chat.shown)
            if role is Role.stranger:
                chat.command(STRANGER, f"/{line}")
                await says(crew, ANN, "/help whoami", "Show your id")
                assert not [shown for shown in chat.shown[seen:] if "hers" in shown.text]
            else:
                chat.command(PEOPLE[role], f"/{line}")
                await until(lambda seen=seen: chat.shown[seen:])
                await until(lambda: all_sent(crew.db))
                assert bool(REFUSAL.search(chat.shown[seen].text)) == (role < least), (line, chat.shown[seen].text)
            assert role >= least or await everything(crew.db) == before, line


async def all_sent(db):
    return not await db.all("SELECT 1 FROM outbox WHERE state = 'pending'")


BUTTONS = {
    "agents/board/requests.py": 1,  # A choice, Approve and Deny
    "agents/board/cards.py": 2,  # Cancel and Retry
    "bot/commands/call.py": 1,  # Next and Previous
    "bot/inbound/chat_commands.py": 1,  # Run it now
    "bot/setup/live_chat.py": 1,  # The live check's own
}


def test_every_button_is_listed():
    sources = [path for package in ("agents", "bot") for path in (ROOT / package).rglob("*.py")]
    made = {str(path.relative_to(ROOT)): len(re.findall(r"\bButton\(", path.read_text())) for path in sources}
    assert {path: count for path, count in made.items() if count} == BUTTONS


@on_every_platform
@for_every_role
async def test_buttons(crew, chat, model, role):
    model.on("ask", Call("ask_person", question="Which?", choices=["blue"]), "Answered.")
    model.on("note", Call("save_note", text="x"), "Decided.")
    await crew.start(approvals={"notes": {"tools": ["save_note"]}})

    async def press(shown, label):
        await crew.quiet()
        chat.press(PEOPLE[role], shown, label)
        await settled(crew)

    async def request(number):
        return await crew.db.value("SELECT state FROM requests WHERE task_id = :id", id=number)

    worked = {}
    await press(await says(crew, ANN, "/task ask", "Which?"), "blue")
    worked["blue"] = await request(1) == "granted"
    await press(await says(crew, ANN, "/task note", "approve 2 or"), "Approve")
    worked["Approve"] = await request(2) == "granted"
    await press(await says(crew, ANN, "/task note", "approve 3 or"), "Deny")
    worked["Deny"] = await request(3) == "denied"
    await says(crew, ANN, "/task ask again", "#4 has a question")
    await press(await says(crew, ANN, "/task after:4 later", "#5 later"), "Cancel")
    worked["Cancel"] = (await crew.task(5)).finished
    await crew.operator("/cancel 5")
    await press(await chat.wait_for("later: cancelled"), "Retry")
    worked["Retry"] = not (await crew.task(5)).finished
    await press(await says(crew, ANN, "/tasks page:2", "no such page"), "Previous")
    worked["Previous"] = bool(chat.showing("] #4 ask again"))
    least = {"Previous": Role.viewer, "blue": Role.member} | dict.fromkeys(
        ("Approve", "Deny", "Cancel", "Retry"), Role.admin
    )
    assert worked == {label: role >= needed for label, needed in least.items()}


@for_every_role
async def test_run_it_now_is_only_for_whoever_sent_the_command(crew, chat, role):
    await crew.start()
    crew.clock.advance(hours=2)
    chat.mention(ANN, "!notes add late")
    late = await chat.wait_for("I only see it now")
    chat.press(PEOPLE[role], late, "Run it now")
    await chat.wait_for("no such command" if role else "You do not have access")
    chat.press(ANN, late, "Run it now")
    await chat.wait_for("Saved as note 1")


VERDICT = {"request_id": "1", "approve": True}
TOOLS = {
    Role.viewer: {
        "bash": {"command": "true"},
        "read_file": {"path": "a"},
        "attach_file": {"path": "a"},
        "list_tasks": {},
        "show_task": {"number": 1},
        "list_teammates": {},
        "read_inbox": {},
        "idle": {},
        "give_back": {"reason": "x"},
        "ask_person": {"question": "x"},
        "plan_approval": {"plan": "x"},
        "fetch_url": {"url": "https://example.com"},
        "call_api": {"connection": "x", "method": "GET", "path": "/"},
        "post_update": {"text": "x"},
        "list_schedules": {},
        "read_attachment": {"file": 1},
        "search": {"words": "x"},
        "load_skill": {"name": "x"},
        "search_code": {"repo": "api", "pattern": "x"},
        "read_code": {"repo": "api", "path": "x"},
        "checkout": {"repo": "api"},
        "list_pull_requests": {"repo": "api"},
        "read_pull_request": {"repo": "api", "number": 1},
        "shutdown_response": VERDICT,
    },
    Role.member: {
        "write_file": {"path": "a", "content": "x"},
        "edit_file": {"path": "a", "old_text": "x", "new_text": "y"},
        "push_branch": {},
        "post_task": {"text": "x"},
        "post_plan": {"title": "x", "tasks": [{"key": "a", "text": "x"}]},
        "claim_task": {"number": 1},
        "cancel_task": {"number": 999},
        "schedule_task": {"when": "in 2 hours", "text": "x"},
        "save_note": {"text": "x"},
        "send_file": {"name": "a.txt", "content": "x", "message": "x"},
        "save_skill": {"name": "x", "description": "x", "body": "x"},
        "change_schedule": {"number": 99},
        "remind": {"when": "in 2 hours", "text": "x"},
        "notify_people": {"people": ["me"], "text": "x"},
        "read_chat": {},
        "request_host": {"hosts": ["example.com"], "reason": "x"},
        "open_pull_request": {"title": "x", "body": "x"},
        "review_pull_request": {"repo": "api", "number": 1, "body": "x"},
        "send_message": {"to": "nobody", "content": "x"},
        "broadcast": {"content": "x"},
        "spawn_teammate": {"name": "zed", "role": "x"},
        "shutdown_request": {"teammate": "nobody"},
    },
    Role.admin: {"runbook_wipe": {}},
}


def test_every_tool_is_listed():
    assert {name for tools in TOOLS.values() for name in tools} == {*(tool.name for tool in BUILT_IN), "runbook_wipe"}
    assert {tool.name for tool in BUILT_IN if tool.who != "lead"} == set(catalog.names.TEAMMATE_TOOLS)


@for_every_role
@pytest.mark.parametrize("agent", ["lead", "teammate"])
async def test_tools_go_by_the_role_at_the_moment_that_they_run(
    crew, chat, model, monkeypatch, bubblewrap, agent, role
):
    monkeypatch.setattr(catalog, "BUILT_IN", [replace(tool, offered=lambda _: True) for tool in BUILT_IN])
    await crew.start(runbooks=ADMINS_ONLY["runbooks"], team=ADMINS_ONLY["team"] | {"max_active": 60})
    await crew.operator(f"/people set {person_id(chat, BEN)} admin")
    owned = {tool.name for tool in BUILT_IN if tool.who in ("both", "lead" if agent == "lead" else "teammates")}
    owned |= {"runbook_wipe"} if agent == "teammate" else set()
    least, steps = {}, []
    for needed, tools in TOOLS.items():
        for name in tools.keys() & owned:
            least[name] = needed
            steps.append(
                held := Held(Call(name, **VERDICT if (agent, name) == ("lead", "plan_approval") else tools[name]))
            )
            model.on(f"try {name}.", lambda request, held=held: "Tried." if held.waiting else held, agent=agent)
            chat.mention(BEN, f"{'!task ' * (agent == 'teammate')}try {name}.")
    await until(lambda: all(step.waiting for step in steps))
    await crew.operator(
        f"/people set {person_id(chat, BEN)} {role.name}" if role else f"/people remove {chat.name}:{chat.user(BEN)}"
    )
    for step in steps:
        step.release()
    await until(lambda: decided(crew.db, len(steps)))
    results = "".join(await crew.db.column("SELECT content FROM steps WHERE kind = 'result'"))
    assert len(least) == len(owned)
    assert "Bad arguments" not in results
    assert "no tool named" not in results
    assert set(re.findall(r"(\w+) needs the rights of", results)) == {name for name in least if role < least[name]}


async def decided(db, calls):
    sql = """
        SELECT transcript FROM steps WHERE kind = 'result'
        UNION SELECT 'task:' || CAST(task_id AS TEXT) FROM requests
    """
    return len(await db.all(sql)) >= calls


@pytest.mark.parametrize("command", ["whoami", "cost"])
async def test_a_command_that_breaks_says_so_and_holds_up_no_other(crew, monkeypatch, command):
    async def broken(call):
        if command == "cost":
            call.leave_the_transaction()
        raise ZeroDivisionError

    monkeypatch.setitem(COMMANDS, command, replace(COMMANDS[command], handler=broken))
    await crew.start()
    await says(crew, ANN, f"/{command}", f"/crew {command} broke")
    await says(crew, ANN, "/tasks mine", "No task matches")
