"""Looking at a whole database."""

from router.store import bulk


async def contents(url, without=()):
    async with bulk.opened(url) as tables:
        names = {row[0] for row in await tables.all(tables.tables_query)} - set(without)
        return {name: sorted(map(tuple, await tables.all(f"SELECT * FROM {name}")), key=repr) for name in names}


async def execute(url, *statements):
    async with bulk.opened(url, write=True) as tables:
        for statement in statements:
            await tables.all(statement)
