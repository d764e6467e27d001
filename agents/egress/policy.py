"""Which hosts and connections one piece of work may reach. No name is resolved here, since DNS could carry data out."""

from urllib.parse import unquote

from agents.config import paths
from agents.config.connections import ConnectionSettings
from agents.config.hosts import Host, Pattern, as_address
from agents.config.settings import CrewSettings
from agents.egress import addresses, allowed
from agents.egress.allowed import Asker
from agents.egress.targets import Route, Target
from agents.sandbox.grants import Grants
from router.access import Role
from router.failures import Refused
from router.store import Reader


def route_through(name: str, connection: ConnectionSettings, target: Target) -> Route:
    """Refuses a target that the connection's credential is not for."""
    try:
        segments = paths.segments(target.path)
    except ValueError as error:
        raise Refused(f"The connection {name} refuses that path: {error}.") from None
    if (target.scheme, target.host) != (connection.scheme, connection.host) or not paths.starts_with(
        segments, connection.prefix
    ):
        raise Refused(f"The connection {name} reaches only what lies under {connection.url}.")
    # Servers may ignore case and decode slashes, so an exclusion covers those spellings too.
    readings = _split_at_slashes(segments), tuple(segment.lower().replace("/", "%2f") for segment in segments)
    for excluded in connection.exclude:
        if any(paths.starts_with(path, _split_at_slashes(paths.prefix_of(excluded))) for path in readings):
            raise Refused(f"The operator has excluded {excluded} from the connection {name}.")
    return Route(target, name=name, connection=connection)


def _split_at_slashes(segments: tuple[str, ...]) -> tuple[str, ...]:
    return tuple("/".join(segments).lower().split("/"))


class Policy:
    def __init__(self, db: Reader, settings: CrewSettings, asker: Asker | None, task_id: int, grants: Grants) -> None:
        """The task is 0 for the lead. With no asker, as for the workbench, only the config's hosts are open."""
        self._db, self._settings, self._asker, self._grants = db, settings, asker, grants
        self.task_id, self.limits = task_id, settings.sandbox
        self._is_member = asker is None or asker.role >= Role.member
        self.unrestricted = grants.network and self._is_member and not grants.foreign_code
        self._space = asker.origin.space if asker and self._is_member else ""

    @property
    def hosts(self) -> list[str]:
        """Those from the config. Like `connections`, they follow a reload, even in a command that is running."""
        sandbox = self._settings.sandbox
        for_members = (*sandbox.allow_hosts, *self._grants.allow_hosts) if self._is_member else ()
        return list(dict.fromkeys((*for_members, *sandbox.viewer_hosts)))

    @property
    def connections(self) -> dict[str, ConnectionSettings]:
        if not (asker := self._asker) or self._grants.foreign_code:
            return {}
        return {
            name: connection
            for name, connection in self._settings.connections.items()
            if asker.role >= Role[connection.role] and asker.may_use(connection.spaces)
        }

    @property
    def _patterns(self) -> list[Pattern]:
        return [Pattern.parse(host) for host in self.hosts]

    @property
    def written_in_full(self) -> list[Host]:
        """The operator's own hosts and ports, which may be private."""
        hosts = [pattern.host for pattern in self._patterns if not pattern.wildcard]
        with_ports = [Host(name, each) for name, port in hosts for each in ([port] if port else [443, 80])]
        return [*with_ports, *(connection.host for connection in self.connections.values())]

    async def from_chat(self, db: Reader | None = None) -> list[str]:
        return await allowed.open_to(db or self._db, self._space, self.task_id) if self._space else []

    async def admit(self, host: Host) -> None:
        """Refuse a tunnel to a host that no request could reach."""
        if host not in self.written_in_full:
            await self.as_a_host(Target("https", host, "/"))

    async def route(self, target: Target) -> Route:
        same_origin = [each for each in self.connections.items() if each[1].host == target.host]
        if not same_origin:
            return await self.as_a_host(target)
        raw = target.path.split("/")[1:]
        # The longest prefix wins, so a narrow connection's exclusions hold beside a wide one.
        name, connection = max(same_origin, key=lambda each: _fit(each[1], target.scheme, raw))
        try:
            return route_through(name, connection, target)
        except Refused as refusal:
            try:
                return await self.as_a_host(target)
            except Refused:
                raise refusal from None

    async def as_a_host(self, target: Target) -> Route:
        """A route without a credential."""
        host, secure = target.host, target.scheme == "https"
        if any(pattern.matches(host, target.scheme) for pattern in self._patterns if not pattern.wildcard):
            return Route(target)
        if self.unrestricted:
            if as_address(host.name):  # The resolver, which checks names, never sees an address.
                addresses.check(host.name, host.name, public_only=True)
            return Route(target, public_only=True)
        if await self._is_allowed_if_public(host if secure or host.port != 80 else Host(host.name, 443)):
            if not secure:
                raise Refused(f"{host.name} is allowed over HTTPS only.")
            return Route(target, public_only=True)
        raise Refused(f"{target.authority} is not an allowed host. {self._next_step(host)}")

    async def _is_allowed_if_public(self, host: Host) -> bool:
        if any(pattern.matches(host, "https") for pattern in self._patterns):
            return True
        # Read for each request, so that a withdrawal also stops a command that is running.
        return any(Pattern.parse(text).matches(host, "https") for text in await self.from_chat())

    def _next_step(self, host: Host) -> str:
        if self._asker and not self._space:
            return "A viewer's or an alert's work reaches only `[sandbox] viewer_hosts`."
        if not self._asker or as_address(host.name):
            return "The operator can add it to `[sandbox] allow_hosts`."
        return "Ask for it with request_host." if self.task_id else "An admin can allow it with `/hosts allow HOST`."


def _fit(connection: ConnectionSettings, scheme: str, raw_segments: list[str]) -> int:
    under = paths.starts_with(tuple(map(unquote, raw_segments)), connection.prefix)
    return len(connection.prefix) if under and scheme == connection.scheme else -1
