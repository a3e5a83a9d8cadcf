"""Making folders private, and their entries durable."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path


def make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = folder.stat().st_mode
    if mode & stat.S_ISVTX:  # Closing a folder like /tmp would lock everyone else out of it.
        raise PermissionError(errno.EPERM, "it is shared by all users", str(folder))
    if mode & 0o077:
        folder.chmod(0o700)


def sync_folder(folder: Path) -> None:
    if os.name == "nt":  # Windows cannot open a folder to sync it.
        return
    with suppress(FileNotFoundError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
