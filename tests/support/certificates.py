"""A company's own certificate authority, as loosely made as many real ones."""

import datetime
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Authority:
    """`file` has its certificate, `with_key` its key too, and `localhost` a certificate and key that it signed."""

    def __init__(self, folder, name):
        self._name, self._key = x509.Name.from_rfc4514_string(f"CN={name}"), ec.generate_private_key(ec.SECP256R1())
        self.file, self.with_key, self.localhost = (folder / f"{name}{end}.pem" for end in ("", "-key", "-localhost"))
        own = self._signed(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None))
        self.file.write_bytes(own)
        self.with_key.write_bytes(own + _private(self._key))
        key, names = ec.generate_private_key(ec.SECP256R1()), x509.SubjectAlternativeName([x509.DNSName("localhost")])
        self.localhost.write_bytes(
            self._signed(x509.Name.from_rfc4514_string("CN=localhost"), key, names) + _private(key)
        )

    def _signed(self, subject, key, extension):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        return builder.add_extension(extension, critical=False).sign(self._key, hashes.SHA256()).public_bytes(PEM)

    def serving(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.localhost)
        return context


def _private(key):
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
