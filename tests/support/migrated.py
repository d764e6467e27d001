"""Empty databases of the current format. Each is a copy, because migrating costs more than many a test does."""

import shutil

from router.store.opening import open_database


class MigratedDatabases:
    def __init__(self, folder):
        self._sqlite, self._postgres = folder / "template.db", None

    async def copy_to_file(self, path):
        if not self._sqlite.exists():
            await _migrate(f"sqlite:///{self._sqlite}")
        shutil.copy(self._sqlite, path)

    async def copy_on(self, server):
        """Returns the copy's URL."""
        self._postgres = self._postgres or await _migrate(await server.new_database())
        return await server.new_database(template=self._postgres)


async def _migrate(url):
    await (await open_database(url)).close()
    return url
