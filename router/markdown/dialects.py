"""How each platform writes text, styles, links, quotes and code.

Every run is opened and closed on its own, so a line is valid markup wherever it was cut.
"""

import html
import re
from typing import NamedTuple

from router.markdown.document import Block, Line, Run, printable, visible

# Invisible characters. The first separates words; the others stop a marker or a mention from taking effect.
ZERO_WIDTH_SPACE, WORD_JOINER, SOFT_HYPHEN = "\u200b", "\u2060", "\u00ad"
_WEB = re.compile(r"https?://", re.IGNORECASE)


class Frame(NamedTuple):
    """What goes before a block, before each of its lines, and after it."""

    start: str = ""
    prefix: str = ""
    end: str = ""


class Dialect:
    """Plain text, and the base of the others."""

    table_width = 100
    indent = " "
    max_entities = 0
    """The most formatting entities that a message may hold, as counted by `entities`."""

    def escape(self, text: str) -> str:
        """Markup that shows `text` as it is, and pings no one."""
        return self._text(printable(text))

    def line(self, line: Line) -> str:
        return "".join([run.spelled_out for run in line])

    def code_line(self, text: str) -> str:
        return text

    def frame(self, block: Block) -> Frame:
        return Frame(prefix="> " if block.quoted else "")

    def entities(self, markup: str) -> int:
        return 0

    def _text(self, text: str) -> str:
        return text


class _ChatDialect(Dialect):
    table_width = 42  # About what a phone shows of a code block.
    indent = "\u00a0"  # Clients drop ordinary spaces from the start of a line.


class _Telegram(_ChatDialect):
    max_entities = 94  # Telegram allows 100. The rest are for pings.
    _MENTION = re.compile(r"(?<![A-Za-z0-9])@(?!\s)")
    # Telegram silently drops a link whose host has no dot, such as http://grafana:3000.
    _LINKABLE = re.compile(r"mailto:|https?://(?:[^/?#@]*@)?[^/?#@:]+\.[^/?#@]+(?:[/?#]|$)", re.IGNORECASE)

    def line(self, line: Line) -> str:
        return "".join(map(self._run, line))

    def code_line(self, text: str) -> str:
        return html.escape(text, quote=False)

    def frame(self, block: Block) -> Frame:
        if block.language:
            return Frame(f'<pre><code class="language-{block.language}">', "", "</code></pre>")
        if block.language is not None:
            return Frame("<pre>", "", "</pre>")
        return Frame("<blockquote>", "", "</blockquote>") if block.quoted else Frame()

    def entities(self, markup: str) -> int:
        return markup.count("</")

    def _text(self, text: str) -> str:
        # A code entity would stop the mention too, but may not stand inside bold text or a link.
        return self._MENTION.sub("@" + WORD_JOINER, self.code_line(text))

    def _run(self, run: Run) -> str:
        if run.code:
            return f"<code>{self.code_line(run.text)}</code>"
        markup = self._text(run.text)
        if run.url and not self._LINKABLE.match(run.url):
            markup = self._text(run.spelled_out)
        elif run.url:
            markup = f'<a href="{self.code_line(run.url)}">{markup}</a>'
        for wanted, tag in ((run.struck, "s"), (run.italic, "i"), (run.bold, "b")):
            if wanted:
                markup = f"<{tag}>{markup}</{tag}>"
        return markup


class _MarkerDialect(_ChatDialect):
    """Styles are written as markers on both sides of the text."""

    _BOLD, _ITALIC, _STRUCK = "*", "_", "~"
    _GUARD = WORD_JOINER
    _MARKS_INSIDE_WORDS = False
    # There is no escape character, so a marker that could open or close a style is wrapped in invisible ones.
    _ACTIVE_MARKER = re.compile(
        r"`|(?<![^\W_])(?<! )[*_~]|[*_~](?![^\W_])(?! )|(?<= )[*_~](?! )|(?<! )[*_~](?= )|^>", re.M
    )
    _DOUBLE_BACKTICK = re.compile(r"`(?=`)")

    def line(self, line: Line) -> str:
        pieces: list[str] = []
        after_marker = False
        for run in line:
            core = run.text.strip()
            styled = run.bold or run.italic or run.struck or run.code
            marked = bool(styled) and visible(core)
            if marked:
                # A marker counts only when it touches its text.
                start = run.text.index(core)
                markup = run.text[:start] + self._styled(run._replace(text=core)) + run.text[start + len(core) :]
            else:
                markup = self._link(run) if run.url else self._text(run.text)
            if pieces and self._needs_separator(pieces[-1][-1], after_marker, markup[0], marked):
                pieces.append(ZERO_WIDTH_SPACE)
            pieces.append(markup)
            after_marker = marked
        whole = "".join(pieces)
        # A marker with no partner styles nothing, and a guard would spoil ~/path for whoever copies it.
        for marker in "*_~":
            if whole.count(marker) == 1:
                whole = whole.replace(self._GUARD + marker + self._GUARD, marker)
        return whole

    def code_line(self, text: str) -> str:
        return self._DOUBLE_BACKTICK.sub("`" + ZERO_WIDTH_SPACE, text)

    def frame(self, block: Block) -> Frame:
        return super().frame(block) if block.language is None else Frame("```\n", "", "\n```")

    def _needs_separator(self, left: str, left_marked: bool, right: str, right_marked: bool) -> bool:
        """Whether the platform would ignore a marker without a word boundary between these characters."""
        if left.isspace() or right.isspace():
            return False
        if left_marked == right_marked or self._MARKS_INSIDE_WORDS:
            return left_marked and right_marked
        return (right if left_marked else left) not in ".,:;!?()\"'"

    def _styled(self, run: Run) -> str:
        if run.code:
            return self._code(run.text)
        markup = self._link(run) if run.url else self._text(run.text)
        for wanted, marker in ((run.struck, self._STRUCK), (run.italic, self._ITALIC), (run.bold, self._BOLD)):
            if wanted:
                markup = marker + markup + marker
        return markup

    def _text(self, text: str) -> str:
        return self._ACTIVE_MARKER.sub(lambda match: self._GUARD + match[0] + self._GUARD, text)

    def _code(self, text: str) -> str:
        return self._text(text) if "`" in text else f"`{self.code_line(text)}`"

    def _link(self, run: Run) -> str:
        if run.spelled_out == run.text:
            return self._address(run.text)
        return f"{self._text(run.text)} ({self._address(run.url.removeprefix('mailto:'))})"

    def _address(self, address: str) -> str:
        return address if _WEB.match(address) else self._text(address)


class _Slack(_MarkerDialect):
    _GUARD = SOFT_HYPHEN

    def code_line(self, text: str) -> str:
        return html.escape(super().code_line(text), quote=False)

    def _text(self, text: str) -> str:
        return html.escape(super()._text(text), quote=False)

    def _link(self, run: Run) -> str:
        url = html.escape(run.url, quote=False)
        return f"<{url}>" if run.text == run.url else f"<{url}|{self._text(run.text)}>"


class _Discord(_MarkerDialect):
    _BOLD, _ITALIC, _STRUCK = "**", "*", "~~"
    _MARKS_INSIDE_WORDS = True
    _SPECIAL = re.compile(r"[\\*_~`|]|<(?!\s)|(?<=\])\(|^ *[>#-](?=[\s>#]|$)", re.MULTILINE)
    _MENTION = re.compile(r"@(?=everyone|here|[!&]?\d|$)")
    _NO_LABEL = re.compile(r"[\[\]]|://")

    def frame(self, block: Block) -> Frame:
        return Frame(f"```{block.language}\n", "", "\n```") if block.language else super().frame(block)

    def _text(self, text: str) -> str:
        escaped = self._SPECIAL.sub(lambda match: f"{match[0][:-1]}\\{match[0][-1]}", text)
        return self._MENTION.sub("@" + ZERO_WIDTH_SPACE, escaped)

    def _code(self, text: str) -> str:
        return f"`` {self.code_line(text)} ``" if "`" in text else f"`{text}`"

    def _link(self, run: Run) -> str:
        # Discord masks only web addresses, and not behind a label that looks like one.
        if not _WEB.match(run.url) or run.text == run.url or self._NO_LABEL.search(run.text):
            return super()._link(run)
        return f"[{self._text(run.text)}]({self._address(run.url.replace('(', '%28').replace(')', '%29'))})"

    def _address(self, address: str) -> str:
        if not _WEB.match(address):
            return self._text(address)
        return f"<{self._MENTION.sub('%40', address)}>"


PLAIN: Dialect = Dialect()
SLACK: Dialect = _Slack()
TELEGRAM: Dialect = _Telegram()
DISCORD: Dialect = _Discord()
WHATSAPP: Dialect = _MarkerDialect()
