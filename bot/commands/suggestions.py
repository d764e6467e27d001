"""Completions for commands' typed options."""

from agents.automation.schedules import storage
from agents.board import decisions, formatting, views
from agents.board.permissions import Principal
from agents.board.views import Filter
from agents.team import roster
from bot.config.schema import Config
from router.access.access import Access
from router.platforms.protocol import Subject
from router.store.database import Reader

MOST, LOOKED_AT = 25, 200


async def suggest(
    db: Reader, config: Config, access: Access, principal: Principal, subject: Subject, typed: str
) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    match subject if principal.may("look") else "text":
        case "task":
            found = [
                (formatting.line(task), str(task.id))
                for task in await views.listing(db, principal, Filter(), LOOKED_AT)
            ]
        case "request":
            waiting = await decisions.waiting_for(db, access, principal)
            found = [(f"{request.number} {request.kind}: {task.title}", request.number) for task, request in waiting]
        case "teammate":
            team = [mate for mate in await roster.serving(db, principal.origin.space) if mate.lasting]
            found = [(f"{mate.name} ({mate.settings.role})", mate.name) for mate in team]
        case "runbook":
            allowed = {
                name: runbook for name, runbook in config.all_runbooks.items() if principal.role >= runbook.least_role
            }
            found = [(f"{name} {runbook.description}".strip(), name) for name, runbook in allowed.items()]
        case "schedule":
            found = [
                (f"{entry.id} {entry.title}", str(entry.id))
                for entry in await storage.listing(db, principal, LOOKED_AT)
            ]
    return [(label, value) for label, value in found if typed.strip().lower() in label.lower()][:MOST]
