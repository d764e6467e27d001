"""GitHub, GitLab and Gitea behind one protocol. The host makes every call, so the sandbox never holds a token."""

from importlib import import_module

from agents.config.forges import ForgeSettings
from agents.forges.protocol import Forge


def make_forge(name: str, settings: ForgeSettings) -> Forge | None:
    """The forge of `[repos.NAME]`, or None for a plain remote. Keep it, since it caches, and close it at the end."""
    if not settings.forge_kind:
        return None
    forge: Forge = import_module(f"agents.forges.{settings.forge_kind}").Client(name, settings)
    return forge
