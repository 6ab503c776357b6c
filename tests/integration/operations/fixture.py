"""Real node processes on a loopback address derived from the PID."""

import ctypes
import http.client
import itertools
import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from tests.support.processes import ProcessTable

PROGRAMS = Path(os.environ["SWACTOR_PROGRAMS"])
TIMEOUT_SECONDS = 60
PID = os.getpid()
HOST = f"127.{64 + (PID >> 16)}.{PID >> 8 & 255}.{PID & 255}"
PORTS = itertools.count(15201)
PR_SET_PDEATHSIG = 1

# Unless it is escaped, this runs in a page and breaks a metrics parser.
SPECIAL_CHARACTERS = '<img src=x onerror="document.title=1">\\"} 1 31m ü&%41+'


def make_tree_table(name, *children, keys=""):
    return f'[[supervisor]]\nname = "{name}"\n{keys}\n' + "".join(children)


def make_child_table(name, keys="", child_type="echo"):
    header = f"[[supervisor.child]]\nname = {json.dumps(name)}\n"
    return f'{header}type = "{child_type}"\n{keys}\n'


def make_environment(**variables):
    removed_prefixes = ("SWACTOR_", "NO_COLOR")
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(removed_prefixes)
    } | variables


def kill_on_parent_exit():
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


SPAWN_OPTIONS = {"env": make_environment(), "preexec_fn": kill_on_parent_exit}


def run_process(*command, **options):
    options = {"env": make_environment(), "timeout": TIMEOUT_SECONDS} | options
    return subprocess.run(command, capture_output=True, text=True, **options)


class NodeFixture(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.ports = {}
        self.nodes = ProcessTable()
        self.addCleanup(self.nodes.kill_all)

    def tearDown(self):
        for node in self.nodes:
            self.assertNotRegex(self.read_log(node), "Sanitizer|runtime error:")

    def get_port(self, name):
        return self.ports.setdefault(name, next(PORTS))

    def get_address(self, name):
        return f"{HOST}:{self.get_port(name)}"

    def get_http_address(self, node):
        return self.get_address(f"{node} http")

    def write_config(self, node, tables="", keys="", voters=()):
        text = f'[node]\nname = "{node}"\nlisten = "{self.get_address(node)}"\n{keys}\n'
        if voters:
            addresses = json.dumps([self.get_address(item) for item in voters])
            text += f'[cluster]\nname = "demo"\nlease = "2s"\nvoters = {addresses}\n'
        file = self.directory / f"{node}.toml"
        file.write_text(text + tables)
        return file

    def spawn(self, *command, **options):
        """Starts a process that is killed when the test ends."""
        process = self.enterContext(
            subprocess.Popen(command, **SPAWN_OPTIONS | options)
        )
        self.addCleanup(process.kill)
        return process

    def launch(self, node, *flags, program="swactor-node", launcher=()):
        command = [PROGRAMS / program, "-c", self.directory / f"{node}.toml", *flags]
        with (self.directory / f"{node}.log").open("a") as log:
            self.nodes.start(node, *launcher, *command, stderr=log, **SPAWN_OPTIONS)

    def stop(self, node):
        return self.nodes.terminate(node, TIMEOUT_SECONDS)

    def read_log(self, node):
        return (self.directory / f"{node}.log").read_text(errors="replace")

    def read_logs(self):
        return "".join(self.read_log(node)[-4000:] for node in self.nodes)

    def make_ctl_command(self, *arguments, via="a"):
        return [PROGRAMS / "swactorctl", "--connect", self.get_address(via), *arguments]

    def run_ctl(self, *arguments, via="a", expected_code=0):
        result = run_process(*self.make_ctl_command(*arguments, via=via))
        self.assertEqual(result.returncode, expected_code, result.stderr)
        return result.stdout if expected_code == 0 else result.stderr

    def query(self, *arguments, via="a"):
        return json.loads(self.run_ctl("--json", *arguments, via=via))

    def wait_until(self, condition):
        """Polls until `condition` returns a true value, and returns that value.

        An AssertionError or OSError counts as false.
        """
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            try:
                if last_result := condition():
                    return last_result
            except (AssertionError, OSError) as error:
                last_result = error
            time.sleep(0.05)
        return self.fail(f"timed out; last result: {last_result!r}\n{self.read_logs()}")

    def wait_until_running(self, name, via="a"):
        return self.wait_until(lambda: self.query("whereis", name, via=via))

    def wait_until_logged(self, node, text):
        self.wait_until(lambda: text in self.read_log(node))

    def send_http_request(self, node, path, method="GET", **options):
        """Returns a response, with its body as `text`."""
        connection = http.client.HTTPConnection(self.get_http_address(node), timeout=30)
        try:
            connection.request(method, path, **options)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()
