"""Azure's limits, held on both back ends so that what runs on a laptop also runs there."""

import re
from collections.abc import Sequence
from functools import cache

from pydantic import TypeAdapter, ValidationError

from taskmaster.backends import base
from taskmaster.model.base import SecretName
from taskmaster.model.errors import Invalid, Permanent

_KEY = re.compile(rf"[^\x00-\x1f\x7f-\U0010ffff/\\#?]{{1,{base.MAX_KEY_LENGTH}}}")
_QUEUE = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_LOST_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_A_PATH = re.compile(r"[\x00-\x1f\\]")


def _at_most(amount: float, limit: int, what: str) -> None:
    if amount > limit:
        raise Permanent(f"{what} is {amount:,}, and the limit is {limit:,}.")


def check_key(key: str) -> None:
    if not _KEY.fullmatch(key):
        raise Permanent(
            f"{key[:80]!r} cannot be a key: use 1 to {base.MAX_KEY_LENGTH} printable ASCII characters"
            " other than / \\ # ?"
        )


def check_writes(writes: Sequence[base.Write]) -> None:
    _at_most(len(writes), base.MAX_WRITES, "The number of rows in one commit")
    total = 0
    for key, value, _ in writes:
        check_key(key)
        if value:
            _at_most(len(value), base.MAX_VALUE_BYTES, "The size of one record in bytes")
            total += len(value)
    _at_most(total, base.MAX_COMMIT_BYTES, "The size of one commit in bytes")
    if len({write.key for write in writes}) < len(writes):
        raise Permanent("A commit can write each key only once.")


def _check_queue(queue: str, seconds: float) -> None:
    if len(queue) > base.MAX_QUEUE_NAME_LENGTH or not _QUEUE.fullmatch(queue):
        raise Permanent(
            f"{queue!r} cannot name a queue: use up to {base.MAX_QUEUE_NAME_LENGTH} lower-case letters,"
            " digits and single hyphens between them."
        )
    _at_most(seconds, base.MAX_DELAY_SECONDS, "The number of seconds that a message is hidden")


def check_send(queue: str, bodies: Sequence[str], delay: float) -> None:
    _check_queue(queue, delay)
    for body in bodies:
        if _LOST_IN_XML.search(body):
            raise Permanent("A message cannot hold control characters other than tabs and line feeds.")
        _at_most(len(body.encode()), base.MAX_MESSAGE_BYTES, "The size of a message in bytes")


def check_receive(queue: str, limit: int, hide_for: float) -> None:
    _check_queue(queue, hide_for)
    if not 1 <= limit <= base.MAX_RECEIVE:
        raise Permanent(f"One receive takes 1 to {base.MAX_RECEIVE} messages, not {limit}.")


def check_blob_name(name: str) -> None:
    _at_most(len(name), base.MAX_BLOB_NAME_LENGTH, "The length of a file's path")
    if _NOT_IN_A_PATH.search(name) or not {"", ".", ".."}.isdisjoint(name.split("/")):
        raise Permanent(
            f"{name!r} is not a path inside the system's root. Write it like folder/file.csv,"
            " with no leading or doubled '/', no '.' or '..' and no backslash."
        )


def check_blob_prefix(prefix: str) -> None:
    """A prefix may stop anywhere in a name, so only its folders are held to the rules."""
    folder, slash, _ = prefix.rpartition("/")
    if slash or _NOT_IN_A_PATH.search(prefix):
        check_blob_name(folder or prefix)


@cache
def _secret_names() -> TypeAdapter[str]:
    return TypeAdapter(SecretName)


def check_secret_name(name: str, error: type[Permanent | Invalid] = Permanent) -> None:
    try:
        _secret_names().validate_python(name)
    except ValidationError as problem:
        raise error(f"{name!r} cannot be used: {problem.errors()[0]['ctx']['error']}.") from None


def check_new_secret(name: str, value: str) -> None:
    check_secret_name(name, Invalid)
    if len(value.encode()) > base.MAX_SECRET_BYTES:
        raise Invalid(f"A secret holds at most {base.MAX_SECRET_BYTES:,} bytes.")
