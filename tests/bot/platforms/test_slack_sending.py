"""What the Slack adapter sends, fetches and checks."""

import dataclasses
import time

import pytest

from bot.platforms.slack.api import PER_MINUTE
from bot.platforms.slack.manifest import manifest
from router.failures import Misconfigured
from router.messages import Address, Button, Card, File
from router.platforms.protocol import Forbidden, Gone, NotSent, Part, Rejected, Throttled, UnknownOutcome
from tests.bot.platforms.conftest import RecordingInlet, answer, listening
from tests.standins.base import SPECS, until
from tests.standins.slack_api import METHODS
from tests.standins.slack_markup import spec

FILE = File("fix.patch", "text/x-diff", b"+ one line")


@pytest.fixture
def platform():
    return "slack"


@pytest.fixture
async def asked(chat, inlet):
    """A mention by person 2."""
    await until(lambda: inlet.caught_up_to)
    chat.mention(2, "a question")
    return await inlet.wait_for("a question")


def unsure(part):
    return dataclasses.replace(part, unsure_since=time.time())


@pytest.mark.parametrize("audience", ["chat", "direct"])
async def test_a_try_made_while_the_clock_was_fast_is_found(chat, adapter, asked, audience):
    await adapter.send(part := answer(asked, audience=audience, text="the result"))
    await adapter.send(dataclasses.replace(part, unsure_since=time.time() + 8 * 86400))
    assert len(chat.showing("the result")) == 1


@pytest.mark.parametrize("fault", ["drop", "drop-after"])
@pytest.mark.parametrize("audience", ["chat", "direct"])
@pytest.mark.parametrize("content", [{"text": "the result"}, {"card": Card("#7", "good")}, {"file": FILE}])
async def test_unknown_outcome_is_settled_exactly_once(chat, adapter, asked, new_adapter, fault, audience, content):
    chat.page_size = 1
    await adapter.send(answer(asked, audience=audience, **content))  # The same content, under another key.
    part = answer(asked, audience=audience, **content)
    chat.faults.start(fault, count=1)
    with pytest.raises(UnknownOutcome):
        await adapter.send(part)
    receipt = await new_adapter().send(unsure(part))
    _, shown = chat.shown
    assert (receipt.chat, receipt.thread, receipt.message_id) == (
        shown.chat,
        shown.thread,
        "" if part.file else shown.id,
    )


@pytest.mark.parametrize(("fault", "outcome"), [("500", UnknownOutcome), ("drop", UnknownOutcome), ("429", Throttled)])
async def test_failed_lookup_sends_nothing(chat, adapter, asked, fault, outcome):
    chat.read_faults.start(fault)
    with pytest.raises(outcome):
        await adapter.send(unsure(answer(asked, "hello")))
    assert not chat.shown


@pytest.mark.parametrize("error", ["team_added_to_org", "invalid_cursor"])
async def test_refused_lookup_leaves_the_outcome_unknown(chat, adapter, asked, error):
    chat.errors["conversations.replies"] = error
    with pytest.raises(UnknownOutcome, match=error):
        await adapter.send(unsure(answer(asked, "hello")))


async def test_answer_to_a_deleted_message_lands_at_the_top_level_once(chat, adapter, asked):
    del chat.history[asked.address.chat][asked.id]
    receipt = await adapter.send(part := answer(asked, "hello"))
    assert (receipt.thread, receipt.opens) == ("", chat.shown[0].id)
    assert await adapter.send(unsure(part)) == receipt and len(chat.shown) == 1


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        ("restricted_action_thread_locked", Gone),
        ("is_archived", Forbidden),
        ("invalid_blocks", Rejected),
        ("fatal_error", UnknownOutcome),
        ("rate_limited", Throttled),
        ("token_revoked", Misconfigured),
    ],
)
async def test_errors_in_a_200_are_told_apart(chat, adapter, asked, error, outcome):
    chat.errors["chat.postMessage"] = error
    with pytest.raises(outcome):
        await adapter.send(answer(asked, "hello"))


async def test_failure_before_a_file_is_shared_means_not_sent(chat, adapter, asked):
    chat.read_faults.start("drop-after")
    with pytest.raises(NotSent):
        await adapter.send(answer(asked, file=FILE))


async def test_file_for_the_asker_alone_goes_to_their_dm(chat, adapter, asked):
    await adapter.send(answer(asked, file=FILE, audience="asker", notify=True))
    assert [(s.chat, s.files, s.pings) for s in chat.shown] == [
        (chat.dm_chat(2), {FILE.name: FILE.data}, {chat.user(2)})
    ]


async def test_ephemeral_answer_goes_in_a_thread_only_if_it_would_show_there(chat, adapter, inlet, asked):
    await adapter.send(answer(asked, "one", audience="asker"))
    root = chat.chatter(3, "a root")
    chat.reply(2, "inside", root, mention=True)
    receipt = await adapter.send(unsure(answer(await inlet.wait_for("inside"), "two", audience="asker")))
    assert [(s.thread, s.only_for) for s in chat.shown] == [("", chat.user(2)), (root.id, chat.user(2))]
    assert receipt.message_id == "" and chat.shown[1].text == "(possible repeat) two"


async def test_asker_in_a_dm_gets_an_ordinary_message(chat, adapter, inlet):
    chat.command(1, "/help", room=None)
    receipt = await adapter.send(answer(await inlet.wait_for("/help"), "Commands", audience="asker"))
    assert [(shown.id, shown.only_for) for shown in chat.shown] == [(receipt.message_id, "")]


@pytest.mark.parametrize("where", ["C000009", "D0OTHERS"])
async def test_command_from_a_chat_without_the_bot_is_answered_only_to_the_asker(chat, adapter, inlet, where):
    chat.absent.add(where)
    chat.command(2, "/tasks", chat=where)
    message = await inlet.wait_for("/tasks")
    with pytest.raises(Forbidden):
        await adapter.send(answer(message, "for all"))
    await adapter.send(answer(message, "for you", audience="asker"))
    assert [(shown.chat, shown.text, shown.only_for) for shown in chat.shown] == [(where, "for you", chat.user(2))]


async def test_used_up_response_url_is_not_the_end(chat, adapter, inlet):
    chat.command(2, "/tasks")
    message = await inlet.wait_for("/tasks")
    for page in range(6):
        await adapter.send(answer(message, f"page {page}", audience="asker"))
    assert [shown.only_for for shown in chat.shown] == [chat.user(2)] * 6
    assert chat.calls["chat.postEphemeral"] == 1


async def test_edit_fits_any_part_and_keeps_the_key(chat, adapter, asked):
    receipt = await adapter.send(part := answer(asked, "short", buttons=(Button("long " * 30, "/retry 1"),)))
    wide = adapter.split("漢" * 9000)[0]
    await adapter.edit(receipt, answer(asked, wide))
    assert (chat.shown[0].text, chat.shown[0].buttons) == (wide, {})
    await adapter.edit(receipt, answer(asked, "short again"))
    assert await adapter.send(unsure(part)) == receipt
    assert [shown.text for shown in chat.shown] == ["short again"]


async def test_described_limits_are_the_enforced_ones(chat, adapter):
    chat.enforce_limits = True
    address = Address("slack", "", chat.room(0))
    [limit] = adapter.limits("send", address)
    assert (limit.count, limit.seconds) == (3, 3) and limit not in adapter.limits("send", Address("slack", "", "C1"))
    with pytest.raises(Throttled):
        for n in range(1000):
            await adapter.send(Part(f"k{n}", address, "hello"))
    assert len(chat.shown) >= limit.count
    assert PER_MINUTE.items() == {(method, rate) for method, (_, rate) in METHODS.items() if rate}


@pytest.mark.skipif(not SPECS, reason="CREWLINE_SPECS is not set")
def test_methods_and_their_rates_are_slacks():
    tiers, rates = spec("rate-tiers"), {"Tier2": 20, "Tier3": 50, "Tier4": 100}
    assert {method: rates.get(tiers[method]) for method in METHODS} == {m: rate for m, (_, rate) in METHODS.items()}


async def test_acknowledging_twice_or_a_command_is_harmless(chat, adapter, asked):
    for message in (asked, asked, dataclasses.replace(asked, source="command", id="1.7.beef")):
        await adapter.acknowledge(message)
    assert chat.acknowledged == [chat.room(0)]


async def test_recent_gives_the_threads_last_messages(chat, adapter):
    chat.page_size = 2
    root = chat.chatter(1, "a < b")
    replies = [chat.reply(n, f"reply {n}", root) for n in range(2, 8)]
    address = Address("slack", "", root.chat, root.id)
    earlier = [(each.sender.name, each.text) for each in await adapter.recent(address, replies[4].id, 3)]
    assert earlier == [("Person 1", "a < b"), *((f"Person {n}", f"reply {n}") for n in (3, 4, 5))]
    assert len(await adapter.recent(address, "1.7.beef", 50)) == 7


@pytest.mark.parametrize("trouble", ["elsewhere", "login page", "deleted"])
async def test_download_takes_only_the_file_itself_from_slack(chat, adapter, inlet, trouble):
    chat.dm(1, "see", files={"a.log": b"red"})
    [attachment] = (await inlet.wait_for("see")).attachments
    async with type(chat)() as elsewhere:
        if trouble == "elsewhere":
            chat.files[attachment.ref]["url_private"] = f"{elsewhere.url}/files/{attachment.ref}"
        elif trouble == "deleted":
            del chat.files[attachment.ref]
        else:
            chat.errors["download"] = "login"
        with pytest.raises(Rejected):
            await adapter.download(attachment, 1000)
    assert not elsewhere.calls


@pytest.mark.parametrize("user_groups", [False, True])
async def test_manifest_has_exactly_the_scopes_that_are_used(chat, new_adapter, user_groups):
    chat.scopes = set(manifest(user_groups)["oauth_config"]["scopes"]["bot"])
    chat.kinds, chat.user_groups = {chat.room(1): "group", chat.room(2): "mpim"}, {"S1": []}
    adapter = new_adapter(allow_groups=["S1"] * user_groups)
    async with listening(adapter, chat, inlet := RecordingInlet()):
        chat.command(1, "/help")
        chat.dm(1, "with a file", files={"a.log": b"red"})
        for room in range(3):
            chat.mention(1, f"in room {room}", room=room)
        for text in ("with a file", "in room 0", "in room 1", "in room 2"):
            message = await inlet.wait_for(text)
            await adapter.acknowledge(message)
            await adapter.edit(await adapter.send(unsure(answer(message, "one"))), answer(message, "two"))
        await adapter.send(answer(message, "three", audience="asker"))
        await adapter.delete(await adapter.send(answer(message, file=FILE, audience="direct")))
        await adapter.delete(await adapter.send(answer(message, "four")))
        await adapter.download(inlet.having("with a file")[0].attachments[0], 100)
        assert [each async for each in adapter.left_chat(chat.room(1), [chat.user(1)])] == []
        await until(lambda: inlet.caught_up_to)
    assert chat.scopes_used == chat.scopes
    assert METHODS.keys() - chat.calls.keys() == (set() if user_groups else {"usergroups.users.list"})


async def test_doctor_passes_a_good_app_without_connecting(chat, new_adapter):
    chat.user_groups = {"S1": [chat.user(1)]}
    findings = await new_adapter(allow_groups=["S1"]).diagnose()
    assert [finding.state for finding in findings] == ["ok"] * 4 and chat.connections == 0


async def test_doctor_gives_the_fix_for_each_failure(chat, new_adapter):
    async def fixes(**changes):
        return {f.subject: f.fix for f in await new_adapter(**changes).diagnose() if f.state == "failed"}

    tokens = chat.settings()
    swapped = await fixes(bot_token=tokens["app_token"], app_token=tokens["bot_token"])
    assert "xoxb-" in swapped["slack.bot_token"] and "xapp-" in swapped["slack.app_token"]
    assert "id" in (await fixes(allow_groups=["@oncall"]))["slack.allow_groups"]
    chat.scopes.remove("files:write")
    assert "files:write" in (await fixes())["slack scopes"]
    chat.read_faults.start("500")
    assert "slack.api_url" in (await fixes())["slack.bot_token"]
