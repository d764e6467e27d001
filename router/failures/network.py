"""Why a connection failed, whichever library made it. No text from here holds a URL, since one can hold a token."""

import os
import socket
import ssl
from collections.abc import Iterator

PROXY_LOGIN = "the proxy wants a login (407); put it in HTTPS_PROXY, as in http://USER:PASSWORD@proxy.example.com:3128"


def network_cause(error: BaseException) -> str:
    """The cause and its fix as a phrase, or "" if the error did not come from the network."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = getattr(cause, "verify_message", "") or "it cannot be verified"
            return f"its certificate was refused: {why}; to trust your own authority, name its file in SSL_CERT_FILE"
        if isinstance(cause, ssl.SSLError) and getattr(cause, "reason", None):
            return f"TLS failed: {str(cause.reason).lower().replace('_', ' ')}"
        if isinstance(cause, socket.gaierror):
            return "its host name was not found; behind a proxy, set HTTPS_PROXY"
        if status := _proxy_status(cause):
            return PROXY_LOGIN if status == "407" else f"the proxy refused the connection ({status}); check HTTPS_PROXY"
    for cause in causes:
        if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and (cause.errno or 0) > 0:
            by_proxy = any("Proxy" in type(each).__name__ for each in causes)
            return os.strerror(cause.errno or 0).lower() + (" by the proxy; check HTTPS_PROXY" if by_proxy else "")
    return "no answer in time" if any(isinstance(cause, TimeoutError) for cause in causes) else ""


def _proxy_status(error: BaseException) -> str:
    """aiohttp's error has the status in a field, and httpx's at the start of its text."""
    status = str(getattr(error, "status", error))[:3]
    return status if type(error).__name__.endswith("ProxyError") and status.isdecimal() else ""


def _causes(error: BaseException) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if id(cause := waiting.pop()) not in seen:
            seen.add(id(cause))
            yield cause
            inner = cause.exceptions if isinstance(cause, BaseExceptionGroup) else ()
            waiting += filter(None, (*inner, cause.__cause__ or cause.__context__))
