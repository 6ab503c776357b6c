"""The flags, variables and log of a node program."""

import json
import tomllib

from .fixture import (
    PROGRAMS,
    TIMEOUT_SECONDS,
    NodeFixture,
    make_child_table,
    make_environment,
    make_tree_table,
    run_process,
)


class Settings(NodeFixture):
    def check_config(self, *flags, **variables):
        file = self.write_config(
            "a", keys='labels = { zone = "eu", disk = "ssd", os = "x" }'
        )
        command = [PROGRAMS / "swactor-node", "--check", "-c", file, *flags]
        return run_process(
            *command, env=make_environment(**variables), cwd=self.directory
        )

    def test_a_flag_overrides_a_variable_and_a_variable_overrides_the_file(self):
        result = self.check_config(
            *("--name=flag", "--label=zone=us", "--resource=gpu=4", "--data-dir=here"),
            SWACTOR_NAME="variable",
            SWACTOR_LISTEN=self.get_address("listen"),
            SWACTOR_ADVERTISE=self.get_address("advertise"),
            SWACTOR_LABELS="zone=asia, disk=tape",
            SWACTOR_RESOURCES="gpu=1,cores=8",
        )
        node = tomllib.loads(result.stdout)["node"]
        self.assertEqual(node["name"], "flag")
        self.assertEqual(node["listen"], self.get_address("listen"))
        self.assertEqual(node["advertise"], self.get_address("advertise"))
        self.assertEqual(node["data_dir"], str(self.directory.resolve() / "here"))
        self.assertEqual(node["labels"], {"zone": "us", "disk": "tape", "os": "x"})
        self.assertEqual(node["resources"], {"gpu": 4, "cores": 8})

    def test_a_bad_value_error_names_its_source(self):
        for result, expected_text in [
            (self.check_config("--listen=nowhere"), "--listen: "),
            (self.check_config(SWACTOR_HTTP="nowhere"), "SWACTOR_HTTP: "),
            (self.check_config(SWACTOR_LABELS="gpu"), "SWACTOR_LABELS takes KEY=VALUE"),
            (self.check_config("--resource=gpu=-1"), "--resource takes a count"),
            (self.check_config("--log-format=jsno"), "--log-format: unknown value"),
        ]:
            self.assertEqual(result.returncode, 2)
            self.assertIn(expected_text, result.stderr)

    def test_the_log_can_be_json(self):
        self.write_config("a", make_tree_table("app", make_child_table('d"b')))
        self.launch("a", "--log-format=json")
        self.wait_until_running('d"b')
        self.assertEqual(self.stop("a"), 0)
        lines = [json.loads(line) for line in self.read_log("a").splitlines()]
        self.assertEqual(list(lines[0]), ["time", "level", "node", "message"])
        self.assertTrue(any('d"b' in line["message"] for line in lines))


class CustomProgram(NodeFixture):
    def test_a_program_adds_types_flags_and_a_callback(self):
        self.write_config("a", make_tree_table("app"))
        self.launch("a", "--greeting=hello ", "--name=own", program="custom-node")
        self.assertEqual(self.wait_until_running("hi")["node"], "own")
        self.assertEqual(self.run_ctl("call", "hi", "world"), "hello world\n")
        self.assertEqual(self.stop("a"), 0)
        self.assertIn("the companion has returned", self.read_log("a"))

    def test_the_node_stops_if_the_callback_throws(self):
        self.write_config("a")
        self.launch("a", program="custom-node")
        self.assertEqual(self.nodes["a"].wait(TIMEOUT_SECONDS), 1)
        self.assertIn("has failed: there is no greeting", self.read_log("a"))
