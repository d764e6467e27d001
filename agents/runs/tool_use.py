"""Carrying out one tool call: rights, approval, the tool itself, and saving its result."""

import hashlib
from collections import Counter
from dataclasses import replace
from typing import Any

import structlog

from agents.board import requests
from agents.board.requests import Need, Waiting
from agents.runs.run import Run
from agents.tools.outside import call_as_text
from agents.tools.tool import Result, Tool
from router import audit
from router.codec import Json, dump
from router.errors import LeaseLost, Refused, StoreError
from router.redaction import redact
from router.store.database import Tx

log = structlog.get_logger()
MAX_IDENTICAL_FAILURES = 3
INTERRUPTED = (
    "Interrupted: the service stopped while this call ran, so it may or may not have taken effect. "
    "Find out before you repeat it."
)


class ToolUse:
    def __init__(self, run: Run) -> None:
        self._run, self._db = run, run.caller.kit.db
        self._failures: Counter[int] = Counter()

    async def carry_out(self, call: Json, started: bool) -> bool:
        """True if the run has ended."""
        run, caller = self._run, self._run.caller
        caller.key = (
            f"{run.transcript.generation}:{len(run.transcript.steps) - len(run.transcript.since_reply())}:{call['id']}"
        )
        tool = run.tools.get(call["name"])
        try:
            if started and not (tool and tool.harmless):
                raise Refused(INTERRUPTED)
            if tool is None:
                raise Refused(f"You have no tool named {call['name']}.")
            args = tool.parse(call["input"])
            await self._approved(tool, call, args)
            if tool.transact:
                async with self._db.transaction() as tx:
                    await self._permitted(tx, tool)
                    return await self._save(tx, call, _as_result(await tool.transact(caller, tx, args)))
            result = await self._act(tool, call, args)
        except Waiting as waiting:
            async with self._db.transaction() as tx:
                await run.fence(tx)
                await run.wait(tx, waiting.need)
            return True
        except Refused as refusal:
            result = Result(str(refusal), is_error=True)
        result = replace(result, text=await run.shortened(result.text, call["id"]))
        async with self._db.transaction() as tx:
            await run.fence(tx)
            return await self._save(tx, call, result)

    async def _permitted(self, tx: Tx, tool: Tool) -> None:
        await self._run.fence(tx)
        self._check_role(tool)

    def _check_role(self, tool: Tool) -> None:
        role = self._run.caller.role
        if role < tool.role:
            raise Refused(f"{tool.name} needs the rights of {tool.role.phrase}; this work has those of {role.phrase}.")

    async def _approved(self, tool: Tool, call: Json, args: Any) -> None:
        """Return only if the call needs no approval, or a person has approved exactly this."""
        caller = self._run.caller
        caller.approved = None
        if caller.task is None:
            return
        self._check_role(tool)
        need = await tool.approval(caller, args) if tool.approval else None
        policy = None if tool.name.startswith("runbook_") else caller.kit.settings.approval_of_tool(tool.name)
        if need is None and policy:
            need = Need("", "approval", call_as_text(tool.name, call["input"]), policy=policy)
        if need:
            key = f"{caller.key}:{hashlib.sha256(need.text.encode()).hexdigest()}"
            request = await requests.require(self._db, caller.task, replace(need, key=key))
            if request.state != "granted":
                raise Refused(f"Not approved, and not run. {request.answer}")
            caller.approved = request

    async def _act(self, tool: Tool, call: Json, args: Any) -> Result:
        run, caller = self._run, self._run.caller
        assert tool.act
        async with self._db.transaction() as tx:
            await self._permitted(tx, tool)
            await run.starting(tx, call)
            await run.transcript.mark(tx, "started", call["id"])
            if caller.approved or not tool.harmless:
                detail = f"{caller.name}: {tool.name} {dump(call['input'])[:1000]}"
                await audit.record(tx, caller.origin.person, "ran", caller.origin.space, detail, caller.own_task.id)
        try:
            return _as_result(await tool.act(caller, args))
        except (Refused, StoreError, LeaseLost):
            raise
        except Exception as error:
            log.exception("a tool broke", tool=tool.name)
            return Result(f"The tool broke: {error!r}", is_error=True)

    async def _save(self, tx: Tx, call: Json, result: Result) -> bool:
        run = self._run
        if result.waits_for:
            await run.wait(tx, result.waits_for)
            return True
        text = redact(result.text) or "(no output)"
        content = [{"type": "text", "text": text}, *result.blocks] if result.blocks else text
        block = {"type": "tool_result", "tool_use_id": call["id"], "content": content}
        if result.then:
            await result.then(tx)
        await run.transcript.append(tx, "result", [block | ({"is_error": True} if result.is_error else {})])
        if not result.is_error:
            self._failures.clear()
            return result.ends_run
        self._failures[same := hash((call["name"], dump(call["input"]), text))] += 1
        if self._failures[same] < MAX_IDENTICAL_FAILURES:
            return False
        reason = f"Stopped, because {call['name']} failed the same way {MAX_IDENTICAL_FAILURES} times: {text[:300]}"
        await run.fail(tx, reason, final=True)
        return True


def _as_result(outcome: str | Result) -> Result:
    return Result(outcome) if isinstance(outcome, str) else outcome
