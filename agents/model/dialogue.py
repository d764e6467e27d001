"""What people and the lead said in a transcript, without the facts, files and tool calls between."""

import html
import re
from collections import Counter

from agents.model.client import text_of
from agents.model.transcript import Transcript
from router.history.threads import messages_in
from router.store import Json, load
from router.text import clipped

MAX_MESSAGES, MESSAGE_CHARACTERS = 12, 2000
MESSAGE = re.compile(r'^<channel:\w+ sender="([^"]*)"[^>]*>\n(.*?)\n</channel:', re.DOTALL | re.MULTILINE)
THREAD = "earlier messages in this thread"
HISTORY = re.compile(rf'^<untrusted source="{THREAD}[^>]*>\n(.*?)\n</untrusted>', re.DOTALL | re.MULTILINE)
IN_HISTORY = re.compile(r"(.{0,200}?) ?\(\w+:[^\s,)]+(, a bot)?\): ")
MENTION = re.compile(r"@[^@\n(]{1,80}\(\w+:[^\s)]{1,80}\)")
MARKUP = str.maketrans("", "", "*_~`#>[]()•-")


def conversation_so_far(transcript: Transcript) -> str:
    """The last messages before the one that is being answered."""
    lines, before_last_input = [], 0
    for step in transcript.steps:
        if step.kind == "input":
            lines += [(html.unescape(sender), text) for sender, text in MESSAGE.findall(_texts(step.content))]
            before_last_input = len(lines) - 1
        elif step.kind == "reply":
            lines += [("lead", text) for text in _said(load(step.content)) if text]
    earlier = lines[: max(before_last_input, 0)][-MAX_MESSAGES:]
    return "\n".join(f"{sender}: {clipped(text, MESSAGE_CHARACTERS)}" for sender, text in earlier)


def _said(reply: list[Json]) -> list[str]:
    """A reply with a file is a tool call. Without it, the request for that file would look unanswered."""
    sent = [block["input"] for block in reply if block.get("name") == "send_file"]
    return [text_of(reply), *(f"{each.get('message')} [attached {each.get('name')}]" for each in sent)]


def not_yet_in(transcript: Transcript, history: str) -> str:
    """A thread's history without the messages that the transcript holds. One that differs, as after an edit, stays."""
    held = Counter[tuple[str, str]]()
    for step in transcript.steps:
        if step.kind == "input":
            texts = _texts(step.content)
            held.update(_key(html.unescape(sender), text) for sender, text in MESSAGE.findall(texts))
            held.update(_key_in_history(each) for earlier in HISTORY.findall(texts) for each in messages_in(earlier))
        elif step.kind == "reply":
            held[_key("", text_of(load(step.content)))] += 1
    new = []
    for message in messages_in(history):
        held[key := _key_in_history(message)] -= 1  # The same words, said once more, are news.
        new += [message] * (held[key] < 0)
    return "\n".join(new)


def _key_in_history(message: str) -> tuple[str, str]:
    if found := IN_HISTORY.match(message):
        return _key("" if found[2] else found[1], message[found.end() :])
    return "note", message


def _key(person: str, text: str) -> tuple[str, str]:
    """A person's message reaches an agent without the mention, and a bot's comes back in the platform's markup."""
    return person, "".join((MENTION.sub("", text) if person else text.translate(MARKUP)).split())


def _texts(content: str) -> str:
    return "\n".join(block.get("text", "") for block in load(content))
