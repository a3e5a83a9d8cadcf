"""notifications, and notifications test."""

from typing import Annotated

import typer

from taskmaster.cli.output import print_json, print_table, say, warn
from taskmaster.cli.session import Session


def show(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many that have ended.")] = 50,
) -> None:
    """List recent notifications, and what became of each."""
    if context.invoked_subcommand:
        return
    from taskmaster.operations.notifications import list_notifications

    session: Session = context.obj
    found = session.call(list_notifications, PageSize=limit).items
    if session.json:
        print_json({"Notifications": found})
    elif found:
        print_table(
            ("Created (UTC)", "Recipient", "Status", "Attempts", "Next try (UTC)", "Title", "Message"),
            ((n.created_at, n.recipient, n.status, n.tries, n.next_try_at, n.title, n.error) for n in found),
        )
    else:
        say("No notifications.")


def test(
    context: typer.Context,
    recipient: Annotated[
        str, typer.Argument(metavar="RECIPIENT", help="An e-mail address, or the name of a Webhook system.")
    ],
) -> None:
    """Send a test notification now."""
    from taskmaster.operations.notifications import send_test

    session: Session = context.obj
    result = session.call(send_test, Recipient=recipient)
    if session.json:
        print_json(result)
    elif result.error:
        warn(f"Not sent to {result.recipient}. {result.error}")
    else:
        say(f"Sent to {result.recipient}.")
    if result.error:
        raise typer.Exit(1)


def warn_of_undelivered(session: Session) -> None:
    from taskmaster.operations.notifications import list_undelivered

    if found := session.call(list_undelivered).items:
        others = f" and {len(found) - 1:,} more" if found[1:] else ""
        warn(f"Notifications are not reaching {found[0].recipient}{others}. See `taskmaster notifications`.")
