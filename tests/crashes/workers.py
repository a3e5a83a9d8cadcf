"""Two real worker processes on one deployment: `taskmaster worker`, or instances of the Function app."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.functions_host.host import FunctionsHost
from tests.support.waiting import until

_WORKER = "import tests.crashes.faults; from taskmaster.cli.main import main; main()"


class Workers(ExitStack):
    def __init__(self, env, folder):
        super().__init__()
        self._order = folder / "fault"
        self._env = {**env, "FAULT_FILE": str(self._order)}
        self._folder = folder
        self._live = {}

    def top_up(self):
        while len(self._live) < 2:
            if self._env.get("TASKMASTER_BACKEND") == "azure":
                process = self.enter_context(
                    FunctionsHost(self._env, speed=20, preload="tests.crashes.faults")
                )
                self._live[process.pid] = (process, lambda host=process: host.log)
            else:
                log = self._folder / f"worker-{time.monotonic_ns()}.log"
                process = subprocess.Popen(
                    [sys.executable, "-c", _WORKER, "worker"],
                    env={**os.environ, **self._env},
                    cwd=Path(__file__).parents[2],
                    stdout=self.enter_context(log.open("w")),
                    stderr=subprocess.STDOUT,
                )
                self.callback(process.wait)
                self.callback(process.kill)
                self._live[process.pid] = (process, log.read_text)

    def arm(self, step, signal_name):
        self._order.with_suffix(".taken").unlink(missing_ok=True)
        self._order.write_text(f"{step}:{signal_name}")

    def victim(self):
        """Waits for the fault to strike, and returns the process id."""
        taken = self._order.with_suffix(".taken")
        pid = int(until(lambda: taken.exists() and taken.read_text().isdecimal() and taken.read_text()))
        self._struck = self._live.pop(pid)
        return pid

    def thaw(self, pid):
        """Lets the frozen worker go on, and waits until its attempt has come to its end."""
        log = self._struck[1]
        before = log().count("status=Superseded")
        os.kill(pid, signal.SIGCONT)
        until(lambda: log().count("status=Superseded") > before)
        self._live[pid] = self._struck

    def fire_timer(self):
        """The minute timer is what notices a lost Function instance."""
        for process, _ in list(self._live.values())[:1]:
            if isinstance(process, FunctionsHost):
                process.fire_timer()
