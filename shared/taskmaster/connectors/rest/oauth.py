"""Access tokens by OAuth's client credentials grant. The client's secret goes only to the token address."""

import re
import time
from base64 import b64encode
from urllib.parse import quote_plus, urlencode

import msgspec

from taskmaster.connectors.rest.masking import Masker
from taskmaster.connectors.rest.transport import Dropped, Reply, Transport
from taskmaster.model.errors import Permanent
from taskmaster.model.systems import OAuth

_EARLY_SECONDS = 30


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class Tokens:
    def __init__(self, settings: OAuth, transport: Transport, masker: Masker) -> None:
        self._settings, self._transport, self._masker = settings, transport, masker
        self._token, self._good_until = "", 0.0

    def header(self) -> dict[str, str]:
        if not self._token or time.monotonic() >= self._good_until:
            asked_at, grant = time.monotonic(), self._grant(self._ask())
            life = float("inf") if grant.expires_in is None else grant.expires_in
            self._token, self._good_until = (
                grant.access_token,
                asked_at + max(life - _EARLY_SECONDS, life / 2),
            )
        return {"Authorization": f"Bearer {self._token}"}

    def forget(self) -> None:
        self._token = ""

    def _ask(self) -> Reply:
        settings = self._settings
        secret = self._masker.resolve(settings.secret_name, settings.key_vault)
        form = {**settings.parameters, "grant_type": "client_credentials"}
        form |= {"scope": settings.scope} if settings.scope else {}
        headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
        if settings.send_in == "Body":
            form |= {"client_id": settings.client_id, "client_secret": secret}
        else:
            pair = b64encode(f"{quote_plus(settings.client_id)}:{quote_plus(secret)}".encode()).decode()
            self._masker.hide(pair, settings.secret_name)
            headers["Authorization"] = f"Basic {pair}"
        try:
            return self._transport.send("POST", settings.token_url, headers, urlencode(form).encode())
        except Dropped as error:
            raise Dropped(f"at TokenUrl, {error}") from None

    def _grant(self, reply: Reply) -> _Grant:
        if reply.status >= 300:
            message = f"TokenUrl answered {reply.status} {self._masker.excerpt(reply.body)}".strip()
            if reply.may_pass:
                raise Dropped(message, reply.headers)
            raise Permanent(f"{message}. Check the system's OAuth settings and its secret")
        try:
            grant = msgspec.json.decode(reply.body, type=_Grant, strict=False)
        except msgspec.DecodeError:
            grant = _Grant("")  # The reply is not shown, since it may hold a token under another name.
        if not re.fullmatch(r"[\x21-\x7e]+", grant.access_token):
            raise Permanent("the reply from TokenUrl is not JSON with an access_token")
        self._masker.hide(grant.access_token, "access-token")
        return grant
