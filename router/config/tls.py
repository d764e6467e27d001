"""Which certificates outgoing connections trust."""

import ssl
from functools import cache
from pathlib import Path


@cache
def trusted(ca_file: Path | None = None) -> ssl.SSLContext:
    """The authorities in `ca_file`, or else the system's and `SSL_CERT_FILE`'s. The first call blocks to read them."""
    context = ssl.create_default_context(cafile=ca_file)
    # Python 3.13 turns this on, and then refuses the many company authorities that lack a key usage or a key id.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
