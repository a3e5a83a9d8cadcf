"""Says on save, and not at the first failure, whether e-mail can be sent."""

from collections.abc import Mapping
from typing import Any

from taskmaster.model.definitions import Saved
from taskmaster.model.errors import Invalid, Problem
from taskmaster.operations.validation import Path
from taskmaster.store.catalog import Catalog


def check_mailing(catalog: Catalog, changed: list[Saved[Any]], places: Mapping[int, Path]) -> list[Problem]:
    """Returns notices, or raises Invalid. `places` says where definitions are in the request."""
    for saved in changed:
        at = places.get(saved.id, ())
        if saved.id in catalog.mailers and (others := catalog.mailers - {saved.id}):
            other = catalog.by_id[min(others)].spec.name
            message = f"only one Smtp system can be active, and '{other}' is; set IsActive to false on one"
            raise Invalid(Problem(at, message))
        if not catalog.mailers and any("@" in name for name in getattr(saved.spec, "recipients", ())):
            message = "no e-mail can be sent until an active system of type Smtp is defined"
            return [Problem((*at, "Recipients"), message)]
    return []
