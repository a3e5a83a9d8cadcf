"""A real SMTP server on loopback, which wants encryption and a password."""

import asyncio
import email
import email.policy
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.key_vault import self_signed
from tests.support.services import HOST

USER, PASSWORD = "robot", "correct-horse-battery"


@dataclass
class Mailbox:
    port: int = 0
    mails: list = field(default_factory=list)
    """Pairs of the envelope's recipients and the parsed message."""
    passwords: list = field(default_factory=list)
    refusals: dict = field(default_factory=dict)
    """The reply to RCPT, by address."""

    def system(self, **more):
        where = {"Name": "mail", "Type": "Smtp", "Server": HOST, "Port": self.port}
        return where | {"From": "tm@example.com", "UserName": USER, "SecretName": "smtp"} | more

    def authenticate(self, server, session, envelope, mechanism, data):
        self.passwords.append(data.password)
        is_right = (data.login, data.password) == (USER.encode(), PASSWORD.encode())
        return AuthResult(success=is_right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append((envelope.rcpt_tos, message))
        return "250 OK"


@contextmanager
def smtp_server(certificate, security="StartTls"):
    """Writes its certificate to that path, for SSL_CERT_FILE."""
    box, loop, tls = Mailbox(), asyncio.new_event_loop(), self_signed(certificate)

    def session():
        starts_tls = security == "StartTls"
        return SMTP(
            box,
            hostname="test",
            loop=loop,
            tls_context=tls if starts_tls else None,
            require_starttls=starts_tls,
            auth_require_tls=starts_tls,
            auth_required=starts_tls,
            authenticator=box.authenticate,
        )

    async def stop():
        server.close()
        sessions = asyncio.all_tasks() - {asyncio.current_task()}
        for task in sessions:
            task.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)

    server = loop.run_until_complete(
        loop.create_server(session, HOST, 0, ssl=tls if security == "Tls" else None)
    )
    box.port = server.sockets[0].getsockname()[1]
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield box
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
