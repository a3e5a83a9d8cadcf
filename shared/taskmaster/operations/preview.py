"""The coming slots of a cron rule."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from taskmaster.model.audit import Caller
from taskmaster.model.base import Value
from taskmaster.model.schedules import Rule, Schedule
from taskmaster.model.times import Zone
from taskmaster.operations.access import Permission
from taskmaster.operations.paging import Items, PageSize
from taskmaster.operations.use_case import use_case
from taskmaster.scheduling.slots import check_cron, next_slot

if TYPE_CHECKING:
    from taskmaster.app import App


_FIRST_YEAR, _LAST_YEAR = 1900, 8900


def _cron(cron: str) -> str:
    check_cron(cron)
    return cron


def _time(given: Any) -> datetime:
    try:
        time = datetime.fromisoformat(str(given))
    except ValueError:
        raise ValueError("write an ISO 8601 time, like 2025-03-01T14:30:00Z") from None
    if not _FIRST_YEAR <= time.year <= _LAST_YEAR:
        raise ValueError(f"the year must be from {_FIRST_YEAR} to {_LAST_YEAR}")
    return time


class Preview(Value):
    cron: Annotated[str, Field(max_length=500), AfterValidator(_cron)]
    time_zone: Zone = "UTC"
    after: Annotated[datetime, BeforeValidator(_time)] | None = None
    """By default, now. A time without an offset is read in `TimeZone`."""
    count: PageSize = 10


def slots(request: Preview, now: datetime) -> Items[str]:
    zone = ZoneInfo(request.time_zone)
    slot = request.after or now
    slot = slot.replace(tzinfo=slot.tzinfo or zone).astimezone(UTC)
    rule = Rule.of(Schedule(name="preview", cron=request.cron, time_zone=request.time_zone))
    found: list[str] = []
    while len(found) < request.count:
        if (slot := next_slot(rule, slot)).year > _LAST_YEAR:
            break
        found.append(slot.astimezone(zone).isoformat())
    return Items(items=found)


@use_case("GET", "/schedules/preview", Permission.READ)
def preview_schedule(app: "App", caller: Caller, request: Preview) -> Items[str]:
    """Lists the coming slots of a cron rule, in ISO 8601 with the zone's offset."""
    return slots(request, app.store.clock())
