"""What is particular to WhatsApp."""

import io
import json
import re
import socket

import aiohttp
import pytest

from bot.config.platforms import WhatsAppSettings
from bot.platforms.whatsapp.people import People
from bot.platforms.whatsapp.webhook import MAX_BODY
from router.failures import Misconfigured, StoreError
from router.messages import Address, Button, File
from router.platforms.protocol import Edits, Forbidden, Held, NotSent, Part, Rejected, Throttled
from tests.bot.platforms.conftest import RecordingInlet, answer, listening
from tests.standins.base import SPECS, until
from tests.standins.whatsapp import NUMBER_ID, VERIFY_TOKEN, signed

DAY = 24 * 3600


@pytest.fixture
def platform():
    return "whatsapp"


@pytest.fixture
async def adapter(new_adapter):
    return new_adapter(template="answer_ready")


async def call(chat, body, headers=None):
    async with aiohttp.request("POST", chat.webhook, data=body, headers=headers) as response:
        return response.status


async def drained(chat, inlet):
    await until(lambda: chat.unacknowledged() == 0)
    return inlet.messages


def body_of(chat, text):
    chat.dm(1, text)
    return json.dumps({"entry": [chat.pending.pop()]}).encode()


# The webhook


@pytest.mark.parametrize(("token", "status"), [(VERIFY_TOKEN, 200), ("wrong", 403), ("é", 403), ("", 403)])
async def test_challenge_is_echoed_only_for_the_verify_token(chat, inlet, token, status):
    query = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "<b>42"}
    async with aiohttp.request("GET", chat.webhook, params=query) as response:
        assert (response.status, await response.text() == "<b>42") == (status, status == 200)
        assert response.content_type == "text/plain"


async def test_bad_signature_gets_401_and_creates_nothing(chat, inlet):
    body = body_of(chat, "/approve 1")
    for headers in ({}, signed(body, "another secret"), signed(body + b" "), {"X-Hub-Signature-256": "é"}):
        assert await call(chat, body, headers) == 401
    assert inlet.offered == inlet.set_asides == []
    assert await call(chat, body, signed(body)) == 200


async def test_an_empty_secret_with_which_anyone_could_sign_is_refused(chat, new_adapter):
    with pytest.raises(ValueError, match="it is empty"):
        new_adapter(app_secret="")


async def test_oversized_body_gets_413_with_or_without_a_length(chat, inlet):
    body = body_of(chat, "hello").ljust(MAX_BODY + 1)

    async def chunked():
        yield body

    assert [await call(chat, data, signed(body)) for data in (io.BytesIO(body), chunked())] == [413, 413]
    assert inlet.offered == inlet.set_asides == []
    assert await call(chat, io.BytesIO(body[:-1]), signed(body[:-1])) == 200


@pytest.mark.parametrize("body", [b"not json \xff", b"[]", b'{"entry": [5]}', b'{"entry": [{"changes": [{}]}]}'])
async def test_signed_nonsense_is_set_aside(chat, inlet, body):
    assert await call(chat, body, signed(body)) == 200
    assert len(inlet.set_asides) == 1


async def test_every_entry_change_and_message_of_a_batch_is_stored(chat, inlet):
    for n in range(6):
        chat.dm(n % 2, str(n))
    first, second, third, *rest = chat.pending
    first["changes"][0]["value"]["messages"] += second["changes"][0]["value"]["messages"]
    first["changes"] += third["changes"]
    chat.pending[:] = [first, *rest]
    stored = [(message.text, message.sender.id) for message in await drained(chat, inlet)]
    assert stored == [(str(n), chat.user(n % 2)) for n in range(6)]


async def test_failed_write_is_not_answered_with_200(chat, inlet, monkeypatch):
    async def fail(message):
        raise StoreError("disk full")

    monkeypatch.setattr(inlet, "accept", fail)
    body = body_of(chat, "keep this")
    assert await call(chat, body, signed(body)) == 500
    assert inlet.set_asides == []


async def test_messages_to_the_apps_other_numbers_are_ignored(chat, inlet):
    body = body_of(chat, "hello").replace(NUMBER_ID.encode(), b"999")
    assert await call(chat, body, signed(body)) == 200
    assert inlet.offered == []


async def test_port_in_use_names_the_setting(new_adapter):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match=r"\[whatsapp\] host and port"):
        await new_adapter(port=taken.getsockname()[1]).listen(RecordingInlet())


@pytest.mark.parametrize("code", [3, 200, 294])
async def test_missing_permission_names_the_token_and_loses_no_reply(chat, adapter, dm, code):
    chat.permission_error = code
    with pytest.raises(Misconfigured, match=r"whatsapp\.token"):
        await adapter.send(answer(dm, "hello"))


async def test_unknown_number_names_the_setting(new_adapter):
    with pytest.raises(Misconfigured, match=r"whatsapp\.phone_number_id"):
        await new_adapter(phone_number_id="15550009999").listen(RecordingInlet())


# People


@pytest.mark.parametrize(
    "typed",
    ["+1 (555) 010-0001", "001 555.010.0001", "\u202a+1 555\u2011010\u20110001\u202c", 15550100001, "US.9000000001"],
)
async def test_person_has_the_id_that_the_config_gives_and_can_be_answered(chat, new_adapter, typed):
    async with listening(adapter := new_adapter(allow=[typed]), chat, inlet := RecordingInlet()):
        chat.dm(1, "hello")
        chat.dm(2, "a stranger")
        known, stranger = await drained(chat, inlet)
        listed = typed if typed == "US.9000000001" else "15550100001"
        assert (known.sender.id, known.address.chat, stranger.sender.id) == (listed, listed, chat.user(2))
        await adapter.send(answer(known, "hi"))
        assert chat.shown[0].chat == chat.dm_chat(1)


async def test_person_keeps_their_id_when_their_number_is_hidden_or_shown(chat, new_adapter):
    inlet = RecordingInlet()
    for hidden in (2, 1):
        chat.hidden_numbers = {hidden}
        async with listening(adapter := new_adapter(), chat, inlet):
            chat.dm(1, "one")
            chat.dm(2, "two")
            await drained(chat, inlet)
    assert [message.sender.id for message in inlet.messages] == [chat.user(1), chat.user_id(2)] * 2
    await adapter.send(answer(inlet.messages[1], "hi"))
    assert chat.shown[0].chat == chat.dm_chat(2)


async def test_quote_is_kept_and_a_forwarded_command_is_only_text(chat, adapter, inlet, dm):
    receipt = await adapter.send(answer(dm, "the answer"))
    chat.reply(1, "why?", chat.shown[0])
    chat.dm(1, "/approve 3", context={"forwarded": True})
    _, reply, forwarded = await drained(chat, inlet)
    assert (chat.shown[0].reply_to, reply.reply_to) == (dm.id, receipt.message_id)
    assert (forwarded.text, forwarded.quoted) == ("", "Forwarded:\n/approve 3")


@pytest.mark.parametrize(
    ("listed", "wa_id"),
    [
        ("+52 55 5555 0100", "5215555550100"),
        ("+54 11 5555 0100", "5491155550100"),
        ("+55 31 98555 0100", "553185550100"),
    ],
)
async def test_person_is_known_by_the_number_as_dialled(chat, listed, wa_id):
    people = People(WhatsAppSettings(**chat.settings(), allow=[listed]))
    assert await people.identify(RecordingInlet(), wa_id, "") == re.sub(r"\D", "", listed)
    assert await people.identify(RecordingInlet(), other := wa_id[:-1] + "1", "") == other


# Sending


async def test_adapter_does_not_claim_to_edit(adapter):
    assert not isinstance(adapter, Edits)


@pytest.mark.parametrize("labels", [list("ABCD"), ["Yes", "Yes, and restart the database too"], ["Same", "Same"]])
async def test_buttons_that_do_not_fit_become_a_list(chat, adapter, inlet, dm, labels):
    buttons = tuple(Button(label, f"/answer {n}") for n, label in enumerate(labels))
    await adapter.send(answer(dm, "Which?", buttons=buttons))
    assert list(chat.shown[0].buttons) == list(dict.fromkeys(labels))
    chat.press(1, chat.shown[0], labels[-1])
    assert (await inlet.wait_for("/answer")).text == buttons[-1].command


async def test_long_text_is_not_repeated_when_only_its_buttons_fail(chat, adapter, dm):
    part = answer(dm, "x" * 2000, buttons=(Button("Approve", "/approve 1"),))
    chat.on_shown = lambda shown: shown.buttons or chat.faults.start("429", count=1)
    with pytest.raises(Throttled):
        await adapter.send(part)
    receipt = await adapter.send(part)
    assert [(shown.text, list(shown.buttons)) for shown in chat.shown] == [(part.text, []), ("Choose:", ["Approve"])]
    assert receipt.message_id == chat.shown[1].id


@pytest.mark.parametrize(
    ("name", "media_type"), [("cost.png", "image/png"), ("cost.csv", "text/csv"), ("cost.json", "application/json")]
)
async def test_images_and_any_text_file_are_sent(chat, adapter, dm, name, media_type):
    await adapter.send(answer(dm, file=File(name, media_type, b"data")))
    assert chat.shown[0].files == {name: b"data"}


async def test_file_of_a_type_that_whatsapp_refuses_is_rejected(adapter, dm):
    with pytest.raises(Rejected, match="supported types"):
        await adapter.send(answer(dm, file=File("all.zip", "application/zip", b"data")))


async def test_too_many_messages_to_one_person_hold_up_no_one_else(chat, adapter, dm):
    chat.enforce_limits = True
    for _ in range(min(limit.count for limit in adapter.limits("send", dm.address))):
        await adapter.send(answer(dm, "hello"))
    with pytest.raises(Throttled) as caught:
        await adapter.send(answer(dm, "hello"))
    assert not caught.value.everywhere


@pytest.mark.parametrize(
    ("code", "outcome"), [(131026, Forbidden), (131000, NotSent), (130429, Throttled), (9, Rejected)]
)
async def test_failed_status_is_reported_by_the_parts_key(chat, adapter, inlet, dm, code, outcome):
    part = answer(dm, "hello")
    chat.report_failure(dm.address.chat, (await adapter.send(part)).message_id, code)
    await drained(chat, inlet)
    assert [(key, type(error)) for key, error in inlet.failures] == [(part.key, outcome)]


# The 24-hour window


async def test_closed_window_holds_and_invites_once_until_the_person_writes(chat, adapter, inlet, dm):
    for times in (1, 2):
        chat.last_wrote[dm.address.chat] -= DAY + 1
        for _ in range(2):
            with pytest.raises(Held):
                await adapter.send(answer(dm, "late"))
        assert chat.templates == [(chat.dm_chat(1), "answer_ready")] * times
        chat.dm(1, "show me")
        await drained(chat, inlet)
        await adapter.send(answer(dm, "late"))
        assert len(chat.shown) == times


async def test_closed_window_reported_late_invites_once_across_a_restart(chat, new_adapter):
    chat.fail_late, inlet = True, RecordingInlet()
    for key in ("first", "second"):
        async with listening(adapter := new_adapter(template="answer_ready"), chat, inlet):
            await adapter.send(Part(key, Address("whatsapp", "", "15550100001"), "late"))
            await drained(chat, inlet)
    assert [(key, type(error)) for key, error in inlet.failures] == [("first", Held), ("second", Held)]
    assert (chat.templates, chat.shown) == ([(chat.dm_chat(1), "answer_ready")], [])


async def test_without_a_template_the_answer_is_only_held(chat, new_adapter):
    with pytest.raises(Held):
        await new_adapter().send(Part("key", Address("whatsapp", "", chat.dm_chat(1)), "late"))
    assert chat.calls["messages"] == 1


async def test_closed_window_reported_after_it_reopened_holds_nothing(chat, adapter, inlet, dm):
    receipt = await adapter.send(answer(dm, "late"))
    chat.report_failure(dm.address.chat, receipt.message_id, 131047, at=dm.time - 600)
    await drained(chat, inlet)
    assert ([type(error) for _, error in inlet.failures], chat.templates) == ([NotSent], [])


async def test_doctor_names_each_problem(adapter, new_adapter):
    assert [finding.state for finding in await adapter.diagnose()] == ["ok"]
    assert [finding.state for finding in await new_adapter(token="wrong").diagnose()] == ["failed"]
    problems = [finding.subject for finding in await new_adapter(allow="07700 900123").diagnose() if finding.fix]
    assert problems == ["WhatsApp template", "WhatsApp people"]


# Recorded samples

# The text of each that is read, with the media type of any file.
READ = {
    "text": "Body Text",
    "image": "[image/jpeg]",
    "media_with_url": "[image/jpeg]",
    "video": "Forwarded: caption[video/mp4]",
    "document": "Forwarded: caption[application/pdf]",
    "audio": "Forwarded: [audio/ogg]",
    "voice": "[audio/ogg]",
    "current_location": "Forwarded: Location: 12.25089, 43.90539",
    "chosen_location": "Forwarded: Location: 37.4611978, -122.2164385, Facebook HQ, 1 Hacker Way, Menlo Park, CA 94025",
    "contacts": "Contact: Chandler Bing, +1 555-555-5555\nContact: Monica, +1 666-666-6666\n"
    "Contact: Rachel Green, +1 777-777-7777",
    "reply": "replied text",
    "forwarded": "Forwarded: forwarded text",
    "forwarded_many_times": "Forwarded: text forwarded many times",
    "referral": "BODY",
} | dict.fromkeys(["button", "quick_reply", "quick_reply_without_context", "callback", "description"], "title")
READ["unsupported"] = "[something, which WhatsApp does not pass on to bots]"
READ["unsupported_with_type"] = "[pool, which WhatsApp does not pass on to bots]"
READ |= dict.fromkeys(["static_sticker", "animated_sticker"], "[sticker]")
SET_ASIDE = {"interactive_message_with_err"}
IGNORED = {"reaction", "unreaction_empty", "unreaction_no_emoji", "order"}
IGNORED_GROUPS = {"message_status", "edited_message"}

if SPECS:
    SAMPLES = json.loads((SPECS / "whatsapp-samples.json").read_text())

    @pytest.mark.parametrize(("group", "name"), [(group, name) for group in SAMPLES for name in SAMPLES[group]])
    async def test_sample_is_read_or_deliberately_ignored(chat, inlet, group, name):
        sample = SAMPLES[group][name]
        sample["entry"][0]["changes"][0]["value"]["metadata"]["phone_number_id"] = NUMBER_ID
        body = json.dumps(sample).encode()
        assert await call(chat, body, signed(body)) == 200
        read = [
            m.text
            + "".join(f"Forwarded: {quote.text.partition('[file')[0].strip()}" for quote in m.quotes)
            + "".join(f"[{file.media_type}]" for file in m.attachments)
            for m in inlet.messages
        ]
        assert read == ([] if group in IGNORED_GROUPS or name in IGNORED | SET_ASIDE else [READ[name]])
        assert len(inlet.set_asides) == (name in SET_ASIDE)
        assert all((m.sender.id, m.sender.name) == ("972987654321", "Test Name") for m in inlet.messages)
