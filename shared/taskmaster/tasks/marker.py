"""Marker: does nothing. A join point or a milestone."""

from taskmaster.model.instances import Outcome
from taskmaster.model.resolved import Traits
from taskmaster.tasks.base import Context, TaskType
from taskmaster.tasks.settings import Settings


class Marker(TaskType[Settings]):
    """Does nothing: a join point or a milestone."""

    settings = Settings
    traits = Traits(is_repeatable=True)

    def run(self, context: Context, settings: Settings) -> Outcome:
        return Outcome()
