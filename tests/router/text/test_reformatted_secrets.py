"""A runbook's secret stays hidden when a program reformats it, and the text around it stays as it was."""

import json
import sys
from base64 import b64encode

import pytest

from bot.config import loading
from router.text import redaction
from router.text.colours import without_colours
from tests.support.crew import ANN

KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cK=\nAg==\n-----END KEY-----"
PASSWORD = 'it\'s "my" pa\\s$é'
ACCOUNT = {
    "type": "service_account",
    "host": "db.c9ak3iq32x7z.example.com",
    "login": {"password": "clementine", "tokens": [], "recovery": ["x8Kq2mN4vB7cR1tY"]},
    "private_key": KEY,
}
KUBECONFIG = "apiVersion: v1\nusers:\n- name: deployer\n  user:\n    token: 'tangerine'\n"
PYTHON = f"{sys.executable} -c 'import json, os, shlex; s = os.environ[\"SECRET\"]; print(%s)'"


@pytest.fixture(autouse=True)
def no_earlier_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", [])


def masked(text, **runbook):
    config = loading.parse({"runbooks": {"a": {"command": ["a"], **runbook}}}, None, {})
    return redaction.redact_output(text, config.program_secrets)


@pytest.mark.parametrize(
    ("secret", "printed"),
    [
        (
            KEY,
            {
                "echo $SECRET": "[redacted]",
                "echo \"$SECRET\" | tr -d '\\n'; echo": "[redacted]",
                "echo \"$SECRET\" | sed 's/^/  /'": "  [redacted]",
                "echo \"$SECRET\" | sed '$!s/$/\\r/'": "[redacted]",
                'echo "$SECRET" | grep -n -m2 A': "2:[redacted]\n3:[redacted]",
            },
        ),
        (
            PASSWORD,
            {
                '(set -x; : "$SECRET")': "+ : '[redacted]'",
                "export -p | grep SECRET=": 'declare -x SECRET="[redacted]"',
                "printf '%q\\n' \"$SECRET\"": "[redacted]",
                PYTHON % "[s], shlex.quote(s), json.dumps(s)": "['[redacted]'] '[redacted]' \"[redacted]\"",
                'echo "$SECRET" | grep --color=always my': "[redacted]",
                "printf '\\033[1;31mfailed\\033(B\\033[m\\n'": "failed",
            },
        ),
    ],
    ids=["key", "password"],
)
async def test_what_real_programs_print_reaches_the_chat_masked(crew, chat, monkeypatch, secret, printed):
    monkeypatch.setenv("SECRET", secret)
    command = ["bash", "-c", "\n".join(printed)]
    await crew.start(runbooks={"leak": {"command": command, "secrets": ["SECRET"], "env": {"LANG": "C.UTF-8"}}})
    chat.command(ANN, "/run leak")
    assert (await crew.task(1, "completed")).result == "\n".join(printed.values())


@pytest.mark.parametrize(
    ("user", "left"), [("ad", "YWQ6[redacted]g=="), ("bob", "Ym9iOm[redacted]I="), ("root", "cm9vdDp[redacted]")]
)
def test_a_basic_header_keeps_only_its_user(user, left):
    header = f"Basic {b64encode(f'{user}:hunter2'.encode()).decode()}"
    assert redaction.redact_output(header, ["hunter2"]) == f"Basic {left}"


@pytest.mark.parametrize(
    ("secret", "hidden", "kept"),
    [
        (json.dumps(ACCOUNT), ["clementine", "x8Kq2mN4vB7cR1tY", KEY, KEY.split("\n")[1]], ACCOUNT["host"]),
        (json.dumps(ACCOUNT, indent=2), ["clementine"], '"type": "service_account",'),
        (KUBECONFIG, ["tangerine"], "apiVersion: v1 deployer"),
        ("[default]\nregion=eu-central-1\nexport DB_PASS=kumquat", ["kumquat"], "[default] region=eu-central-1"),
        (
            'DB_PASS="kum #quat"  # Ann\'s\nPIN=4711 # new\nPW=fig #tree',
            ["kum #quat", "4711", "fig #tree"],
            "Ann's new",
        ),
        ("COOKIE_DOMAIN=example.com\nTOKEN_EXPIRY=3600\nJWT_SECRET=kumquat", ["kumquat"], "example.com 13600"),
        (f"clusters:\n- name: k8s-prod-us-east1\n{KUBECONFIG}", ["tangerine"], "k8s-prod-us-east1"),
        ("postgres://app:kum%40quat@db.example.com/shop", ["kum%40quat", "kum@quat"], "app db.example.com shop"),
        ("postgres://postgres:postgres@db.example.com/shop", [], "postgres is up"),
        (KEY, [], "-----BEGIN KEY-----\nAg==\n-----END KEY-----"),
    ],
)
def test_the_secret_parts_are_masked_alone_and_the_others_are_not(monkeypatch, secret, hidden, kept):
    monkeypatch.setenv("SECRET", secret)
    assert masked(" | ".join([*hidden, kept]), secrets=["SECRET"]) == "[redacted] | " * len(hidden) + kept


@pytest.mark.parametrize("name", ["SSHPASS", "REDISCLI_AUTH", "DBPASS", "DBPWD"])
def test_a_variable_that_is_named_as_a_password_is_masked_even_if_it_is_a_word(name):
    assert masked("with swordfish", env={name: "swordfish"}) == "with [redacted]"


def test_a_services_key_is_masked_and_other_kinds_of_key_are_not():
    settings = {
        "CACHE_KEY": "9f8e7d6c5b4a39281706f5e4",
        "SORT_KEY": "created_at",
        "FLAG_KEY": "new-checkout-flow",
        "REDIS_KEY": "jobs:pending",
        "BACKUP_KEY": "nightly/db.tar.gz",
        "SSH_KEY": "id_ed25519",
        "SMTP_AUTH": "login",
        "PROXY_BYPASS": "localhost",
        "GIT_ASKPASS": "echo",
        "TMUX_SESSION": "deploy-2024",
    }
    shown = " ".join(settings.values())
    assert masked(f"sk_made_up_key {shown}", env=settings | {"STRIPE_KEY": "sk_made_up_key"}) == f"[redacted] {shown}"


def test_only_a_terminals_codes_are_removed():
    link = "\x1b]8;;https://example.com\x1b\\docs\x1b]8;;\x07"
    assert without_colours(f"\x1b[?25l\x1b[38;5;1ma[0m]\x1b[K\n{link}\t\x1b") == "a[0m]\ndocs\t\x1b"
