"""The key of every row. All are in one partition, so any of them can change together."""

_TOP = 10**15 - 1


def _up(number: int) -> str:
    return f"{number:015}"


def _down(number: int) -> str:
    """Sorts the newest first."""
    return f"{_TOP - number:015}"


def end_of(prefix: str) -> str:
    return prefix + "~~"


JOURNAL = "journal|"
HEAD = JOURNAL + "~"  # After every entry, so that one scan brings the news and the head.
SNAPSHOTS = "snapshot|"
INSTANCES = "instance|"
TROUBLE = "trouble|"
AUDIT = "audit|"


def journal(sequence: int) -> str:
    return JOURNAL + _up(sequence)


def snapshot(sequence: int, token: str = "") -> str:
    return f"{SNAPSHOTS}{_up(sequence)}|{token}"


def newest_first(prefix: str, number: int) -> str:
    return prefix + _down(number)


def oldest_first(prefix: str, number: int) -> str:
    return prefix + _up(number)


def instances_of(task_or_flow_id: int) -> str:
    return f"instance-of|{task_or_flow_id}|"


def executions(instance_id: int) -> str:
    return f"execution|{instance_id}|"


def log(instance_id: int, attempt: int) -> str:
    return f"log|{instance_id}|{attempt}"


def loads(task_id: int) -> str:
    return f"load|{task_id}|"


def revisions(id: int) -> str:
    return f"revision|{id}|"


def mark_revisions(task_id: int) -> str:
    return f"mark|{task_id}|"
