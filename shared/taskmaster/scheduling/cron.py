"""Slots of a cron rule in a time zone.

A time that a clock change skips fires just after the gap. A time that comes twice fires at the
first, unless the rule names every hour: then it keeps its pace through both.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from taskmaster.model.definitions import RUN_ONCE
from taskmaster.model.instances import NEVER

SECOND = timedelta(seconds=1)


def check_cron(cron: str) -> None:
    """Raises ValueError, saying what is wrong."""
    if cron == RUN_ONCE:
        return
    count = len(cron.split())
    if count not in (5, 6) and not cron.startswith("@"):
        raise ValueError(
            f"'{cron}' has {count} fields; write five (minute hour day month weekday), "
            "or six with seconds first, like '0 30 2 * * *'"
        )
    if any(field.lower().startswith(("r", "h")) for field in cron.split()):
        raise ValueError(f"'{cron}' asks for a random or hashed time; name the time itself")
    try:
        first = _next_on_wall_clock(cron, datetime(2000, 1, 1))  # noqa: DTZ001
    except (ValueError, LookupError, ArithmeticError) as error:
        raise ValueError(f"'{cron}' is not a cron rule: {error}") from None
    if first is None:
        raise ValueError(f"'{cron}' names a date that never comes")


@lru_cache(maxsize=4096)  # Tasks that share a schedule ask the same question.
def next_slot(cron: str, zone_name: str, after: datetime) -> datetime:
    """The first slot later than `after`, in UTC, or NEVER."""
    if cron == RUN_ONCE:
        return NEVER
    zone, every_hour = ZoneInfo(zone_name), _names_every_hour(cron)
    after = after.astimezone(UTC).replace(microsecond=0)
    wall = _wall(after, zone)
    slot = _first_slot(cron, zone, wall, after, every_hour)
    first, second = _readings(wall, zone)
    if every_hour and after == first < second:  # The clock is about to go back, and pass here again.
        restart = _wall(_clock_change(first, second, zone), zone) - SECOND
        slot = min(slot, _first_slot(cron, zone, restart, after, every_hour))
    return slot


@lru_cache(maxsize=1024)
def latest_slot(cron: str, zone: str, known: datetime, now: datetime) -> datetime:
    """The last slot at or before `now`, given one that is known to be."""
    if next_slot(cron, zone, known) > now:
        return known
    return _first_moment(known, now.replace(microsecond=0), lambda at: next_slot(cron, zone, at) > now)


def _first_slot(cron: str, zone: ZoneInfo, wall: datetime, after: datetime, every_hour: bool) -> datetime:
    while match := _next_on_wall_clock(cron, wall):
        first, second = _readings(wall := match, zone)
        if first > second:  # No such time on this clock.
            first = second = _clock_change(second, first, zone)
        if first > after:
            return first
        if every_hour and second > after:
            return second
    return NEVER


def _next_on_wall_clock(cron: str, wall: datetime) -> datetime | None:
    from croniter import CroniterBadDateError, croniter

    try:
        return croniter(cron, wall, second_at_beginning=True).get_next(datetime)
    except CroniterBadDateError:
        return None


@lru_cache(maxsize=1024)
def _names_every_hour(cron: str) -> bool:
    from croniter import croniter

    hours = croniter.expand(cron, second_at_beginning=True)[0][1]
    return hours == ["*"] or len(hours) == 24


def _wall(instant: datetime, zone: ZoneInfo) -> datetime:
    return instant.astimezone(zone).replace(tzinfo=None)


def _readings(wall: datetime, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """A wall-clock time read with the offset before a clock change, and with the one after it."""
    before, after = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    return before, after


def _clock_change(low: datetime, high: datetime, zone: ZoneInfo) -> datetime:
    offset = high.astimezone(zone).utcoffset()
    return _first_moment(low, high, lambda at: at.astimezone(zone).utcoffset() == offset)


def _first_moment(low: datetime, high: datetime, holds: Callable[[datetime], bool]) -> datetime:
    """The first whole second in (low, high] from which `holds` is true."""
    while high - low > SECOND:
        middle = low + SECOND * ((high - low) // SECOND // 2)
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
