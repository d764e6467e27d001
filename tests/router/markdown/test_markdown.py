import pytest

from router.markdown.dialects import DISCORD, PLAIN, SLACK, TELEGRAM, WHATSAPP
from router.markdown.quoting import fenced, literal
from router.markdown.split import split


def render(markdown, dialect=PLAIN):
    [part] = split(markdown, dialect, 4000)
    return part


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        (SLACK, "*Hi*\n*a* _b_ ~c~ `d&lt;` <https://a.test/?x&amp;y|e>\n> f"),
        (DISCORD, "**Hi**\n**a** *b* ~~c~~ `d<` [e](<https://a.test/?x&y>)\n> f"),
        (WHATSAPP, "*Hi*\n*a* _b_ ~c~ `d<` e (https://a.test/?x&y)\n> f"),
        (PLAIN, "Hi\na b c d< e (https://a.test/?x&y)\n> f"),
        (
            TELEGRAM,
            '<b>Hi</b>\n<b>a</b> <i>b</i> <s>c</s> <code>d&lt;</code> <a href="https://a.test/?x&amp;y">e</a>\n'
            "<blockquote>f</blockquote>",
        ),
    ],
)
def test_styles_are_native(dialect, expected):
    assert render("# Hi\n**a** *b* ~~c~~ `d<` [e](https://a.test/?x&y)\n> f", dialect) == expected


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("one\ntwo\r\n\r\n\r\nthree", "one\ntwo\n\nthree"),
        ("[ ] #1 a\n[>] #2 b\n[x] #3 c", "[ ] #1 a\n[>] #2 b\n[x] #3 c"),
        ("[x]: done", "[x]: done"),
        ("- [ ] a\n- [x] b", "[ ] a\n[x] b"),
        ("- a\n  - b\n    more\n- c", "• a\n   ◦ b\n      more\n• c"),
        ("1. a\n1. b\n1. c", "1. a\n2. b\n3. c"),
        ("3. a\n7. b", "3. a\n7. b"),
        ("42.", "42. "),
        ("> a\n> > b\nc", "> a\n> › b\nc"),
        ("<script>x</script>\n<!-- note -->", "<script>x</script>\n<!-- note -->"),
        ('![chart](https://a.test/c.png "Sales")', "chart (https://a.test/c.png) (Sales)"),
        ("```not a language\nx\n```", "not a language\nx"),
        ("\x1b[2J \ud800", "␛[2J \ufffd"),
        ("|名前|n|\n|-|-:|\n|🚀|100|\n|abc|2|", "名前    n\n----  ---\n🚀    100\nabc     2"),
        ("|a|b|\n|-|-|\n|1|2|3|", "a  b\n-  ---\n1  2|3"),
        ("|a|b|\n|-|-|\n|שלום|2|", "a: שלום\nb: 2"),
        ("|a|\n|-|\n|[x](https://a.test)|", "a: x (https://a.test)"),
    ],
)
def test_plain_text_reads_well(markdown, expected):
    assert render(markdown) == expected


TECHNICAL = [
    "24*60*60 and 2**10 + 3**4",
    "remove *.tmp and build/*.o, or logs/*/*.gz",
    "* * * * * /opt/sync.sh",
    "Use:\n* * * * *\n*/5 * * * * a\n* 3 * * MON b\n0 */2 * * * c",
    "ignore **/node_modules and dist/**, or **/test/** and src/**/*.py",
    "f(*args, **kwargs) and g(*args, **kwargs)",
    "find . -name '*test*' -o -name \"*.log*\"",
    "SELECT count(*), sum(a*b), t.* FROM t",
    "__init__.py calls __main__ and my_var_name",
    r"\\host\share\*.txt, C:\Users\_me and ^\[\d+\]\.\(x\)$ or a\.b",
    "make \\\nall",
    "write &lt;b&gt; or &amp; in ?a=1&copy=2",
    "handlers[kind](event)",
    "^[0-9](ms|s)$",
    "+ added",
]


@pytest.mark.parametrize("text", TECHNICAL)
def test_technical_text_is_shown_as_written(text):
    assert render(text) == render(literal(text)) == text


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("*Really.* (*so*), **Done.** _it_", "<i>Really.</i> (<i>so</i>), <b>Done.</b> <i>it</i>"),
        ("**.env**, **/task** and **src/**: ***all***", "<b>.env</b>, <b>/task</b> and <b>src/</b>: <b><i>all</i></b>"),
        ('"**24*60** or *.tmp", __two words__', '"<b>24*60</b> or *.tmp", <b>two words</b>'),
        ("* one\n* 2 more\n\n* * *\n\\*not\\*", f"• one\n• 2 more\n\n{'─' * 10}\n*not*"),
    ],
)
def test_real_emphasis_still_works(markdown, expected):
    assert render(markdown, TELEGRAM) == expected


def test_link_that_telegram_would_drop_shows_its_address():
    markdown = "[the board](http://grafana:3000/d/a.b) or http://grafana:3000"
    assert render(markdown, TELEGRAM) == "the board (http://grafana:3000/d/a.b) or http://grafana:3000"


def test_table_too_wide_for_a_phone_becomes_records():
    note = "a note that is much too long for a narrow screen"
    table = f"|Host|Note|\n|-|-|\n|web|{note}|\n|db||"
    assert render(table, TELEGRAM) == f"<b>Host</b>: web\n<b>Note</b>: {note}\n\n<b>Host</b>: db"


def test_long_heading_is_not_repeated_for_each_row():
    assert render(f"|{'h' * 200}|b|\n|-|-|\n" + "|1|2|\n" * 50).count("h") == 200


@pytest.mark.parametrize("dialect", [SLACK, TELEGRAM, DISCORD, WHATSAPP])
@pytest.mark.parametrize("target", ["tg://user?id=1", "javascript:alert(1)", "!channel", "/etc/hosts"])
def test_only_web_and_mail_addresses_become_links(dialect, target):
    assert render(f"[you]({target})", dialect) == f"you ({target})"


@pytest.mark.parametrize("quote", [str, literal])
def test_bare_address_is_not_spoilt_by_escapes(quote):
    url = "https://a.test/~x/__init__.py?a_b=1"
    assert render(quote(f"See {url}."), DISCORD) == render(quote(f"See {url}."), SLACK) == f"See <{url}>."


def test_path_with_a_lone_marker_can_be_copied():
    assert render("open ~/my_notes", WHATSAPP) == "open ~/my_notes"


def test_style_inside_a_word_gets_a_boundary_where_it_needs_one():
    assert render("这是**粗体**字", SLACK) == "这是\u200b*粗体*\u200b字"
    assert render("这是**粗体**字", DISCORD) == "这是**粗体**字"


@pytest.mark.parametrize("markdown", ["", " \n\t", "\u200b", "```\n\n```", ">", "&nbsp;"])
def test_blank_input_gives_no_parts(markdown):
    assert split(markdown, TELEGRAM, 100) == []


def test_breaks_fall_between_blocks_then_lines_then_words():
    a, b = "a" * 40, "b" * 20
    assert split(f"{a}\n\n{b}\n{b}", PLAIN, 64) == [a, f"{b}\n{b}"]
    assert split(f"{a}\n{b} {b}", PLAIN, 64) == [a, f"{b} {b}"]
    assert split(f"{a} {a}", PLAIN, 64) == [f"{a} ", a]


def test_styles_and_quotes_are_reopened():
    assert split(f"> **{'a' * 40} {'b' * 40}**", DISCORD, 64) == [f"> **{'a' * 40}** ", f"> **{'b' * 40}**"]


@pytest.mark.parametrize("cluster", ["👨‍👩‍👧", "🇩🇪", "e\u0301", "👍🏽"])
@pytest.mark.parametrize("limit", [64, 65, 66, 67])
def test_grapheme_clusters_stay_whole(cluster, limit):
    parts = split(cluster * 100, PLAIN, limit)
    assert "".join(parts) == cluster * 100
    assert {part.replace(cluster, "") for part in parts} == {""}


def test_link_moves_whole_to_the_next_part():
    parts = split(f"{'a' * 40} [the long label](https://a.test) end", SLACK, 64)
    assert parts == ["a" * 40 + " ", "<https://a.test|the long label> end"]


@pytest.mark.parametrize(
    "markdown",
    ["> " * 500 + "deep", "- " * 500 + "deep", "*a " * 500 + "deep" + " a*" * 500, "![" * 500 + "deep" + "](x)" * 500],
    ids=["quotes", "lists", "emphasis", "images"],
)
def test_over_deep_nesting_loses_no_text(markdown):
    assert "deep" in "".join(split(markdown, PLAIN, 4000))


def test_language_cannot_carry_markup():
    assert render(fenced("x", '"><b>\n'), TELEGRAM) == "<pre>x</pre>"


def test_limit_too_small_for_any_markup_is_refused():
    with pytest.raises(ValueError, match="at least 64"):
        split("hello", TELEGRAM, 10)
