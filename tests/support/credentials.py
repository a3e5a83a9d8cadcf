"""Credentials for connectors under test. Nothing here opens a connection."""

import time

from taskmaster.model.errors import Permanent


class StubIdentity:
    """A TokenCredential that hands out one token, and keeps the scopes that it was asked for."""

    def __init__(self, token="stub-token"):
        self.token = token
        self.scopes = []

    def get_token(self, *scopes, **_):
        from azure.core.credentials import AccessToken

        self.scopes += scopes
        return AccessToken(self.token, int(time.time()) + 3600)


class FakeCredentials:
    def __init__(self, secrets=None):
        self.secrets = dict(secrets or {})
        self._identity = StubIdentity()

    def secret(self, name, vault=None):
        if name not in self.secrets:
            raise Permanent(f"There is no secret '{name}'. Set it with `taskmaster secret set {name}`.")
        return self.secrets[name]

    def identity(self):
        return self._identity
