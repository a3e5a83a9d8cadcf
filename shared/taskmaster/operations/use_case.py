"""A use case: one function from caller and request to response, with its permission and its route."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, TypeVar

from pydantic import Field

from taskmaster.model.audit import Caller
from taskmaster.model.base import Value
from taskmaster.model.errors import Stale
from taskmaster.operations.access import Permission, require

if TYPE_CHECKING:
    from taskmaster.app import App

Q = TypeVar("Q", bound=Value)
R = TypeVar("R")
Method = Literal["GET", "POST", "PUT", "DELETE"]

Id = Annotated[int, Field(gt=-(10**12), lt=10**12)]


@dataclass(frozen=True, eq=False)
class UseCase(Generic[Q, R]):
    """Over HTTP, a request's fields come from the route's `{Name}` parts, and the rest from the query
    (GET, DELETE) or the body. `IfMatch` is the header, and `Definition` is the whole body.
    """

    name: str
    method: Method
    route: str
    permission: Permission
    function: Callable[["App", Caller, Q], R]
    request: type[Q]
    response: Any
    summary: str
    status: int = 200
    definition: Any = None
    """The type of the request's `Definition`, for the OpenAPI document."""

    def __call__(self, app: "App", caller: Caller, request: Q) -> R:
        require(caller, self.permission)
        return self.function(app, caller, request)


def use_case(
    method: Method, route: str, permission: Permission, status: int = 200
) -> Callable[[Callable[["App", Caller, Q], R]], UseCase[Q, R]]:
    """Takes the name, the summary and the types from the function."""

    def declare(function: Callable[["App", Caller, Q], R]) -> UseCase[Q, R]:
        name, summary = function.__name__, function.__doc__ or ""
        request, response = function.__annotations__["request"], function.__annotations__["return"]
        return UseCase(name, method, route, permission, function, request, response, summary, status)

    return declare


class Nothing(Value):
    pass


class ById(Value):
    id: Id


class Guarded(ById):
    if_match: str | None = None
    """The ETag that was read. The change is refused if another has been made since."""

    def check(self, revision: int, what: str) -> None:
        tags = {tag.strip().removeprefix("W/").strip('"') for tag in (self.if_match or "").split(",")}
        if self.if_match is not None and tags.isdisjoint({"*", str(revision)}):
            raise Stale(
                f"{what} has changed since you read it, and is at revision {revision}. Read it again."
            )
