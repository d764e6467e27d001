"""Turning a forge's refusal into the cause and the next step."""

from collections.abc import Iterator
from dataclasses import dataclass

import orjson

from agents.forges.protocol import NotFound, RateLimited
from router.failures import Refused, Unavailable
from router.text import duration, one_line


class Forbidden(Refused):
    """The token is valid, but lacks a right."""


class Expired(Unavailable):
    """The forge does not accept the token."""


class Moved(Refused):
    """The forge answered with a redirect."""


@dataclass(frozen=True, slots=True)
class ErrorMessages:
    forge: str
    repo: str
    project: str
    credentials: str
    """The keys to check when they are refused."""
    rights: str
    """What a token needs."""

    @property
    def table(self) -> str:
        return f"[repos.{self.repo}]"

    def refusal(self, status: int, message: str) -> Refused:
        said = f"HTTP {status}: {message}" if message else f"HTTP {status}"
        if status == 401:
            return Expired(
                f"{self.forge} does not accept the credentials of repository {self.repo} ({said}). "
                f"They may have expired: replace {self.credentials} under {self.table}."
            )
        if status == 403:
            return Forbidden(f"{self.forge} refused the token of repository {self.repo} ({said}). {self.rights}")
        if status == 404:
            return NotFound(
                f"{self.forge} did not find {self.project}, or hides it from the token ({said}). "
                f"Check `url`, `forge`, `api_url` and {self.credentials} under {self.table}."
            )
        if status < 400:
            return Moved(
                f"{self.forge} redirected a request about {self.project} (HTTP {status}), and a token never follows a "
                f"redirect. If the repository was renamed or moved, update `url` and `api_url` under {self.table}."
            )
        if status >= 500 or status in (407, 408):
            return Unavailable(f"{self.forge} failed to answer for repository {self.repo} ({said}). Try again later.")
        return Refused(f"{self.forge} refused a request about repository {self.repo} ({said}).")

    def rate_limited(self, seconds: float) -> RateLimited:
        return RateLimited(
            f"The token of repository {self.repo} has reached {self.forge}'s rate limit. Try again in "
            f"{duration(seconds)}. If this is frequent, give crewline a token that nothing else uses.",
            seconds,
        )

    def unreachable(self, cause: str) -> Unavailable:
        return Unavailable(
            f"{self.forge} could not be reached for repository {self.repo}: {cause}. "
            f"If this persists, check `url` and `api_url` under {self.table}."
        )

    def unreadable(self) -> Unavailable:
        return Unavailable(
            f"The answer about repository {self.repo} is not one that {self.forge}'s API gives. "
            f"If this persists, check `forge` and `api_url` under {self.table}."
        )

    def too_large(self, limit: str) -> Refused:
        return Refused(f"{self.forge}'s answer about repository {self.repo} has over {limit}. Read it on {self.forge}.")


def message_in(body: bytes) -> str:
    """The forge's own explanation. A page of HTML, as from a proxy, has none."""
    try:
        return one_line("; ".join(_messages(orjson.loads(body), 4)), 400)
    except orjson.JSONDecodeError:
        return ""


def _messages(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    elif isinstance(value, list) and depth:
        for inner in value:
            yield from _messages(inner, depth - 1)
    elif isinstance(value, dict) and depth:
        named = [value[key] for key in ("message", "error", "error_description", "errors") if value.get(key)]
        fields = [f"{key} {inner}" for key, inner in value.items() if inner and not key.endswith("url")]
        yield from _messages(named or fields, depth)
