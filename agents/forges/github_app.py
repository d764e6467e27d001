"""Signing in as a GitHub App. Its key buys a token for one repository and one hour."""

import asyncio
import time
from datetime import datetime

from agents.config.forges import ForgeSettings
from agents.forges.api import Api
from agents.forges.errors import ErrorMessages
from agents.forges.protocol import NotFound
from router.failures import Unavailable

PERMISSIONS = {"contents": "write", "pull_requests": "write", "actions": "read", "checks": "read", "statuses": "read"}
"""All that a token gets, even if the App has more. Without `workflows`, a push cannot change what CI runs."""
RENEW_SECONDS = 600
"""A token is replaced this long before it expires, so that one that was given to git outlasts a slow clone."""


class App:
    def __init__(self, settings: ForgeSettings, api: Api, path: str, errors: ErrorMessages) -> None:
        self._settings, self._api, self._path, self._errors = settings, api, path, errors
        self._token, self._renew_at, self._lock = "", 0.0, asyncio.Lock()
        self.login = ""
        self.lacks: list[str] = []

    async def token(self) -> str:
        async with self._lock:
            if time.time() >= self._renew_at or self._token == self._api.rejected_token:
                await self._renew()
        return self._token

    async def _renew(self) -> None:
        proof = await asyncio.to_thread(self._sign)
        try:
            installation = await self._api.send("GET", f"{self._path}/installation", token=proof)
        except NotFound:
            raise NotFound(
                f"The GitHub App is not installed on {self._settings.project}, or there is no such repository. "
                f"Install it there, or check `url` under {self._errors.table}."
            ) from None
        # GitHub refuses to make a token with a permission that the App lacks.
        granted = installation["permissions"]
        asked = {
            name: "read" if granted[name] == "read" else PERMISSIONS[name] for name in PERMISSIONS if name in granted
        }
        wanted = {
            "repositories": [self._settings.project.partition("/")[2]],
            "permissions": asked or {"metadata": "read"},
        }
        made = await self._api.send("POST", f"/app/installations/{installation['id']}/access_tokens", wanted, proof)
        self._token, self.login = made["token"], f"{installation['app_slug']}[bot]"
        self._renew_at = datetime.fromisoformat(made["expires_at"]).timestamp() - RENEW_SECONDS
        self.lacks = [f"{name}: {level}" for name, level in PERMISSIONS.items() if asked.get(name) != level]

    def _sign(self) -> str:
        import jwt  # It loads OpenSSL's bindings, which only an App needs.

        assert self._settings.app_key
        # A variable often holds the key on one line. The minute allows for a clock that is ahead of GitHub's.
        key, issued = self._settings.app_key.get_secret_value().replace("\\n", "\n"), int(time.time()) - 60
        try:
            return jwt.encode({"iss": self._settings.app_id, "iat": issued, "exp": issued + 540}, key, "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise Unavailable(
                f"`app_key` under {self._errors.table} is not an RSA private key. Give it the contents of the .pem "
                "file that GitHub made for the App."
            ) from None
