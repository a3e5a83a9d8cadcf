"""Keeps the Python code of a test process on loopback."""

import ipaddress
import os


def _is_local(host):
    if not host:
        return True
    host = os.fsdecode(host)
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def outside_host(event, args):
    """The host, if this audit event would reach or look up another machine."""
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return None
    return None if _is_local(host) else host


class NetworkGuard:
    """An audit hook. It keeps what it refused, since the code under test may swallow the error."""

    def __init__(self):
        self.refused = []

    def __call__(self, event, args):
        if event.startswith("socket.") and (host := outside_host(event, args)):
            self.refused.append(host)
            raise RuntimeError(f"Tests may connect only to loopback, not to {host}")
