"""Two pollers and three Celery workers, on their own Postgres, Redis and Git server, and the faults they can suffer."""

import os
import shutil
import signal
import time
from contextlib import ExitStack, suppress

from tests.faults.instrumented import PROGRAM
from tests.support.git_servers import GitHttpServer
from tests.support.processes import Service
from tests.support.servers import Postgres, Redis, find_program
from zonewarden.settings import Settings
from zonewarden.store.database import Database, migrate

LEASE_SECONDS = 3
# While the switch is on, no git can write a byte to any file.
GIT_ON_A_FULL_DISK = """#!/bin/sh
if [ -e "$FAULT_SWITCHES/disk-full" ]; then trap '' XFSZ; ulimit -f 0; fi
exec {git} "$@"
"""


class Cluster(ExitStack):
    def __init__(self, folder, random):
        super().__init__()
        self.folder, self.random, self.switches = folder, random, folder / "switches"
        # What ends each fault that lasts, and when.
        self._cures = []

    def start(self):
        for name in ("switches", "served", "bin"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "bin/git").write_text(GIT_ON_A_FULL_DISK.format(git=find_program("git")))
        (self.folder / "bin/git").chmod(0o755)
        self.postgres, self.redis = self.enter_context(Postgres()), self.enter_context(Redis())
        self.git = self.enter_context(GitHttpServer(self.folder / "served"))
        self.database = self.enter_context(Database(Settings(database_url=self.postgres.create_database())))
        migrate(self.database)
        self.pollers = [self._service("poller", f"poller-{number}", f"poller-{number}") for number in range(2)]
        # Two of the workers share their mirrors.
        self.workers = [self._service("worker", f"worker-{number}", f"worker-{number % 2}") for number in range(3)]
        self.services = self.pollers + self.workers

    def _service(self, command, name, data):
        settings = {"DATABASE_URL": self.database.engine.url, "BROKER_URL": self.redis.url, "POLL_SECONDS": 1}
        settings |= {
            "DATA_DIR": self.folder / "data" / data,
            "LEASE_SECONDS": LEASE_SECONDS,
            "REMOTE_TIMEOUT_SECONDS": 3,
        }
        env = {f"ZONEWARDEN_{key}": str(value) for key, value in settings.items()}
        env |= {"FAULT_SWITCHES": str(self.switches), "FAULT_COMMIT_SECONDS": "0.1"}
        env |= {"PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        return self.enter_context(Service(env, self.folder / f"{name}.log", command, program=PROGRAM))

    def supervise(self):
        """Ends the faults whose time is up, and restarts dead processes, as any supervisor does."""
        for due, cure in list(self._cures):
            if due <= time.monotonic():
                self._cures.remove((due, cure))
                cure()
        for service in self.services:
            if not service.running:
                service.start()

    @property
    def is_hurt(self):
        return bool(self._cures)

    def _cure_after(self, seconds, cure):
        self._cures.append((time.monotonic() + seconds, cure))

    def _switch_on(self, name, seconds):
        (self.switches / name).touch()
        self._cure_after(seconds, lambda: (self.switches / name).unlink(missing_ok=True))

    def _mirrors(self):
        found = []
        with suppress(FileNotFoundError):
            found = sorted(self.folder.glob("data/*/mirrors/*/mirror.git"))
        return found

    # Each fault returns False where there was nothing for it to hit.

    def kill_worker(self):
        self.random.choice(self.workers).kill()

    def kill_poller(self):
        self.random.choice(self.pollers).kill()

    def terminate_worker(self):
        self.random.choice(self.workers).process.terminate()

    def pause_past_the_lease(self):
        service = self.random.choice(self.services)
        service.signal_all(signal.SIGSTOP)
        self._cure_after(LEASE_SECONDS * 1.5, lambda: service.signal_all(signal.SIGCONT))

    def die_within_a_transaction(self):
        self._switch_on("die", 3)

    def freeze_within_a_transaction(self):
        self._switch_on("freeze", 2)
        self._cure_after(2 + LEASE_SECONDS * 1.5, lambda: [each.signal_all(signal.SIGCONT) for each in self.services])

    def restart_redis_empty(self):
        return self._restart(self.redis)

    def crash_postgres(self):
        return self._restart(self.postgres)

    def _restart(self, server):
        if server.process.poll() is not None:
            return False
        server.stop()
        self._cure_after(self.random.uniform(0, 1.5), server.start)
        return True

    def fill_the_disk(self):
        self._switch_on("disk-full", 2)

    def delete_a_mirror(self):
        if mirrors := self._mirrors():
            shutil.rmtree(self.random.choice(mirrors).parent, ignore_errors=True)
        return bool(mirrors)

    def corrupt_a_mirror(self):
        if mirrors := self._mirrors():
            with suppress(FileNotFoundError):
                for path in [path for path in self.random.choice(mirrors).rglob("*") if path.is_file()]:
                    if self.random.random() < 0.2:
                        data = path.read_bytes()
                        path.chmod(0o644)
                        path.write_bytes(data[: len(data) // 2] + b"garbage" + data[len(data) // 2 + 7 :])
        return bool(mirrors)

    def hang_a_remote(self):
        self._trouble("hang")

    def refuse_credentials(self):
        self._trouble(401)

    def lose_a_remote(self):
        self._trouble(404)

    def _trouble(self, what):
        name = self.random.choice(sorted(path.name for path in self.git.root.iterdir()))
        self.git.trouble[name] = what
        self._cure_after(2, lambda: self.git.trouble.pop(name, None))


FAULTS = [
    Cluster.kill_worker,
    Cluster.kill_poller,
    Cluster.terminate_worker,
    Cluster.pause_past_the_lease,
    Cluster.die_within_a_transaction,
    Cluster.freeze_within_a_transaction,
    Cluster.restart_redis_empty,
    Cluster.crash_postgres,
    Cluster.fill_the_disk,
    Cluster.delete_a_mirror,
    Cluster.corrupt_a_mirror,
    Cluster.hang_a_remote,
    Cluster.refuse_credentials,
    Cluster.lose_a_remote,
]
