"""The errors that every layer shares."""


class Refused(Exception):
    """A request that will not be carried out. The text tells whoever asked, person or model, why and what to do."""


class Unavailable(Refused):
    """An outside service is down, or refuses our credentials. Work that needs it waits, and uses no attempt."""


class Misconfigured(Exception):
    """A problem that only the operator can fix. The text names the setting and the fix."""


class StoreError(Exception):
    """The database is locked, full or out of reach. The work may be tried again."""


class LeaseLost(Exception):
    """The claim or lease behind a write has passed to someone else, so the write was refused."""
