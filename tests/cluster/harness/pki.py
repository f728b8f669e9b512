"""Throwaway certificates."""

import datetime
import ipaddress
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


@dataclass
class KeyPair:
    cert: Path
    key: Path


def _host(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Authority:
    def __init__(self, folder, name="authority"):
        self._folder = Path(folder)
        self._issuer = None
        self.cert = self.issue(name).cert

    def issue(self, name, hosts=(), groups=(), in_days=0):
        """For a server under `hosts`, or for the Kubernetes user `name` in `groups`. It is valid for a day either
        side of the moment `in_days` from now."""
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name),
                             *(x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups)])
        is_authority = self._issuer is None
        issuer, signing_key = self._issuer = self._issuer or (subject, key)
        now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
        now += in_days * day
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        builder = builder.not_valid_before(now - day).not_valid_after(now + day)
        builder = builder.add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        if hosts:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(_host, hosts)), critical=False)

        pair = KeyPair(self._folder / f"{name}.crt", self._folder / f"{name}.key")
        pem = serialization.Encoding.PEM
        pair.cert.write_bytes(builder.sign(signing_key, hashes.SHA256()).public_bytes(pem))
        pair.key.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL,
                                               serialization.NoEncryption()))
        return pair
