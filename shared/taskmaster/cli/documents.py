"""document upload, list, download and remove."""

import base64
import sys
from pathlib import Path
from typing import Annotated

import typer

from taskmaster.cli.options import TaskPath
from taskmaster.cli.output import print_json, print_table, say
from taskmaster.cli.session import Session
from taskmaster.model.errors import Invalid

Name = Annotated[str, typer.Argument(metavar="NAME", help="As `document list` shows it.")]


def upload(
    context: typer.Context,
    task: TaskPath,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="By default the file's.")] = None,
) -> None:
    """Attach a file to a task."""
    from taskmaster.operations import documents

    session: Session = context.obj
    try:
        with file.open("rb") as stream:
            content = stream.read(documents.MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {file}: {error.strerror}.") from None
    if len(content) > documents.MAX_DOCUMENT_BYTES:
        raise Invalid(documents.TOO_LARGE)
    id, name = session.task_id(task), name or file.name
    if exists := any(each.name == name for each in session.call(documents.list_documents, Id=id).items):
        session.confirm(f"Replace the document '{name}'?")
    text = base64.b64encode(content).decode()
    done = session.call(documents.upload_document, Id=id, Name=name, Content=text, Replace=exists)
    if session.json:
        print_json(done)
    else:
        say(f"Attached '{done.name}'.")


def show(context: typer.Context, task: TaskPath) -> None:
    """List a task's documents."""
    from taskmaster.operations.documents import list_documents

    session: Session = context.obj
    found = session.call(list_documents, Id=session.task_id(task))
    if session.json:
        print_json(found)
    elif found.items:
        rows = ((d.name, f"{d.size:,}", d.added_by, d.added_at) for d in found.items)
        print_table(("Name", "Bytes", "Added by", "Added (UTC)"), rows)
    else:
        say("No documents.")


def download(
    context: typer.Context,
    task: TaskPath,
    name: Name,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
) -> None:
    """Fetch a document."""
    from taskmaster.operations.documents import download_document

    session: Session = context.obj
    found = session.call(download_document, Id=session.task_id(task), Name=name)
    if output:
        if output.exists():
            session.confirm(f"Overwrite {output}?")
        try:
            output.write_bytes(base64.b64decode(found.content))
        except OSError as error:
            raise Invalid(f"Cannot write {output}: {error.strerror}.") from None
    if session.json:
        print_json(found.model_dump(exclude={"content"} if output else None))
    elif output:
        say(f"Wrote {output}.")
    elif sys.stdout.isatty():
        raise Invalid("A document could garble the terminal. Give --output FILE, or redirect the output.")
    else:
        sys.stdout.buffer.write(base64.b64decode(found.content))
        sys.stdout.buffer.flush()


def remove(context: typer.Context, task: TaskPath, name: Name) -> None:
    """Remove a document."""
    from taskmaster.operations.documents import remove_document

    session: Session = context.obj
    id = session.task_id(task)
    session.confirm(f"Remove the document '{name}'?")
    session.call(remove_document, Id=id, Name=name)
    if session.json:
        print_json({"Name": name})
    else:
        say(f"Removed '{name}'.")
