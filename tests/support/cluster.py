"""A real Dask scheduler and one-thread workers, as processes on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self._folder, self.workers = Path(folder), []
        contact = self._folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", contact)
        self._contact = contact

    @property
    def address(self):
        deadline = time.monotonic() + 60
        while True:
            try:
                return json.loads(self._contact.read_text())["address"]
            except (OSError, ValueError):
                assert time.monotonic() < deadline, "the scheduler did not start"
                time.sleep(0.05)

    def grow_to(self, n_workers):
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < n_workers:
            options = "--no-nanny", "--nthreads", "1", "--local-directory", self._folder
            self.workers.append(self._start("worker", self.address, *options))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(n_workers, timeout=60)

    def _start(self, *arguments):
        # With no PATH, the workers have no compiler.
        environment = {**os.environ, "PATH": "", "CC": "absent", "OMP_NUM_THREADS": "1"}
        with (self._folder / "dask.log").open("a") as log:
            command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
            return subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=self._folder)


def kill(process):
    process.kill()
    process.wait()


@contextmanager
def running_cluster(folder):
    cluster = Cluster(folder)
    try:
        yield cluster
    finally:
        for process in [*cluster.workers, cluster.scheduler]:
            kill(process)
