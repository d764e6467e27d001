"""The config table of the dashboard."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from router.config.settings import Secret, Table, Url, Words
from router.text.secret_forms import SHORTEST_SECRET

LOOPBACK = ("127.0.0.1", "::1", "localhost")
SHORTEST_EXPOSED_TOKEN = 16


class WebSettings(Table):
    host: str = Field("127.0.0.1", min_length=1, description="The address that the dashboard listens on.")
    port: int = Field(8470, ge=1, le=65535, description="Its port.")
    token: Secret | None = Field(None, description="The operator's login and the API's bearer token.")
    metrics_token: Secret | None = Field(None, description="A bearer token that opens `/metrics` and nothing else.")
    public_url: Url | None = Field(None, description="Its address as people reach it, behind a proxy.")
    allowed_hosts: Words = Field((), description="Other names that it answers to, such as a container's.")

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if not parts.scheme.startswith("http") or not parts.hostname or url.rstrip("/").count("/") > 2:
            raise ValueError("give the dashboard a host of its own, with no path, such as https://crew.example.com")
        return f"{parts.scheme}://{parts.netloc.lower()}"

    @model_validator(mode="after")
    def _check_token_lengths(self) -> Self:
        shortest = SHORTEST_EXPOSED_TOKEN if self.public_url or self.host not in LOOPBACK else SHORTEST_SECRET
        for key, token in (("token", self.token), ("metrics_token", self.metrics_token)):
            if token is not None and len(token) < shortest:
                raise ValueError(f"{key} needs at least {shortest} characters; `openssl rand -hex 24` makes one")
        return self

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        bracketed = f"[{host}]" if ":" in host else host
        return self.public_url or f"http://{bracketed}:{self.port}"

    @property
    def names(self) -> set[str]:
        """The hosts that a request may be addressed to."""
        public = urlsplit(self.url).hostname or self.host
        return {name.lower() for name in (*LOOPBACK, self.host, public, *self.allowed_hosts)}

    @property
    def login_key(self) -> str:
        """Logins are stored under this key, so changing the token signs everyone out."""
        return self.token.get_secret_value() if self.token else ""
