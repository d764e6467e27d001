"""Making the ordinary clients in a sandbox use the proxy, with no set-up."""

import asyncio
from collections import defaultdict
from functools import cache, partial

from agents.config.hosts import Host, as_address
from agents.egress.policy import Policy
from agents.egress.proxy import serving
from agents.sandbox.grants import Proxy
from router.store import Database

ADDRESS, PORT = "127.0.0.1", 3128
BUNDLE, TRUSTSTORE = "crewline-ca.pem", "crewline-ca.p12"
BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
)
# A command's own servers, such as those of its tests, are reached directly. Few clients understand the range.
OWN_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "sandbox", "127.0.0.0/8")
JAVA_OPTIONS = (
    *(f"-D{scheme}.proxyHost={ADDRESS} -D{scheme}.proxyPort={PORT}" for scheme in ("http", "https")),
    "-Dhttp.nonProxyHosts=localhost|*.localhost|127.*|[::1]|0.0.0.0|sandbox",
    f"-Djavax.net.ssl.trustStore=/etc/{TRUSTSTORE}",
    "-Daether.connector.http.useSystemProperties=true",  # Maven 3.9 ignores the others without it.
)
ENV = {
    **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), f"http://{ADDRESS}:{PORT}"),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(OWN_HOSTS)),
    **dict.fromkeys(BUNDLE_VARIABLES, f"/etc/{BUNDLE}"),
    "JAVA_TOOL_OPTIONS": " ".join(JAVA_OPTIONS),
    "NODE_USE_ENV_PROXY": "1",
    "npm_config_audit": "false",  # It is a POST, which would be refused.
    "npm_config_update_notifier": "false",
    "UV_CONCURRENT_DOWNLOADS": "16",  # Its default, for two hosts, passes `max_connections`.
}


async def proxy_for_commands(db: Database, policy: Policy) -> Proxy:
    local = _on_loopback(policy)
    return Proxy(
        addresses=[(ADDRESS, PORT), *local],
        env=ENV,
        etc_files=await asyncio.to_thread(_trust_files),
        serving=partial(serving, db, policy, [(), *map(tuple, local.values())]),
    )


def _on_loopback(policy: Policy) -> dict[tuple[str, int], list[Host]]:
    """Clients do not ask a proxy for loopback, so the proxy also listens at the operator's loopback addresses."""
    local = defaultdict(list)
    for host in dict.fromkeys(policy.written_in_full):
        address = as_address("127.0.0.1" if host.name == "localhost" else host.name)
        if address and address.is_loopback and host.port and (str(address), host.port) != (ADDRESS, PORT):
            local[str(address), host.port].append(host)
    return local


@cache
def _trust_files() -> dict[str, bytes]:
    from agents.egress.authority import OURS

    return {BUNDLE: OURS.pem, TRUSTSTORE: OURS.java_truststore}
