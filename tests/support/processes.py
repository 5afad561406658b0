"""Real zonewarden processes."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

from tests.support.servers import CHECKOUT

PRODUCT = [sys.executable, "-c", "from zonewarden.cli.main import main; main(prog_name='zonewarden')"]


def zonewarden(env, *words, program=PRODUCT):
    command = [*program, *map(str, words)]
    return subprocess.run(command, env=os.environ | env, cwd=CHECKOUT, capture_output=True, text=True, timeout=200)


def json_items(env, *words):
    done = zonewarden(env, *words, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["items"]


class Service:
    """A command that runs in a process group of its own, with its output in `log`."""

    def __init__(self, env, log, *words, program=PRODUCT):
        self.env, self.log, self.command = env, log, [*program, *map(str, words)]
        self.process = None

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command,
                env=os.environ | self.env,
                cwd=CHECKOUT,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def running(self):
        return self.process.poll() is None

    def signal_all(self, number):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def kill(self):
        self.signal_all(signal.SIGKILL)
        self.process.wait()

    def terminate(self):
        """Its exit status after SIGTERM."""
        self.process.terminate()
        return self.process.wait(30)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
