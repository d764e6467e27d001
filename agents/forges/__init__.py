"""GitHub, GitLab and Gitea behind one protocol. The host makes every call, so the sandbox never holds a token."""

from agents.config.forges import ForgeSettings
from agents.forges.protocol import Forge


def make_forge(name: str, settings: ForgeSettings) -> Forge | None:
    """The forge of `[repos.NAME]`, or None for a plain remote. Keep it, since it caches, and close it at the end."""
    if not settings.forge_kind:
        return None
    # Imported here, so that a crewline without a forge starts no slower.
    from agents.forges import client, gitea, github, gitlab

    match settings.forge_kind:
        case "github":
            return client.Client(github.GitHub(name, settings))
        case "gitlab":
            return client.Client(gitlab.GitLab(name, settings))
        case "gitea":
            return client.Client(gitea.Gitea(name, settings))
