"""Completions for commands' typed options."""

from agents.automation.schedules import storage
from agents.board import Principal, decisions, formatting, views
from agents.board.views import Filter
from agents.team import roster
from bot.commands.runbooks import runnable
from bot.config.schema import Config
from router.access import Access
from router.platforms.protocol import Subject
from router.store import Reader

MAX_SUGGESTIONS, MAX_SEARCHED = 25, 200


async def suggest(
    db: Reader, config: Config, access: Access, principal: Principal, subject: Subject, typed: str
) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    match subject if principal.may("look") else "text":
        case "task":
            tasks = await views.listing(db, principal, Filter(), MAX_SEARCHED)
            found = [(formatting.line(task), str(task.id)) for task in tasks]
        case "request":
            waiting = await decisions.waiting_for(db, access, principal)
            found = [(f"{request.number} {request.kind}: {task.title}", request.number) for task, request in waiting]
        case "teammate":
            team = [mate for mate in await roster.serving(db, principal.origin.space) if mate.lasting]
            found = [(f"{mate.name} ({mate.settings.role})", mate.name) for mate in team]
        case "runbook":
            allowed = runnable(config, principal)
            found = [(f"{name} {runbook.description}".strip(), name) for name, runbook in allowed]
        case "schedule":
            schedules = await storage.listing(db, principal, MAX_SEARCHED)
            found = [(f"{entry.id} {entry.title}", str(entry.id)) for entry in schedules]
    return [(label, value) for label, value in found if typed.strip().lower() in label.lower()][:MAX_SUGGESTIONS]
