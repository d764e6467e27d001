"""What is true of an agent's work. Each family of tools says what it can reach, in a function named `facts`."""

from agents.tools.catalog import FAMILIES
from agents.tools.tool import Caller
from router.store import Reader

SOURCES = [family.facts for family in FAMILIES if hasattr(family, "facts")]


async def gather(caller: Caller, db: Reader) -> list[str]:
    return [text for source in SOURCES if (text := await source(caller, db))]
