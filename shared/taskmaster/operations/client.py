"""How a program calls use cases without knowing where they run."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from taskmaster.app import App
from taskmaster.model.audit import Caller
from taskmaster.operations.runs import (
    OfRun,
    Progress,
    Run,
    Started,
    StartRun,
    get_progress,
    get_run,
    start_run,
)
from taskmaster.operations.use_case import Q, R, UseCase
from taskmaster.worker.run_here import Work

Watcher = Callable[[Started, Progress], None]

_REPORT_EVERY = 0.15


class Client(ABC):
    @abstractmethod
    def call(self, use_case: UseCase[Q, R], request: Q) -> R: ...

    @abstractmethod
    def run(self, path: str, watch: Watcher) -> Run:
        """Starts a run and returns when it is settled."""

    @abstractmethod
    def folder_of(self, file: Path) -> str | None:
        """Where the file's relative paths start, if that means the same to the app."""

    @abstractmethod
    def close(self) -> None: ...


class LocalClient(Client):
    """Calls in this process, and does a run's work itself."""

    def __init__(self, app: App, caller: Caller) -> None:
        self._app = app
        self._caller = caller

    def call(self, use_case: UseCase[Q, R], request: Q) -> R:
        return use_case(self._app, self._caller, request)

    def run(self, path: str, watch: Watcher) -> Run:
        started: Started
        report_at = 0.0

        def start() -> Work:
            nonlocal started
            started = self.call(start_run, StartRun(path=path))
            return Work(started.run_id)

        def report() -> None:
            nonlocal report_at
            if time.monotonic() >= report_at:
                watch(started, self.call(get_progress, OfRun(id=started.run_id)))
                report_at = time.monotonic() + _REPORT_EVERY

        self._app.run_here(start, report)
        return self.call(get_run, OfRun(id=started.run_id))

    def folder_of(self, file: Path) -> str:
        return str(file.parent.resolve())

    def close(self) -> None:
        self._app.close()
