import pytest
from pydantic import ValidationError

from agents.config.forges import ForgeSettings
from agents.forges import make_forge

OWN = "https://git.example.com"


@pytest.mark.parametrize(
    ("url", "more", "kind", "root", "project"),
    [
        ("https://GitHub.com/acme/api.git/", {}, "github", "https://api.github.com", "acme/api"),
        ("git@github.com:acme/api.git", {}, "github", "https://api.github.com", "acme/api"),
        ("ssh://git@ssh.github.com:443/acme/api", {}, "github", "https://api.github.com", "acme/api"),
        ("https://acme.ghe.com/acme/api", {}, "github", "https://api.acme.ghe.com", "acme/api"),
        (f"{OWN}:8443/acme/api", {"forge": "GitHub"}, "github", f"{OWN}:8443/api/v3", "acme/api"),
        ("git@gitlab.com:acme/back/api.git", {}, "gitlab", "https://gitlab.com/api/v4", "acme/back/api"),
        (f"{OWN}/lab/a/b", {"forge": "gitlab", "api_url": f"{OWN}/lab/api/v4/"}, "gitlab", f"{OWN}/lab/api/v4", "a/b"),
        (f"{OWN}/tea/acme/api.git", {"forge": "gitea"}, "gitea", f"{OWN}/tea/api/v1", "acme/api"),
        ("ssh://git@git.example.com:2222/acme/api.git", {"forge": "gitea"}, "gitea", f"{OWN}/api/v1", "acme/api"),
        ("https://codeberg.org/acme/api", {}, "gitea", "https://codeberg.org/api/v1", "acme/api"),
    ],
)
def test_the_forge_and_its_api_follow_from_the_url(url, more, kind, root, project):
    settings = ForgeSettings(url=url, token="secret", **more)
    assert (settings.forge_kind, settings.api_root, settings.project) == (kind, root, project)


@pytest.mark.parametrize(
    "table",
    [
        {"url": "/srv/git/api.git"},
        {"url": "/srv/git/a:b.git", "token": "secret"},
        {"url": "[git@git.example.com:2222]:acme/api.git", "token": "secret"},
        {"url": "https://github.com/acme/api"},
        {"url": "https://github.com/acme/api", "token": "secret", "forge": "none"},
        {"url": "https://github.com.example.com/acme/api", "token": "secret"},
    ],
)
def test_a_plain_remote_has_no_forge(table):
    assert make_forge("api", ForgeSettings(**table)) is None


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"forge": "gitea"}, "needs a `token`"),
        ({"token": "secret", "api_url": f"{OWN}/api/v1"}, "set `forge`"),
        ({"token": "secret", "forge": "gitea", "api_url": "git.example.com"}, "write `api_url` like"),
        ({"token": "secret", "forge": "gitea", "api_url": "https://a:b@git.example.com"}, "no credentials"),
        ({"token": "secret", "forge": "gitea", "url": "/srv/git/api.git"}, "write `url` like"),
        ({"token": "secret", "forge": "gitea", "url": f"{OWN}/api"}, "write `url` like"),
        ({"token": "two\nlines", "forge": "gitea"}, "no spaces"),
        ({"forge": "github", "app_id": 12}, "needs both"),
        ({"forge": "github", "app_id": 12, "app_key": "key", "token": "secret"}, "either"),
        ({"forge": "gitlab", "app_id": 12, "app_key": "key"}, "are for GitHub"),
    ],
)
def test_keys_that_cannot_work_together_are_refused(table, words):
    with pytest.raises(ValidationError, match=words):
        ForgeSettings(**{"url": f"{OWN}/acme/api.git"} | table)
