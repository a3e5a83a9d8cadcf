"""The embedded back end: everything lives in one home folder."""

import os
from pathlib import Path

from taskmaster.backends.base import Backend
from taskmaster.backends.embedded.blobs import FolderBlobs
from taskmaster.backends.embedded.folders import make_private
from taskmaster.backends.embedded.presence import Presence
from taskmaster.backends.embedded.queues import SqliteQueues
from taskmaster.backends.embedded.secrets import FileSecrets
from taskmaster.backends.embedded.table import SqliteTable
from taskmaster.backends.identity import lazy_identity
from taskmaster.model.errors import Invalid


def open_embedded(home: Path) -> Backend:
    home = home.resolve()
    try:
        make_private(home)
    except OSError as error:
        raise Invalid(
            f"Cannot use {home} as the home: {error.strerror}. Choose a folder of your own."
        ) from None
    return Backend(
        table=SqliteTable(home / "state.db"),
        queues=SqliteQueues(home / "queues.db"),
        blobs=FolderBlobs(home / "blobs"),
        secrets=FileSecrets(home / "secrets"),
        identity=lazy_identity(os.environ),
        presence=Presence(home / "workers"),
    )
