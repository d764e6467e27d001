"""What holds for any Markdown. Each reader takes markup as its platform would, and shares no code with the renderer."""

import html
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.markdown.dialects import DISCORD, PLAIN, SLACK, TELEGRAM, WHATSAPP
from router.markdown.quoting import code, fenced, literal
from router.markdown.split import split

INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060"))
WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
STYLES = {"b", "i", "s"}
CHILDREN = {
    "message": STYLES | {"a", "code", "pre", "blockquote"},
    "blockquote": STYLES | {"a", "code"},
    "pre": {"code"},
    "code": set(),
    "a": STYLES,
} | dict.fromkeys(STYLES, STYLES | {"a"})


def read_telegram(part):
    def read(element, in_code):
        assert {child.tag for child in element} <= CHILDREN[element.tag]
        in_code = in_code or element.tag in ("code", "pre")
        href = element.get("href", "")
        assert element.tag != "a" or WEB.match(href)
        text = (element.text or "") + "".join(read(child, in_code) + (child.tail or "") for child in element)
        for own in (element.text, *(child.tail for child in element)):
            assert in_code or not re.search(r"(?<![A-Za-z0-9])@(\w|\Z)", own or "")
        return text if href == text.translate(INVISIBLE) else text + href

    root = ElementTree.fromstring(f"<message>{part}</message>")
    assert len(list(root.iter())) - 1 <= 98
    return read(root, False)


def read_fenced(part, read_line, languages=False):
    """Fences must pair up on lines of their own, and hold nothing that would close them."""
    lines, inside = [], False
    for line in part.split("\n"):
        if line == "```" or (languages and not inside and re.fullmatch(r"```[\w+#.-]+", line)):
            inside = not inside
        elif inside:
            assert "```" not in line
            lines.append(line)
        else:
            lines.append(read_line(line.removeprefix("> ")))
    assert not inside
    return "\n".join(lines)


def read_styled(line, tokens, text_of):
    """Markers must nest, and touch their text."""
    text, stack = "", []
    for token in re.finditer(tokens, line):
        if token.lastgroup != "marker":
            text += text_of(token)
            continue
        marker = token[0]
        if stack and stack[-1] == marker:
            assert not line[token.start() - 1].isspace()
            stack.pop()
        else:
            assert marker not in stack and line[token.end() : token.end() + 1].strip()
            stack.append(marker)
    assert not stack
    return text


def read_discord_line(line):
    def text_of(token):
        if token.lastgroup == "plain":
            assert token[0] not in "`|_~" and not re.match(r"@(everyone|here)|<@[!&]?\d", line[token.start() :])
        return token[token.lastgroup]

    assert not re.match(r" *(#{1,3}|-#|>|>>>) ", line)
    line = re.sub(r"\]\((<https?://[^\s>]+>)\)", r"\1", line)
    tokens = (
        r"\\(?P<escaped>[^\w\s]|_)|`` (?P<wide>.+?) ``|`(?P<code>[^`]+)`|<(?P<url>(?i:https?)://[^\s>]+)>"
        r"|(?P<marker>\*{1,3}|~~)|(?P<plain>.)"
    )
    return read_styled(line, tokens, text_of)


def read_chat_line(line):
    def text_of(token):
        assert token[0] != "`"
        return token[token.lastgroup]

    lone = "".join(f"|[{marker}]" for marker in "*_~" if line.count(marker) == 1)
    tokens = (
        r"[\u00ad\u2060](?P<guarded>[*_~`])[\u00ad\u2060]|`(?P<code>[^`]+)`"
        rf"|(?P<inert><(?i:http|mailto)[^<>]*>|(?<=[^\W_])[*_~](?=[^\W_])|(?<= )[*_~](?= ){lone})"
        r"|(?P<marker>[*_~])|(?P<plain>.)"
    )
    return read_styled(line, tokens, text_of)


def read_slack(part):
    assert not re.search(r"&(?!amp;|lt;|gt;)", part)
    assert not re.search(r"[<>]", re.sub(r"(?im)^> |<(https?://|mailto:)[^<>\n]*>", "", part))
    return html.unescape(read_fenced(part, read_chat_line))


def read_whatsapp(part):
    def read_line(line):
        # Where a bare address ends and a marker starts is WhatsApp's guess, so such a line is taken as it is.
        return line if "://" in re.sub(r"`[^`]+`", "", line) else read_chat_line(line)

    return read_fenced(part, read_line)


READERS = {
    "slack": (SLACK, read_slack),
    "telegram": (TELEGRAM, read_telegram),
    "discord": (DISCORD, lambda part: read_fenced(part, read_discord_line, languages=True)),
    "whatsapp": (WHATSAPP, read_whatsapp),
    "plain": (PLAIN, lambda part: re.sub(r"(?m)^> ", "", part)),
}
CHATS = [name for name in READERS if name != "plain"]


def read(markdown, name, limit):
    """Check each part alone, and return all that a reader would see, without any spaces."""
    dialect, reader = READERS[name]
    seen = []
    for part in split(markdown, dialect, limit):
        assert len(part.encode("utf-16-le")) // 2 <= limit
        assert part.translate(INVISIBLE).strip() and "\x1b" not in part
        seen.append(reader(part))
    return squeezed("".join(seen))


def squeezed(text):
    return "".join(text.translate(INVISIBLE).split())


WORD = object()
MARKUP = [
    *(" ", " ", "\n", "\n", "\n\n", "\r\n", "\t", "    ", "*", "**", "***", "_", "__", "~", "~~", "`", "``", "\\", "|"),
    *("\n```\n", "\n```py\n", "```", "\n~~~\n", "\n> ", "> " * 30, "\n- ", "\n  - ", "- " * 15, "\n1. ", "\n# "),
    *("\n---\n", "\n[x] ", "[", "]", "![", "](", ")", "]: ", ' "', '")', "](https://a.test/b_c?d=1&e=2)", "\n|-|-|\n"),
    *("](tg://user?id=1)", "<https://a.test>", "https://a.test/_x_/", "<a@b.test>", "<b>", "</b>", "<", ">", "&"),
    *("&amp;", "&#10;", "&#32;", "@", "@everyone", "@here", "@name", "<@&42>", "<@U1>", "<!channel>", "\x1b[31m"),
    *("🚀", "👨‍👩‍👧", "你好", "שלום", "x" * 70, "\u00a0", "#", "-", ":", "=", "1", "."),
]


@st.composite
def documents(draw):
    """Any mix of markup, with numbered words that have to come out again."""
    pieces = draw(st.lists(st.sampled_from(MARKUP + [WORD] * 25), min_size=8, max_size=60))
    words = {index: f"é{index}ü" for index, piece in enumerate(pieces) if piece is WORD}
    return "".join(words.get(index, piece) for index, piece in enumerate(pieces)), words.values()


limits = st.sampled_from([64, 100, 300, 2000])
texts = st.lists(st.sampled_from([each for each in MARKUP if "\x1b" not in each]), max_size=20).map("".join)
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@pytest.mark.parametrize("name", READERS)
@quick
@given(documents(), limits)
def test_parts_are_valid_alone_fit_lose_nothing_and_ping_no_one(name, document, limit):
    markdown, words = document
    seen = read(markdown, name, limit)
    assert [word for word in words if word not in seen] == []


@pytest.mark.parametrize("name", CHATS)
@quick
@given(texts.filter(lambda text: "://" not in text), limits)
def test_literal_and_escaped_text_read_as_typed(name, text, limit):
    dialect, reader = READERS[name]
    assert read(literal(text), name, limit) == squeezed(text)
    assert squeezed(reader(dialect.escape(text))) == squeezed(text)


@pytest.mark.parametrize("name", CHATS)
@quick
@given(texts, limits)
def test_nothing_closes_a_fence_or_a_code_span(name, text, limit):
    assert read(fenced(text, "sh") + "\n**end**", name, limit) == squeezed(text + "end")
    text = text.replace("://", "")
    assert read(f"a {code(text)} **end**", name, limit) == squeezed(f"a{text}end")


@quick
@given(st.text(st.sampled_from("ab1.)#>+-=|@:!( \t\u00a0你"), max_size=12), st.sampled_from(list(READERS)))
def test_line_that_skips_the_parser_reads_as_if_parsed(text, name):
    dialect, _ = READERS[name]
    assert split(text, dialect, 100) == split(text + "\n", dialect, 100)


@pytest.mark.parametrize("name", READERS)
def test_long_code_block_is_closed_and_reopened(name):
    lines = [f"if a < b && c: step_{n:04}('🚀')" for n in range(200)]
    markdown = "Here:\n\n```python\n" + "\n".join(lines) + "\n```\n\nThe **end**."
    assert read(markdown, name, 2000) == squeezed("Here:" + "".join(lines) + "The end.")
    parts = split(markdown, READERS[name][0], 2000)
    opening = {"discord": "```python\n", "telegram": '<pre><code class="language-python">', "plain": ""}
    assert len(parts) >= 4
    assert all(part.startswith(opening.get(name, "```\n") + "if a ") for part in parts[1:])


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("form", ["{}", "**{}**", "> {}", "# {}", "- {}", "[{}](https://a.test)", "`{}`"])
def test_mentions_are_shown_and_ping_no_one(name, form):
    bait = "@everyone @here <@&42> <!channel> <@U1> @someone"
    assert squeezed(bait) in read(form.format(bait), name, 2000)


def test_telegram_parts_stay_under_a_hundred_entities():
    assert read("**a** `b` " * 300 + "\n" + "*c*\n" * 300, "telegram", 4000) == "ab" * 300 + "c" * 300
