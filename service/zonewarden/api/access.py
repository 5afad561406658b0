"""Who may read: the bearer token, the browser's session, and which host names count as this machine."""

import hashlib
import hmac
import ipaddress
import re
import time

from starlette.requests import Request

SESSION_COOKIE = "zonewarden_session"
SESSION_SECONDS = 7 * 24 * 3600

_HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]+))(?::\d*)?")
_SESSION = re.compile(r"([0-9]{1,12})\.[0-9a-f]{64}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


def addressed_to_loopback(request: Request) -> bool:
    """False for a web page that pointed its own domain at 127.0.0.1 to read a server that has no token."""
    found = _HOST_HEADER.fullmatch(request.headers.get("host", ""))
    return found is not None and is_loopback(found["ipv6"] or found["name"])


class Gate:
    """Checks a token, and the sessions that stand for it. Changing the token ends every session."""

    def __init__(self, token: str) -> None:
        self._digest = hashlib.sha256(token.encode()).digest()
        # A slow derivation, so that a stolen cookie is a poor way to guess the token.
        self._session_key = hashlib.scrypt(token.encode(), salt=SESSION_COOKIE.encode(), n=2**14, r=8, p=1)

    def is_token(self, offered: bytes) -> bool:
        # Digests have one length, so the comparison does not tell the token's.
        return hmac.compare_digest(hashlib.sha256(offered.strip()).digest(), self._digest)

    def new_session(self) -> str:
        return self._session(int(time.time()) + SESSION_SECONDS)

    def admits(self, request: Request) -> bool:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.is_token(offered.encode("latin-1")):
            return True
        found = _SESSION.fullmatch(request.cookies.get(SESSION_COOKIE, ""))
        if found is None:
            return False
        expires = int(found[1])
        return hmac.compare_digest(found[0], self._session(expires)) and time.time() < expires

    def _session(self, expires: int) -> str:
        return f"{expires}.{hmac.new(self._session_key, str(expires).encode(), 'sha256').hexdigest()}"
