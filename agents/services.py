"""The shared objects that agents use: the store, the model, the ledger, the sandbox and so on."""

from collections.abc import Collection, Sequence
from pathlib import Path

from agents.config.settings import CrewSettings
from agents.knowledge.skill_folders import SkillFolders
from agents.mcp.servers import McpServers
from agents.model.client import Model
from agents.model.health import ModelHealth
from agents.model.ledger import Ledger
from agents.repos.repo import Repo
from agents.sandbox.folder import Folder
from agents.sandbox.sandbox import Sandbox
from agents.sandbox.workbench import Workbench
from router.access import Access
from router.store import Database


class Services:
    def __init__(self, db: Database, access: Access, settings: CrewSettings, hidden: Sequence[Path]) -> None:
        """`hidden` are the config and the database, which no command may see."""
        self.db, self.access, self.settings = db, access, settings
        self._hidden = [*hidden, settings.team.workspace]
        self.model = Model(settings.model)
        self.health = ModelHealth(settings.model.configured)
        self.mcp = McpServers(settings.mcp, settings.program_secrets)
        self.skills = SkillFolders(settings.team.skills)
        self.config_version = 0
        self.reconfigure(CrewSettings.model_fields)

    def reconfigure(self, tables: Collection[str]) -> None:
        """Follow these tables of the config, which have changed. A call that is under way keeps the old object."""
        settings = self.settings
        self.config_version += 1
        self.ledger = Ledger(settings)
        self.mcp.configure(settings.mcp, settings.program_secrets)
        if "model" in tables or "models" in tables:
            self.model.configure(settings.model)
            self.health.configure(settings.model.configured)
        self.skills.folders = settings.team.skills
        if "sandbox" in tables:
            self.sandbox = Sandbox(settings.sandbox, self._hidden)
            self.workbench = Workbench(self.sandbox, settings.team.workspace / "workbench")
        if "sandbox" in tables or "repos" in tables:
            mirrors = settings.team.workspace / "mirrors"
            self.repos = {name: Repo(name, repo, mirrors, self.sandbox) for name, repo in settings.repos.items()}

    def folder(self, task_id: int, created_at: float) -> Folder:
        return Folder(self.settings.team.workspace / "tasks" / folder_name(task_id, created_at))


def folder_name(task_id: int, created_at: float) -> str:
    """The time keeps a new or restored database's task from inheriting an old task's files."""
    return f"{task_id}-{int(created_at * 1000):x}"
