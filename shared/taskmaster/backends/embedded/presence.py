"""Which local workers are alive. Each holds a file lock, which the system frees when it dies."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from taskmaster.backends import base

if TYPE_CHECKING:
    from filelock import BaseFileLock

# A lock is freed when it is collected, so the process keeps them, not any one object.
_held: dict[Path, "BaseFileLock"] = {}


class Presence(base.Presence):
    """A worker that has not announced itself counts as gone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def announce(self, worker_id: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for other in self._folder.iterdir():
            _clear_if_free(other)
        path = self._path(worker_id)
        while path not in _held:
            lock = _lock(path)
            lock.acquire(timeout=60)
            # Another worker may have cleared the new file away just before it was locked.
            if _clear_if_free(path):
                lock.release()
            else:
                _held[path] = lock

    def leave(self, worker_id: str) -> None:
        path = self._path(worker_id)
        if lock := _held.pop(path, None):
            lock.release()
            _clear_if_free(path)

    def is_gone(self, worker_id: str) -> bool:
        path = self._path(worker_id)
        return path not in _held and _clear_if_free(path)

    def _path(self, worker_id: str) -> Path:
        return self._folder / hashlib.sha256(worker_id.encode()).hexdigest()[:32]


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(path, thread_local=False)


def _clear_if_free(path: Path) -> bool:
    """Removes the file, and returns True, unless somebody holds its lock."""
    if not path.exists():
        return True
    try:
        # On Windows an open file cannot be removed, and the lock removes it on release.
        with _lock(path).acquire(blocking=False), suppress(FileNotFoundError, PermissionError):
            path.unlink()
    except TimeoutError:
        return False
    return True
