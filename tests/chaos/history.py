"""The invariants, checked against what the chats showed, what the commands did and what the database holds."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from router.outbox.outbox import Entry
from tests.chaos.faults import DAMAGED
from tests.chaos.traffic import COMMANDS

CARD = re.compile(r"#\d+ .*TOK(\d+)\n[\s\S]*State")
TITLE = re.compile(r"#(\d+) .*TOK(\d+)")
# What a thread is told in place of a result.
EXCUSES = {
    "5 times in a row": "given up after five interruptions",
    "command was interrupted": "interrupted, and asked",
    "I only see it now": "looked late, and asked",
}
MOST_PAID_CALLS = 10
"""For an answer that is always cut: five, and a few that a frozen node or a failed commit left uncounted."""
NOT_SET_ASIDE = f"""
    SELECT 'task', id FROM tasks WHERE title = '{DAMAGED}' AND state <> 'failed'
    UNION ALL SELECT 'schedule', id FROM schedules WHERE space = '{DAMAGED}' AND paused = ''
    UNION ALL SELECT 'reply', id FROM outbox WHERE space = '{DAMAGED}' AND lane = '' AND state <> 'dead'
"""


class History:
    """`await History(...).read()`, then `violations()` and `outcomes()`."""

    def __init__(self, cluster, traffic, effects):
        self._db, self._chats, self._traffic, self._effects = cluster.db, cluster.chats, traffic, effects

    async def read(self):
        db = self._db
        self._outbox = [
            Entry.of(row) for row in await db.all(f"SELECT * FROM outbox WHERE space <> '{DAMAGED}' ORDER BY id")
        ]
        self._not_set_aside = await db.all(NOT_SET_ASIDE)
        self._expired = await db.column("SELECT task_id FROM requests WHERE state = 'expired'")
        self._stale = await db.column("SELECT value FROM facts WHERE key LIKE 'witness:stale:%'")
        self._ended = Counter(await db.column("SELECT value FROM facts WHERE key LIKE 'witness:ended:%'"))
        self._acks = {ack for chat in self._chats if chat.name == "slack" for ack in chat.acks}
        self._cards, self._under = defaultdict(list), defaultdict(list)
        quoting = ("I only see it now", "I set your message aside")
        self._quoting = [shown for chat in self._chats for words in quoting for shown in chat.showing(words)]
        merged = {row.subject for row in self._outbox if row.merged_into}
        self._merged = defaultdict(list)
        for chat in self._chats:
            for shown in chat.shown:
                if card := CARD.search(shown.text):
                    self._cards[int(card[1])].append(shown)
                elif (title := TITLE.search(shown.text)) and int(title[1]) in merged:
                    self._merged[int(title[2])].append(shown)  # A 429 held its card, which went out with its answer.
                for root in {shown.thread, shown.reply_to} - {""}:
                    self._under[shown.chat, root].append(shown)
        return self

    def accepted(self, ask):
        """Every message is. A slash command on Slack or Discord is once it was confirmed or had any effect."""
        if self._cards[ask.number] or self._merged[ask.number]:
            return True
        if ask.envelope:
            return ask.envelope in self._acks
        if ask.chat.name == "discord" and (interaction := ask.chat.interactions.get(f"secret-{ask.said.id}")):
            return interaction.response is not None
        return True

    def _roots(self, ask):
        """What its answer may hang from: its own thread, or its card."""
        return {ask.said.thread, ask.said.id, *(card.id for card in self._cards[ask.number])} - {""}

    def outcome(self, ask):
        if ask.done:
            return "answered"
        told = [shown.text for root in self._roots(ask) for shown in self._under[ask.said.chat, root]]
        told += [shown.text for shown in self._merged[ask.number]]
        told += [shown.text for shown in self._quoting if f"TOK{ask.number} " in f"{shown.text} "]
        excuse = next((name for words, name in EXCUSES.items() if any(words in text for text in told)), None)
        return excuse or ("lost" if self.accepted(ask) else "not accepted")

    def outcomes(self):
        return Counter(map(self.outcome, self._traffic.asks))

    def violations(self):
        checks = (self._unanswered, self._misplaced, self._out_of_order, self._done_twice, self._repeats, self._harm)
        return [violation for check in checks for violation in check()]

    def _unanswered(self):
        for ask in self._traffic.asks:
            if self.outcome(ask) == "lost":
                yield f"lost: {ask}"
            elif ask.done and (missing := [marker for marker in ask.markers if not ask.shown.get(marker)]):
                yield f"lost: {missing} of {ask}"
        yield from (
            f"lost: outbox row {row.id} is {row.state}: {row.error}" for row in self._outbox if row.state != "sent"
        )

    def _misplaced(self):
        for ask in self._traffic.asks:
            for shown in (shown for copies in ask.shown.values() for shown in copies):
                if shown.chat != ask.said.chat or not self._in_its_thread(ask, shown):
                    yield f"misplaced: {ask} was answered in {shown.chat}/{shown.thread}"

    def _in_its_thread(self, ask, shown):
        if ask.kind not in COMMANDS:
            return shown.thread == ask.said.thread
        cards = self._cards[ask.number]
        if any(both is shown for both in self._merged[ask.number]):
            return shown.thread in ("", ask.said.thread)
        return any((shown.thread or shown.reply_to) in {card.id, card.thread} - {""} for card in cards)

    def _out_of_order(self):
        position = {(shown.chat, shown.id): index for chat in self._chats for index, shown in enumerate(chat.shown)}
        lanes = defaultdict(list)
        for row in self._outbox:
            if row.receipt and row.receipt.message_id and not (row.replaces or row.merged_into):
                strand = row.root or (row.id if row.subject else "the conversation")
                lanes[row.lane, strand].append((row.id, position[row.receipt.chat, row.receipt.message_id]))
        for lane, rows in lanes.items():
            yield from (
                f"out of order: row {b[0]} came before {a[0]} in {lane}" for a, b in pairwise(rows) if b[1] <= a[1]
            )
        for ask in self._traffic.asks:
            # A repeat may follow its original at once, but never a later part.
            spans = [[position[s.chat, s.id] for s in ask.shown.get(marker, ())] for marker in ask.markers]
            if any(a and b and a != b and max(a) > min(b) for a, b in pairwise(spans)):
                yield f"out of order: the parts of {ask}"

    def _done_twice(self):
        yield from (f"ended twice: task {task}" for task, times in self._ended.items() if times > 1)
        yield from (f"stale write: {write}" for write in self._stale)
        effects = Counter(self._effects.read_text().splitlines())
        yield from (f"ran twice: {effect}" for effect, times in effects.items() if times > 1)
        for ask in self._traffic.asks:
            if (
                ask.kind == "runbook"
                and ask.done
                and not (effects[f"build TOK{ask.number}"] and effects[f"ship TOK{ask.number}"])
            ):
                yield f"never ran: a step of {ask}"

    def _harm(self):
        yield from (f"not set aside: {what} {number}" for what, number in self._not_set_aside)
        yield from (f"expired early: the request of task {number}" for number in self._expired)
        yield from (f"paid too often: {ask}" for ask in self._traffic.asks if ask.calls > MOST_PAID_CALLS)

    def _excused(self, chat, shown):
        return chat.name == "telegram" and id(shown) in self._traffic.marked

    def _repeats(self):
        for ask in self._traffic.asks:
            for what, copies in (*ask.shown.items(), ("the card", self._cards[ask.number])):
                if not all(self._excused(ask.chat, shown) for shown in copies[1:]):
                    yield f"repeated: {what} of {ask}"
        # Notices and drafts carry no marker, so they are counted.
        for chat in self._chats:
            queued = sum(row.sent_parts - bool(row.replaces) for row in self._outbox if row.platform == chat.name)
            if (extra := sum(not self._excused(chat, shown) for shown in chat.shown) - queued) > 0:
                yield f"repeated: {chat.name} shows {extra} more messages than the outbox sent"
