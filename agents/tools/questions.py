"""Asking a person."""

from typing import Annotated

from pydantic import Field

from agents.board import NewRequest, Terms, requests
from agents.tools.tool import Arguments, Caller, Result, tool
from router.store import Tx


class Ask(Arguments):
    question: str = Field(min_length=1, max_length=10_000, description="It must make sense on its own")
    choices: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(
        [], max_length=4, description="Answers to offer as buttons. People can also type their own"
    )


@tool("look")
async def ask_person(caller: Caller, tx: Tx, args: Ask) -> Result:
    """Ask in the task's thread and wait, for days if need be. The result is the person's answer."""
    new_request = NewRequest(caller.key, "question", args.question, Terms(tuple(args.choices)), caller.reason or None)
    request = await requests.require(tx, caller.own_task, new_request)
    return Result(request.answer, is_error=request.state != "granted")
