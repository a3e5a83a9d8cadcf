"""Key Vault over HTTPS and App Service's managed-identity endpoint, both on loopback.

In this process, use the `key_vault` fixture. Give another process `vault.env`.
"""

import ipaddress
import json
import secrets
import ssl
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.services import HOST

RESOURCE = "https://vault.azure.net"
_CHALLENGE = f'Bearer authorization="https://login.invalid/tenant", resource="{RESOURCE}"'


@dataclass
class KeyVault:
    secrets: dict[str, str]
    """By lower-case name. Change it at any time."""
    forbidden: set[str] = field(default_factory=set)
    reads: list[str] = field(default_factory=list)
    token_requests: list[dict[str, str]] = field(default_factory=list)
    token: str = "stub-token"
    """The only token that the vault takes, and the one that StubIdentity gives."""
    url: str = ""
    env: dict[str, str] = field(default_factory=dict)

    def answer_secret(self, method, url, headers, body):
        if headers["Authorization"] != f"Bearer {self.token}":
            return 401, _error("Unauthorized")
        name = url.path.split("/")[2].lower()
        if name in self.forbidden:
            return 403, _error("Forbidden")
        if method == "PUT":
            self.secrets[name] = json.loads(body)["value"]
        else:
            self.reads.append(name)
        if name not in self.secrets:
            return 404, _error("SecretNotFound")
        return 200, {"value": self.secrets[name], "id": f"{self.url}/secrets/{name}/1", "attributes": {}}

    def answer_token(self, method, url, headers, body):
        query = dict(parse_qsl(url.query))
        if (
            headers["X-IDENTITY-HEADER"] != self.env["IDENTITY_HEADER"]
            or query["api-version"] != "2019-08-01"
        ):
            return 400, {"statusCode": 400, "message": "Bad identity header or API version"}
        self.token_requests.append(query)
        return 200, {
            "access_token": self.token,
            "expires_on": str(int(time.time()) + 86400),
            "resource": query["resource"],
            "token_type": "Bearer",
        }


def _error(code):
    return {"error": {"code": code, "message": code}}


@contextmanager
def _serving(answer, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            status, reply = answer(self.command, urlsplit(self.path), self.headers, body)
            content = json.dumps(reply).encode()
            self.send_response(status)
            if status == 401:
                self.send_header("WWW-Authenticate", _CHALLENGE)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_PUT = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


def self_signed(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=Test vault"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


@contextmanager
def key_vault_server(values=None):
    vault = KeyVault({name.lower(): value for name, value in (values or {}).items()})
    with tempfile.TemporaryDirectory(prefix="taskmaster-vault-") as folder:
        certificate = Path(folder, "certificate.pem")
        with (
            _serving(vault.answer_secret, self_signed(certificate)) as vault.url,
            _serving(vault.answer_token) as identity_url,
        ):
            vault.env = {
                "TASKMASTER_KEY_VAULT_URL": vault.url,
                "REQUESTS_CA_BUNDLE": str(certificate),
                "IDENTITY_ENDPOINT": f"{identity_url}/msi/token",
                "IDENTITY_HEADER": secrets.token_hex(8),
            }
            yield vault
