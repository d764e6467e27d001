"""Secrets are hidden wherever they can appear, and nothing else is altered."""

import io
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config import loading
from router.failures import Misconfigured
from router.text import redaction
from tests.agents.mcp.test_tools import SERVER
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.jobs import lines, recorder, sent_file
from tests.support.scenes import echo, says

SETTINGS = {
    "NODE_ENV": "production",
    "DB_HOST": "localhost",
    "JIRA_URL": "https://jira.example.com",
    "PROJECT_KEY": "OPS",
    "MAX_TOKENS": "4096",
    "TOKEN_FILE": "/run/secrets/token",
    "USE_AUTH": "true",
    "AUTH_MODE": "oauth",
    "TENANT_ID": "3f2b8c1e-9d4a-4c6b-8e7f-1a2b3c4d5e6f",
    "AWS_REGION": "eu-central-1",
    "S3_BUCKET": "companybackups2024",
    "REPLICA_HOST": "prodpostgres01eastus.example.com",
    "PROXY_BYPASS": "localhost,127.0.0.1",
    "SPACE_KEY": "PLATFORM",
    "AUTH": "jwt",
    "TMUX_SESSION": "dev",
    "GOOGLE_APPLICATION_CREDENTIALS": "/etc/gcp/reader.json",
}
SECRETS = {
    "GITHUB_TOKEN": "ghp_made-up-0123456789",
    "PGPASSWORD": "swordfish",
    "DB_PASS": "hunter2",
    "STRIPE_KEY": "sk_made_up_key",
    "VAULT_SECRET_ID": "6a174c20-f6de-a53c-74d2-6018fcceff64",
    "SESSION_ID": "9f8e7d6c5b4a39281706f5e4d3c2b1a0",
    "DB_PASS_PROD": "tangerine",
    "API_KEY_PROD": "k9-Ab3x_91Qz-77Lp_x0Tt",
    "ROOT_PASSWORD": "/x7!kQ#9zzLp",
    "HOOK": "https://hooks.example.com/T0/x8Kq2mN4vB7cR1tY9wZ3",
}


@pytest.fixture(autouse=True)
def no_earlier_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", [])


def desk(**env):
    return {"desk": {"command": SERVER[0], "args": SERVER[1:], "env": env, "read_only": ["*"]}}


def archives(content):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        (entry := tarfile.TarInfo("production.env")).size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("production.env", content)
    return {"a.tar": tar.getvalue(), "a.zip": zipped.getvalue()}


async def test_words_arguments_and_binary_files_pass_unaltered(crew, chat, model, tmp_path):
    loading.parse({"store": {"url": "postgresql://postgres:postgres@db.example.com/crew"}}, None, {})
    deploy = {"command": recorder(ran := tmp_path / "ran", "{env}", "{host}"), "params": {"env": {}, "host": {}}}
    await crew.start(mcp=desk(**SETTINGS, **SECRETS), runbooks={"deploy": deploy})
    words = f"is postgres or swordfish down {' '.join(SETTINGS.values())}"
    files = archives(f"NODE_ENV=production\nTOKEN={SECRETS['GITHUB_TOKEN']}".encode())
    chat.dm(ANN, f"{words} TOK1", files=files)
    await chat.wait_for("DONE1")
    assert words in model.requests[0].text
    assert await crew.db.column("SELECT data FROM files ORDER BY id") == list(files.values())
    chat.command(ANN, "/run deploy production db.localhost.postgres")
    assert await until(lambda: lines(ran)) == ['["production", "db.localhost.postgres"]']


async def test_a_choice_that_is_also_a_servers_setting_is_accepted(crew):
    deploy = {"command": ["echo", "deployed to", "{env}"], "params": {"env": {"choices": ["staging", "production"]}}}
    await crew.start(mcp=desk(NODE_ENV="production"), runbooks={"deploy": deploy})
    await says(crew, ANN, "/run deploy production", "deployed to production")


async def test_a_servers_secrets_are_hidden_in_its_results_and_its_settings_are_not(crew, chat, model):
    names = [*SETTINGS, *SECRETS]
    await crew.start(mcp=desk(**SETTINGS, **SECRETS), team={"tools": ["mcp_desk_*"]})
    tool = next(
        found.full_name for found in await until(crew.service.services.mcp.tools, 60) if found.name == "env.get"
    )
    model.on("read them", [Call(tool, name=name) for name in names], "Read.")
    await says(crew, ANN, "/task read them", "Read.")
    results = [result["content"] for result in model.requests[-1].results]
    assert results == [*SETTINGS.values(), *["[redacted]"] * len(SECRETS)]


async def test_a_secret_that_looks_like_a_setting_is_hidden_once_it_is_listed(crew, model):
    server = desk(LOGIN="open-sesame", BUCKET="team-backups")["desk"] | {"mask": ["open-sesame"]}
    await crew.start(mcp={"desk": server}, team={"tools": ["mcp_desk_*"]})
    tool = next(each.full_name for each in await until(crew.service.services.mcp.tools, 60) if each.name == "env.get")
    model.on("read them", [Call(tool, name="LOGIN"), Call(tool, name="BUCKET")], "Read.")
    await says(crew, ANN, "/task read them", "Read.")
    assert [result["content"] for result in model.requests[-1].results] == ["[redacted]", "team-backups"]


def test_a_listed_secret_can_come_from_a_variable_and_must_be_long_enough_to_hide():
    tables = {"mcp": {"desk": {"command": "desk", "args": ["env:LOGIN"], "mask": ["env:LOGIN"]}}}
    loading.parse(tables, None, {"LOGIN": "correct horse battery"})
    assert redaction.redact("with correct horse battery") == "with [redacted]"
    with pytest.raises(Misconfigured, match=r"\[mcp.desk\] mask: .* under 4 characters"):
        loading.parse(tables, None, {"LOGIN": "abc"})


@pytest.mark.parametrize("secret", ["hunter2", "4711", "swordfish", "a-long-and-random-s3cret\n"])
async def test_a_runbooks_secret_of_any_length_stays_out_of_the_chat(crew, chat, monkeypatch, secret):
    monkeypatch.setenv("DB_PASSWORD", secret)
    steps = [
        {"name": "keep", "command": ["sh", "-c", 'echo "x${DB_PASSWORD}x" | tee kept'], "secrets": ["DB_PASSWORD"]},
        {"name": "show", "command": ["cat", "kept"]},
    ]
    await crew.start(runbooks={"leak": {"steps": steps}})
    await says(crew, ANN, "/run leak", "x[redacted]")
    assert secret.strip() not in repr(
        [shown.text for shown in chat.shown] + await crew.db.column("SELECT result FROM tasks")
    )


@pytest.mark.parametrize("secret", ["on", "production"])
def test_start_up_refuses_a_secret_that_cannot_be_hidden_without_damage(monkeypatch, secret):
    monkeypatch.setenv("TARGET", secret)
    runbook = {"command": ["deploy", "--to", "production"], "secrets": ["TARGET"]}
    with pytest.raises(Misconfigured, match=r"\[runbooks.deploy\] secrets: TARGET"):
        loading.parse({"runbooks": {"deploy": runbook}}, None, {})


async def test_whoever_pastes_a_secret_is_told_and_no_command_runs_with_the_mask(crew, chat, model, tmp_path):
    key = model.settings()["api_key"]
    await crew.start(
        runbooks={"use": {"command": recorder(ran := tmp_path / "ran", "{value}"), "params": {"value": {}}}}
    )
    await says(crew, ANN, f"/run use {key}", "value holds one of this service's secrets")
    await chat.wait_for("I read it with that masked")
    assert lines(ran) == []


async def test_a_binary_file_that_holds_a_secret_is_withheld_rather_than_broken(crew, chat, model, bubblewrap):
    key = model.settings()["api_key"]
    make = Call("bash", command=rf"printf '\0%s%s' {key[:9]} {key[9:]} > leak.bin; printf '\0production' > fine.bin")
    model.on("pack it", make, [Call("attach_file", path=name) for name in ("leak.bin", "fine.bin")], echo)
    await crew.start(mcp=desk(**SETTINGS))
    await says(crew, ANN, "/task pack it", "leak.bin was not sent")
    assert await sent_file(chat, ".bin") == b"\0production"


@given(st.text("abred[] ", max_size=30), st.lists(st.text("abred", min_size=1, max_size=4), max_size=3))
def test_output_holds_no_given_secret_outside_a_mask(text, secrets):
    pieces = redaction.redact_output(text, secrets).split(redaction.MASK)
    assert not [secret for secret in secrets for piece in pieces if secret in piece]


@pytest.mark.parametrize(
    "address", ["host=db user=app password=marmalade", "Server=db;Uid=sa;Pwd=marmalade;Pooling=no"]
)
def test_the_password_in_a_connection_string_is_a_secret(address):
    assert set(loading.parse({"mcp": desk(DATABASE=address)}, None, {}).program_secrets) == {"marmalade"}


async def test_a_word_like_secret_is_hidden_from_another_runbooks_output(crew, monkeypatch, tmp_path):
    monkeypatch.setenv("DB_PASSWORD", "Tangerine2024")
    (log := tmp_path / "deploy.log").write_text("connect with Tangerine2024")
    deploy = {"command": ["deploy"], "secrets": ["DB_PASSWORD"]}
    await crew.start(runbooks={"deploy": deploy, "logs": {"command": ["cat", str(log)]}})
    await says(crew, ANN, "/run logs", "connect with [redacted]")


async def test_a_pdf_that_holds_a_secret_is_not_shown_to_the_model(crew, chat, model):
    await crew.start()
    chat.dm(ANN, "read TOK1", files={"a.pdf": f"%PDF-1.4 ({model.settings()['api_key']})".encode()})
    await chat.wait_for("DONE1")
    assert "is not shown: it holds one of this service's secrets" in model.requests[0].text
