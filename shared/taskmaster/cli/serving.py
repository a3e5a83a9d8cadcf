"""serve and worker: the commands that stay up."""

from typing import Annotated

import typer

from taskmaster.cli.session import Session

DEFAULT_PORT = 8080

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1. 0 picks a free one.")]


def serve(context: typer.Context, port: Port = DEFAULT_PORT) -> None:
    """Run the scheduler, workers and API until stopped."""
    from taskmaster.cli.server import serve_until_stopped

    session: Session = context.obj
    with session.open_app() as app:
        serve_until_stopped(app, session, port)


def worker(
    context: typer.Context,
    runtime: Annotated[
        str, typer.Option(metavar="NAME", help="Take the tasks with this Runtime.")
    ] = "default",
) -> None:
    """Run workers alone, without the scheduler or API, until stopped."""
    from taskmaster.cli.server import work_until_stopped

    session: Session = context.obj
    with session.open_app() as app:
        work_until_stopped(app, runtime)
