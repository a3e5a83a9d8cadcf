"""Plays App Service authentication at its most lenient: a caller with no token is let through, unnamed."""

import json
import uuid
from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode

_NAME_CLAIM = "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/name"
_ROLE_CLAIM = "http://schemas.microsoft.com/ws/2008/06/identity/claims/role"
_ID_CLAIM = "http://schemas.microsoft.com/identity/claims/objectidentifier"


def make_token(secret, name, roles):
    return f"{secret}.{urlsafe_b64encode(json.dumps([name, roles]).encode()).decode()}"


def principal_headers(name, roles):
    id = str(uuid.uuid5(uuid.NAMESPACE_DNS, name))
    claims = [(_NAME_CLAIM, name), ("preferred_username", name), (_ID_CLAIM, id)]
    claims += [("roles", role) for role in roles]
    principal = {
        "auth_typ": "aad",
        "name_typ": _NAME_CLAIM,
        "role_typ": _ROLE_CLAIM,
        "claims": [{"typ": type, "val": value} for type, value in claims],
    }
    return {
        "x-ms-client-principal": b64encode(json.dumps(principal).encode()).decode(),
        "x-ms-client-principal-id": id,
        "x-ms-client-principal-idp": "aad",
        "x-ms-client-principal-name": name,
    }


def signed_in(secret, headers):
    """The headers that the app sees, or None for a token that is not valid."""
    kept = {name: value for name, value in headers.items() if not name.startswith("x-ms-client-principal")}
    if "authorization" not in headers:
        return kept
    start, _, claims = headers["authorization"].partition(".")
    if start != f"Bearer {secret}":
        return None
    return kept | principal_headers(*json.loads(urlsafe_b64decode(claims)))
