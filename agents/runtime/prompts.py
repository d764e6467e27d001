"""The system prompts. What varies between tasks goes in messages, so that the prompt stays cached."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from agents.config.settings import CrewSettings, TeammateSettings
from agents.model.transcript import Prompt
from agents.tools.tool import Tool

NO_REPLY = "NO_REPLY"
ONLY_WITH = re.compile(r"\[([\w+]+): ([^\]]*)\]")
"""In the instructions, `[tool: text]` is said only to an agent that has the tool, and `[changes: text]` only to one
whose work may change things. `[a+b: text]` needs both."""


def for_lead(settings: CrewSettings, tools: Mapping[str, Tool]) -> Prompt:
    return _prompt("lead", settings.team.name, settings.team.lead_prompt, False, *tools.values())


def for_teammate(
    settings: CrewSettings, teammate: TeammateSettings, tools: Mapping[str, Tool], may_change: bool
) -> Prompt:
    return _prompt("teammate", settings.team.name, teammate.prompt, may_change, *tools.values())


@lru_cache(maxsize=64)
def _prompt(agent: str, team: str, own: str, may_change: bool, *tools: Tool) -> Prompt:
    files = (Path(__file__).parent / "instructions" / f"{name}.md" for name in (agent, "everyone"))
    sections = [file.read_text(encoding="utf-8").format(team=team, no_reply=NO_REPLY) for file in files]
    has = {tool.name for tool in tools} | ({"changes"} if may_change else set())
    sections = [ONLY_WITH.sub(lambda found: found[2] * has.issuperset(found[1].split("+")), text) for text in sections]
    sections += [f"# Your own instructions\n\n{own}"] if own else []
    return Prompt("\n".join(sections).strip(), [tool.definition for tool in tools])
