"""Carrying out one tool call: rights, approval, the tool itself, and saving its result."""

from collections import Counter
from dataclasses import replace
from typing import Any

from agents.board.requests import Waiting
from agents.model.client import text_of
from agents.model.transcript import Entry
from agents.runtime.call_approval import require_approval
from agents.runtime.run import Run
from agents.tools.tool import Result, Tool
from router.access import audit
from router.failures import LeaseLost, Refused, StoreError, Unavailable, log
from router.store import Json, Tx, dump, load
from router.text import clipped, redact

MAX_IDENTICAL_FAILURES = 3
REASON_CHARACTERS = 4000
INTERRUPTED = (
    "Interrupted: the service stopped while this call ran, so it may or may not have taken effect. "
    "Find out before you repeat it."
)


class ToolUse:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._failures: Counter[int] = Counter()

    async def carry_out(self, call: Json, started: bool) -> bool:
        """True if the run has ended."""
        run, caller = self._run, self._run.caller
        run.check_config()
        replied_at = len(run.transcript.steps) - len(run.transcript.since_reply())
        caller.key = f"{run.transcript.generation}:{replied_at}:{call['id']}"
        caller.reason = _reason_for(call, run.transcript.since_reply()[0])
        tool = run.tools.get(call["name"])
        interrupted = started and not (tool and tool.harmless)
        try:
            if interrupted:
                raise Refused(INTERRUPTED)
            if tool is None:
                raise Refused(f"You have no tool named {call['name']}.")
            call = call | {"input": tool.own_arguments(call["input"])}
            args = tool.parse(call["input"])
            await require_approval(caller, tool, call, args)
            if tool.transact:
                async with run.transaction() as tx:
                    await self._permitted(tx, tool)
                    if caller.approved:
                        await self._record(tx, call)
                    result = _as_result(await tool.transact(caller, tx, args))
                    return await self._save(tx, call, result) or await run.made_progress(tx)
            result = await self._act(tool, call, args)
        except Waiting as waiting:
            async with run.transaction() as tx:
                await run.fence(tx)
                await run.wait(tx, waiting.new_request)
            return True
        except Refused as refusal:
            if isinstance(refusal, Unavailable) and caller.approved and tool and tool.harmless:
                raise  # The task waits out the outage and repeats the call, so that the approval is not wasted.
            result = Result(str(refusal), is_error=True)
        if not result.paged:
            result = replace(result, text=await run.shortened(result.text, call["id"]))
        async with run.transaction() as tx:
            await run.fence(tx)
            return await self._save(tx, call, result) or (not interrupted and await run.made_progress(tx))

    async def _permitted(self, tx: Tx, tool: Tool) -> None:
        await self._run.fence(tx)
        tool.check_role(self._run.caller.role)

    async def _record(self, tx: Tx, call: Json) -> None:
        caller = self._run.caller
        detail = f"{caller.name}: {call['name']} {redact(dump(call['input']))[:1000]}"
        await audit.record(
            tx, caller.origin.person, "ran", caller.origin.space, detail, caller.task.id if caller.task else None
        )

    async def _act(self, tool: Tool, call: Json, args: Any) -> Result:
        run, caller = self._run, self._run.caller
        assert tool.act
        async with run.transaction() as tx:
            await self._permitted(tx, tool)
            await run.starting(tx, call | {"input": _redacted(call["input"])}, tool.outside or bool(caller.approved))
            await run.transcript.mark(tx, "started", call["id"])
            if caller.approved or not tool.harmless:
                await self._record(tx, call)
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
            return result.ends_run or (not run.transcript.open_calls() and await run.ends_after_calls(tx))
        same = hash((call["name"], dump(call["input"]), text))
        self._failures[same] += 1
        if self._failures[same] < MAX_IDENTICAL_FAILURES:
            return False
        reason = f"Stopped, because {call['name']} failed the same way {MAX_IDENTICAL_FAILURES} times: {text[:300]}"
        await run.fail(tx, reason, final=True)
        return True


def _reason_for(call: Json, reply: Entry) -> str:
    """What the agent wrote in the same turn, such as its diagnosis, and then the call's own `reason`."""
    said = [text_of(load(reply.content)), str(call["input"].get("reason") or "").strip()]
    return clipped(redact("\n\n".join(dict.fromkeys(filter(None, said)))), REASON_CHARACTERS)


def _redacted(arguments: Json) -> Json:
    return {name: redact(value) if isinstance(value, str) else value for name, value in arguments.items()}


def _as_result(outcome: str | Result) -> Result:
    return Result(outcome) if isinstance(outcome, str) else outcome
