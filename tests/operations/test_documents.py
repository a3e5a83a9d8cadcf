from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta

import pytest

from taskmaster.model.errors import Invalid, NotFound, Refused
from taskmaster.operations import documents
from taskmaster.operations.definitions.resources import TASKS
from tests.support.definitions import flow, marker
from tests.support.deployment import Deployment

NAME = "../../é <b>.html"


def upload(home, content, **fields):
    fields = {"Id": home.id_of("f/g/a"), "Name": NAME, "Content": b64encode(content).decode(), **fields}
    return home.call(documents.upload_document, **fields)


def test_a_document_is_kept_replaced_and_removed(backend_env, tmp_path):
    with Deployment(backend_env, tmp_path) as home:
        home.apply(flow(marker("a")))
        id, content = home.id_of("f/g/a"), bytes(range(256)) * 99
        upload(home, b"")
        with pytest.raises(Refused, match="already has"):
            upload(home, content)
        upload(home, content, Replace=True)
        assert b64decode(home.call(documents.download_document, Id=id, Name=NAME).content) == content
        [listed] = home.call(documents.list_documents, Id=id).items
        assert (listed.name, listed.size, listed.added_by) == (NAME, len(content), "tester")
        home.call(documents.remove_document, Id=id, Name=NAME)
        with pytest.raises(NotFound):
            home.call(documents.download_document, Id=id, Name=NAME)
        actions = [entry.action for entry in home.app.history.audit() if entry.detail == NAME]
        assert actions == ["RemoveDocument", "ReplaceDocument", "AddDocument"]
        upload(home, b"x")
        home.call(TASKS.delete, Id=id)
        assert list(home.app.backend.blobs.find("documents/")) == []


def test_limits(home, monkeypatch):
    home.apply(flow(marker("a")))
    monkeypatch.setattr(documents, "MAX_DOCUMENTS", 1)
    upload(home, b"x", Name="😀" * 255)
    with pytest.raises(Refused, match="Remove one"):
        upload(home, b"x")
    with pytest.raises(Invalid, match="10 MB"):
        upload(home, bytes(documents.MAX_DOCUMENT_BYTES + 1))
    with pytest.raises(Invalid, match="base64"):
        upload(home, b"", Content="é!")


@pytest.mark.parametrize(("minutes", "left"), [(1, 1), (61, 0)])
def test_an_upload_clears_what_a_crashed_one_left_long_ago(home, minutes, left):
    home.apply(flow(marker("a")))
    with home.app.backend.blobs.create("documents/staged/crashed") as stream:
        stream.write(b"x")
    home.app.store.clock = lambda: datetime.now(UTC) + timedelta(minutes=minutes)
    upload(home, b"y")
    assert len(list(home.app.backend.blobs.find("documents/staged/"))) == left
