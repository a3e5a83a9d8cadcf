"""Schedules, flows, groups and tasks, as users write them. They refer to each other by name."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Generic, Literal, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from taskmaster.model.base import Duration, Name, Value, one_of
from taskmaster.model.systems import AnySystem

MAX_TIMEOUT = timedelta(hours=24)  # host.json's functionTimeout lies above it.
DEFAULT_RUNTIME = "default"
RUN_ONCE = "N/A"


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        from difflib import get_close_matches
        from zoneinfo import available_timezones

        zones = {zone.casefold(): zone for zone in available_timezones()}
        if spelled := zones.get(name.casefold()):
            return spelled
        near = get_close_matches(name.casefold(), zones, n=1, cutoff=0.5)
        example = zones[near[0]] if near else "Europe/Berlin"
        raise ValueError(f"'{name}' is not a time zone; use an IANA name such as {example}") from None
    return name


def _check_timeout(timeout: timedelta) -> timedelta:
    if not timedelta(0) < timeout <= MAX_TIMEOUT:
        raise ValueError("a timeout is above 0s and at most 24h")
    return timeout


Zone = Annotated[str, AfterValidator(_check_zone)]
Timeout = Annotated[Duration, AfterValidator(_check_timeout)]
RuntimeName = Annotated[str, Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=24)]
CatchUp = Annotated[Literal["Latest", "All"], one_of("Latest", "All")]
MarkType = Annotated[Literal["DateTime", "BigInt", "lsn"], one_of("DateTime", "BigInt", "lsn")]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or ())]


class _Definition(Value):
    name: Name
    description: str = Field("", max_length=4000)
    is_active: bool = True


class Schedule(_Definition):
    cron: str = Field(max_length=500)
    """Five fields, or six with seconds first."""
    time_zone: Zone = "UTC"


BUILT_IN_SCHEDULES = {
    -1: Schedule(name="Every Second", cron="* * * * * *"),
    -2: Schedule(name="Every Hour", cron="0 0 * * * *"),
    -3: Schedule(name="Every Minute", cron="0 * * * * *"),
    -4: Schedule(name="Run Once Only", cron=RUN_ONCE),
    -5: Schedule(name="Quarterly", cron="0 0 0 1 */3 *"),
}


class _Inherited(_Definition):
    """Settings that a task takes from its group, and a group from its flow."""

    schedule: str | None = None
    """With none here or above, the task runs on demand."""
    catch_up: CatchUp | None = None
    """Which missed slots run. `All` if the task's input depends on the slot, else `Latest`."""
    max_repeat: int | None = Field(None, ge=0, le=9999)
    """Attempts after the first failure. 1 for loads, else 0."""
    wait_to_retry: Duration | None = None
    """The pause between attempts: 10m."""
    timeout: Timeout | None = None
    """How long one attempt may take: 2h."""
    runtime: RuntimeName | None = None
    """Only workers started with this `--runtime` take the task."""


class Flow(_Inherited):
    time_zone: Zone | None = None
    """The zone in which placeholders are filled. By default the schedule's, else UTC."""


class Group(_Inherited):
    flow: Name
    concurrency: int = Field(10, ge=1, le=10_000)
    """How many of its tasks may be queued or running at once."""


class WaterMark(Value):
    """Which column an incremental task follows. How far it has read is kept apart."""

    type: MarkType
    column: str = ""
    look_back: Annotated[int, Field(ge=0)] | Duration | None = Field(None, union_mode="left_to_right")
    """How far below the mark each read starts: 1h for DateTime, 10000 for BigInt."""

    @model_validator(mode="after")
    def _fits_type(self) -> Self:
        if self.type != "lsn" and not self.column:
            raise ValueError(f"a {self.type} water mark needs a Column")
        if self.type == "lsn" and self.look_back is not None:
            raise ValueError("an lsn water mark is exact; remove LookBack")
        if self.type == "DateTime" and self.look_back and isinstance(self.look_back, int):
            raise ValueError("LookBack of a DateTime water mark is a duration, like 10m or 1h")
        if self.type == "BigInt" and isinstance(self.look_back, timedelta):
            raise ValueError("LookBack of a BigInt water mark is a whole number, like 10000")
        return self

    @property
    def reach(self) -> timedelta | int:
        if self.type == "DateTime":
            return timedelta(hours=1) if self.look_back is None else self.look_back or timedelta(0)
        return 10_000 if self.look_back is None else self.look_back


def _json_object(value: Any) -> Any:
    # Go Fast keeps the document as a string.
    if isinstance(value, str):
        from pydantic_core import from_json

        return from_json(value or "{}", allow_inf_nan=False)
    return value or {}


class Task(_Inherited):
    flow: Name
    group: Name
    type: str
    source_system: str | None = None
    target_system: str | None = None
    depends_on: Names = ()
    """Tasks that must succeed first, each as `task`, `group/task` or `flow/group/task`."""
    allow_multiple_active_instances: bool = False
    """Lets instances of this task overlap. Loads never do."""
    water_mark: WaterMark | None = None
    task_master_json: Annotated[dict[str, JsonValue], BeforeValidator(_json_object)] = Field(
        default_factory=dict
    )
    """The settings of the task's type."""

    def upstream_paths(self) -> list[str]:
        """DependsOn, each written out as flow/group/task."""
        paths = ([part.strip() for part in name.split("/")] for name in self.depends_on)
        return ["/".join([self.flow, self.group][: max(0, 3 - len(path))] + path) for path in paths]

    def relative(self, path: str) -> str:
        """The shortest way for this task to name another."""
        for prefix in (f"{self.flow}/{self.group}/", f"{self.flow}/"):
            if path.startswith(prefix):
                return path.removeprefix(prefix)
        return path


Definition = AnySystem | Schedule | Flow | Group | Task
Kind = Literal["System", "Schedule", "Flow", "Group", "Task"]


def kind_of(spec: Definition) -> Kind:
    kinds: dict[type, Kind] = {Schedule: "Schedule", Flow: "Flow", Group: "Group", Task: "Task"}
    return kinds.get(type(spec), "System")


def path_of(spec: Definition) -> str:
    """Unique within its kind, ignoring letter case."""
    if isinstance(spec, Task):
        return f"{spec.flow}/{spec.group}/{spec.name}"
    return f"{spec.flow}/{spec.name}" if isinstance(spec, Group) else spec.name


S = TypeVar("S", covariant=True)


class Saved(Value, Generic[S]):
    """A definition as stored. Ids are unique across kinds and never reused."""

    id: int
    revision: int
    created_by: str
    changed_by: str
    changed_at: datetime
    spec: S
