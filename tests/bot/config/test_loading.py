"""A config as people really save or type it is read the same, or refused with the cause."""

import re
import tomllib
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.config import loading
from router.failures import Misconfigured
from router.text import redaction
from tests.support.crew import ROOT

PLAIN = """\
[team]
name = "Équipe"
max_active = 4
lead_prompt = '''
Be brief.
Be kind.'''
[budget]
daily_usd = 12.5
[telegram]
token = "123456:abcdefgh"
allow = ["100001", "100002"]
[node]
worker = false
[people.ann]
accounts = ["telegram:100001"]
role = "admin"
"""


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", [])


@pytest.fixture
def load(tmp_path):
    def load(text, **environment):
        (path := tmp_path / "crewline.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return loading.load(path, environment)

    return load


@pytest.fixture
def refusal(load, tmp_path):
    def refusal(text, **environment):
        with pytest.raises(Misconfigured) as caught:
            load(text, **environment)
        assert str(caught.value).startswith(f"{tmp_path / 'crewline.toml'}: ")
        return str(caught.value)

    return refusal


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("[team]", "\ufeff[team]"),
        (" = ", "\t=\t"),
        ("= 4", '= "4"'),
        ("= 4", '= " 4 "'),
        ("= 4", "= 4.0"),
        ("12.5", '"12.50"'),
        ("12.5", "1_2.5"),
        ("false", '" False "'),
        ("false", '"no"'),
        ('"admin"', '" Admin "'),
        ('"123456:abcdefgh"', '" 123456:abcdefgh\u00a0\\n"'),
        ('["100001", "100002"]', "[100001, 100002]"),
        ('["100001", "100002"]', '"100001, 100002,"'),
        ('["100001", "100002"]', '["100001; 100002", ""]'),
        ('["telegram:100001"]', '"Telegram: 100001"'),
    ],
)
def test_it_is_read_the_same_however_it_was_saved_or_typed(load, old, new):
    assert old in PLAIN
    config = load(PLAIN.replace(old, new))
    assert config == load(PLAIN)
    assert (config.team.max_active, config.budget.daily_usd, config.telegram.allow) == (4, 12.5, ("100001", "100002"))


def test_an_unquoted_thread_keeps_its_zeros(load):
    text = '[schedules.a]\nwhen = "0 9 * * *"\ntask = "x"\nchat = "terminal:me"\nthread = 1700000000.000100'
    assert load(text).schedules["a"].thread == "1700000000.000100"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '[telegram]\ntoken = "1:a"\nalow_from = [1]',
            "[telegram] alow_from: there is no such key. Did you mean allow",
        ),
        ("[team]\nmax_active = \n", "line 2"),
        ("[Telegram]", "Did you mean telegram?"),
        ("max_active = 3", "It belongs under [team]."),
        ("[team]\nname = “ops”", "straight quotes"),
        ('[team]\nworkspace = "C:\\Users\\ann"', "'single quotes'"),
        ('[team]\nworkspace = "~nobody-at-all/work"', "[team] workspace: no user has"),
        ("[team]\nmax_active = true", "[team] max_active: it should be a number"),
        ("[team]\nmax_active = 2.5", "[team] max_active: it should be a valid integer"),
        ('[budget]\ndaily_usd = "12,50"', "[budget] daily_usd: it should be a valid number"),
        ("[budget]\ndaily_usd = nan", "[budget] daily_usd: it should be a finite number"),
        ('[telegram]\ntoken = "1:a"\nallow = "1 2"', "[telegram] allow: an id holds a space"),
        ('[telegram]\ntoken = "1:a\u200b"', "[telegram] token: it holds a space, a quote or a character"),
        ('[telegram]\ntoken = ""', "[telegram] token: it is missing. Set it here, or in the variable TELEGRAM_BOT"),
        ('[telegram]\ntoken = "${BOT_TOKEN}"', 'write "env:NAME"'),
        ('[telegram]\ntoken = "env:BOT_TOKEN"', "the variable BOT_TOKEN is not set"),
        ('[web]\ntoken = " "', "[web] token: it is empty"),
        ('[[teammates]]\nname = "ada"', "teammates: this must be a table"),
        ('[store]\nurl = "crewline.db"', "[store] url: write sqlite:///"),
        ('[team]\nname = "Équipe"'.encode("cp1252"), "Save it again as UTF-8"),
        ("[team]".encode("utf-16"), "Save it again as UTF-8"),
        pytest.param("a = " + "[" * 5000, "nested", id="deep list"),
        pytest.param("a." * 500 + "a = 1", "nested", id="deep key"),
        pytest.param("a = " + "9" * 5000, "not valid TOML", id="long number"),
        pytest.param("#" * (loading.MAX_BYTES + 1), "4 MB", id="large"),
    ],
)
def test_a_bad_config_is_refused_with_the_file_the_place_and_the_cause(refusal, text, cause):
    assert cause in refusal(text)


async def test_the_service_never_carries_on_with_defaults(real, chat):
    await real.configure()
    real.path.write_text(real.path.read_text().replace('"allow"', '"alow"'))
    code, _, errors = await real.cli("run")
    assert (code, errors) == (2, f"{real.path}: [slack] alow: there is no such key. Did you mean allow?\n")
    assert not chat.calls


@pytest.mark.parametrize(("second", "cause"), [("ada", "only once"), ("Ada", "lower-case"), ('"ada "', "lower-case")])
def test_two_teammates_cannot_share_a_name(refusal, second, cause):
    error = refusal(f'[teammates.ada]\nrole = "writer"\n[teammates.{second}]\nrole = "editor"')
    assert cause in error and "ada" in error.lower()


def test_a_missing_file_is_not_taken_for_an_empty_one(tmp_path):
    with pytest.raises(Misconfigured, match="cannot read it: No such file"):
        loading.load(tmp_path / "absent.toml", {})


def test_the_file_wins_over_a_variable_unless_its_value_is_empty(load):
    for written, read in (("1:file", "1:file"), ("", "1:variable"), ("env:OTHER", "1:other")):
        config = load(f'[telegram]\ntoken = "{written}"', TELEGRAM_BOT_TOKEN="1:variable\r\n", OTHER="1:other")
        assert config.telegram.token.get_secret_value() == read
    assert not load('[model]\napi_key = ""').model.configured


def test_a_variable_is_read_inside_a_list_too(load):
    assert load('[telegram]\ntoken = "1:a"\nadmins = ["env:ME"]', ME="7").telegram.admins == ("7",)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:p%40ss@h:5432/d?sslmode=require",
        "postgres://[::1]:5432,other:5433/d",
        "postgresql:///d?host=/run/postgresql",
    ],
)
def test_every_form_of_postgresql_address_passes_unchanged(load, url):
    assert load(f'[store]\nurl = "{url}"').store.url == url


@pytest.mark.parametrize(
    "text",
    [
        '[slack]\nbot_tokn = "hunter2hunter2"',
        "[slack]\nbot_token = hunter2hunter2",
        '[slack]\nbot_token = ["hunter2hunter2"]',
        '[slack]\nxoxb-1234-hunter2hunter2 = ""',
        "[xoxb-1234-hunter2hunter2]\n[xoxb-1234-hunter2hunter2]",
        '[telegram]\n"123456:hunter2hunter2hunter2" = 1',
        '[model]\napi_key = "hunter2 hunter2"',
        '[team]\ntimezone = "sk-ant-hunter2hunter2"',
        '[model]\napi_key = "hunter2hunter2"\n[team]\ntimezone = "hunter2hunter2"',
        '[model]\napi_key = "hunter2hunter2"\n[team]\ntools = "hunter2hunter2"',
        '[team]\ntimezone = "env:ANTHROPIC_API_KEY"',
        '[store]\nurl = "mysql://u:hunter2hunter2@h/d"',
        *(f'[store]\nurl = "postgresql://u:hunter2{mark}x@h/d"' for mark in "@/?#[]"),
        '[repos.a]\nurl = "https://u:hunter2hunter2@h/a.git"',
    ],
)
def test_no_secret_appears_in_an_error(refusal, text):
    assert "hunter2" not in refusal(text, ANTHROPIC_API_KEY="hunter2-of-the-variable").partition(".toml: ")[2]


def places(value, here=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*here, key)
        yield from places(inner, (*here, key))


EVERYTHING = re.sub(
    r'"env:\w+"', f'"{"s3cr3t" * 8}"', re.sub(r"(?m)^# ", "", (ROOT / "config.example.toml").read_text())
)
ANYTHING = st.recursive(
    st.booleans()
    | st.integers()
    | st.dates()
    | st.text(max_size=8)
    | st.sampled_from(["~x", "env:X", "http://[", "\0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab[ ", max_size=2), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=400)
@given(st.sampled_from(list(places(tomllib.loads(EVERYTHING)))), ANYTHING)
def test_no_value_anywhere_gives_a_traceback(place, value):
    holder = tables = tomllib.loads(EVERYTHING)
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    with suppress(Misconfigured):
        assert loading.parse(tables, None, {}).access()
