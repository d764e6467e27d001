"""Which certificates outgoing connections trust."""

import ssl
from functools import cache


@cache
def trusted() -> ssl.SSLContext:
    """The system's authorities, and those in `SSL_CERT_FILE`. The first call reads them, which blocks for a moment."""
    context = ssl.create_default_context()
    # Python 3.13 turns this on, and then refuses the many company authorities that lack a key usage or a key id.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
