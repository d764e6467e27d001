"""The certificate authority that sandboxes trust. Its key is made in memory, and ends with the process.

Everything here blocks for a moment, the import too, so use it from a thread.
"""

import ssl
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID

from agents.config.hosts import as_address
from agents.sandbox.process import scratch_file


class Authority:
    def __init__(self, name: str = "crewline proxy") -> None:
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), _named(name)
        signs = x509.KeyUsage(False, False, False, False, False, True, True, False, False)  # Certificates and lists.
        certificate = (
            self._certificate(self._name, self._key, days=3650)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs, critical=True)
            .sign(self._key, hashes.SHA256())
        )
        self.pem = certificate.public_bytes(Encoding.PEM)
        entry = pkcs12.PKCS12Certificate(certificate, b"crewline")
        self.java_truststore = pkcs12.serialize_java_truststore([entry], NoEncryption())

    def server_context(self, hosts: Sequence[str]) -> ssl.SSLContext:
        """For a server with these names or addresses. It refuses a client that asks for another name."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.IPAddress(address) if (address := as_address(host)) else x509.DNSName(host) for host in hosts]
        certificate = (
            self._certificate(_named("crewline"), key, days=30)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        with scratch_file(private + certificate.public_bytes(Encoding.PEM)) as file:
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")  # It takes only a path.
        context.set_alpn_protocols(["http/1.1"])
        # This leg never leaves the sandbox's loopback, so it gets the cheapest cipher. Only TLS 1.2 lets us choose it.
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("ECDHE-ECDSA-AES128-GCM-SHA256")
        context.sni_callback = lambda _, name, __: (
            None if name is None or name.lower().removesuffix(".") in hosts else ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME
        )
        return context

    def _certificate(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, days: int) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder(self._name, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=days))  # The clock may be put back.
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


OURS = Authority()


@lru_cache(maxsize=256)
def server_context(hosts: tuple[str, ...], today: date) -> ssl.SSLContext:
    """The date is part of the cache's key, so that no certificate is kept until it expires."""
    return OURS.server_context(hosts)
