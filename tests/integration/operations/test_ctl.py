"""The swactorctl commands that inspect and modify a cluster."""

import json
import os
import pty
import re
import select
import signal
import subprocess

from .fixture import (
    PROGRAMS,
    SPECIAL_CHARACTERS,
    TIMEOUT_SECONDS,
    NodeFixture,
    make_child_table,
    make_environment,
    make_tree_table,
    run_process,
)

APP = make_tree_table(
    "app",
    make_child_table("inner", child_type="supervisor"),
    make_child_table("db", "resources = { gpu = 1 }"),
)
INNER = make_tree_table(
    "inner", make_child_table("one"), make_child_table(SPECIAL_CHARACTERS)
)


class Commands(NodeFixture):
    def setUp(self):
        super().setUp()
        self.file = self.write_config("a", APP + INNER, "resources = { gpu = 2 }")
        self.launch("a")
        self.wait_until_running("db")

    def read_until(self, descriptor, pattern):
        text = b""
        while not re.search(pattern.encode(), text, re.DOTALL):
            self.assertTrue(
                select.select([descriptor], [], [], TIMEOUT_SECONDS)[0], text
            )
            chunk = os.read(descriptor, 65536)
            self.assertTrue(chunk, text)
            text += chunk
        return text.decode(errors="replace")

    def run_on_terminal(self, arguments, pattern, **variables):
        master_fd, slave_fd = pty.openpty()
        self.addCleanup(os.close, master_fd)
        self.addCleanup(os.close, slave_fd)
        variables = make_environment(TERM="xterm", **variables)
        self.spawn(*self.make_ctl_command(*arguments), stdout=slave_fd, env=variables)
        return self.read_until(master_fd, pattern)

    def test_status_draws_the_tree(self):
        self.run_ctl("kill", "one")
        self.wait_until(lambda: self.query("explain", "one")["generation"] == 2)
        self.wait_until_running("one")
        text = self.run_ctl("status")
        self.assertIn("gpu 1/2", text)
        self.assertRegex(
            text,
            r"\napp .*\n├─ inner .*\n│  ├─ one +running +a +\d+s +1 +last exit: .+\n"
            r"│  └─ <img .* 31m.*\n└─ db ",
        )
        self.assertNotIn("\x1b", text)

    def test_control_characters_in_a_reason_are_escaped(self):
        arguments = ["--type", "journal", "--arg", "path=absent/\x1b[31m\x9b"]
        text = self.run_ctl("add", "app", "bad", *arguments, expected_code=1)
        self.assertIn("[31m", text)
        self.assertNotRegex(text, "[\x1b\x9b]")

    def test_color_is_used_on_a_terminal_unless_no_color_is_set(self):
        self.assertIn("\x1b[32mrunning", self.run_on_terminal(["status"], "db.*\n"))
        self.assertNotIn(
            "\x1b", self.run_on_terminal(["status"], "db.*\n", NO_COLOR="1")
        )

    def test_watch_redraws_the_screen(self):
        self.run_on_terminal(["status", "--watch"], r"(\x1b\[H.*db.*){2}")

    def test_events_are_followed_until_the_node_exits(self):
        command = self.make_ctl_command("--json", "events", "--follow")
        follower = self.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        descriptor = follower.stdout.fileno()
        text = self.read_until(descriptor, '"db".*\n')
        self.run_ctl("kill", "db")
        text += self.read_until(descriptor, '"started","child":"db","generation":2.*\n')
        events = [json.loads(line) for line in text.splitlines()]
        self.assertEqual(events, self.query("events")["events"])
        self.assertRegex(self.run_ctl("events"), r"Z  failed      db on a: .+\n")
        self.nodes["a"].kill()
        self.assertEqual(follower.wait(TIMEOUT_SECONDS), 3)

    def test_follow_reports_the_count_of_lost_events(self):
        command = self.make_ctl_command("events", "--follow")
        follower = self.spawn(*command, stdout=subprocess.PIPE)
        self.read_until(follower.stdout.fileno(), "db")
        follower.send_signal(signal.SIGSTOP)
        self.run_ctl("kill", "db")
        self.run_ctl("add", "app", "many", "--type=echo", "--replicas=5000")
        self.wait_until_running("many-4999")
        follower.send_signal(signal.SIGCONT)
        self.read_until(follower.stdout.fileno(), r"lagged +\d+ events were lost")

    def test_add_places_replicas_and_explain_reports_the_pending_reason(self):
        added = self.run_ctl(
            *("add", "app", "job", "--type=echo", "--replicas=2", "--spread=node"),
            *("--max-per-node=2", "--resource=gpu=1", "--prefers=fast"),
        )
        self.assertEqual(added, "added job with 2 replicas\n")
        self.wait_until(lambda: self.query("explain", "job-1")["state"] == "pending")
        self.assertRegex(
            self.run_ctl("explain", "job-1"), r"(?s)is pending.*\na +no .*gpu"
        )
        nodes = self.query("explain", "job-1")["nodes"]
        self.assertEqual(
            [(node["name"], node["fits"]) for node in nodes], [("a", False)]
        )
        self.assertEqual(self.query("status")["nodes"][0]["reserved"], {"gpu": 2})
        self.assertIn("'nobody'", self.run_ctl("explain", "nobody", expected_code=1))

    def test_a_drained_node_accepts_children_after_undrain(self):
        self.assertIn("a is drained", self.run_ctl("drain", "a"))
        self.assertEqual(self.query("status")["nodes"][0]["state"], "draining")
        self.assertEqual(self.query("undrain", "a"), {"name": "a"})
        self.wait_until_running("db")
        self.assertIn("'z'", self.run_ctl("drain", "z", expected_code=1))

    def test_forget_refuses_a_live_node_and_an_unknown_one(self):
        self.assertIn(
            "connected or holds a lease", self.run_ctl("forget", "a", expected_code=1)
        )
        self.assertIn("no node 'z'", self.run_ctl("forget", "z", expected_code=1))

    def test_apply_prints_and_applies_the_diff(self):
        file = self.directory / "next.toml"
        local = make_tree_table("local", keys='scope = "node"')
        file.write_text(APP + make_child_table("web") + INNER + local)
        self.assertRegex(
            self.run_ctl("apply", file, "--dry-run"),
            r"(?s)\nadd +web +app.*left out local: .*would apply 1 change",
        )
        self.run_ctl("whereis", "web", expected_code=1)
        result = self.query("apply", file)
        self.assertEqual([change["name"] for change in result["changes"]], ["web"])
        self.assertEqual((result["dry_run"], result["skipped"]), (False, ["local"]))
        self.wait_until_running("web")
        self.assertIn("nothing to change", self.run_ctl("apply", file))
        file.write_text(APP + make_child_table("other", "restrat = 1") + INNER)
        self.assertIn(
            "did you mean 'restart'", self.run_ctl("apply", file, expected_code=2)
        )
        file.write_text(local)
        self.assertIn("no cluster tree", self.run_ctl("apply", file, expected_code=2))

    def test_a_flag_overrides_a_file_and_a_file_overrides_the_environment(self):
        def get_exit_code(variable, *flags):
            variables = make_environment(SWACTOR_CONNECT=self.get_address(variable))
            return run_process(
                PROGRAMS / "swactorctl", *flags, "status", env=variables
            ).returncode

        self.assertEqual(get_exit_code("a"), 0)
        self.assertEqual(get_exit_code("none"), 3)
        self.assertEqual(get_exit_code("none", "--config", self.file), 0)
        self.assertEqual(
            get_exit_code("a", "-c", self.file, "--connect", self.get_address("none")),
            3,
        )


class Certificates(NodeFixture):
    def test_paths_come_from_a_file_or_the_environment(self):
        ctl = PROGRAMS / "swactorctl"
        result = run_process(
            ctl, "--json", "certs", "--dir", self.directory, "a", "--operator", "admin"
        )
        keys = [item["key"] for item in json.loads(result.stdout)["certificates"]]
        self.assertEqual(
            keys, [f"{self.directory}/a.key", f"{self.directory}/admin.key"]
        )
        tls = '[tls]\nca = "ca.pem"\ncertificate = "a.pem"\nkey = "a.key"\n'
        file = self.write_config("a", tls)
        self.launch("a")
        self.wait_until(
            lambda: run_process(ctl, "--config", file, "status").returncode == 0
        )
        variables = make_environment(
            SWACTOR_CA=f"{self.directory}/ca.pem",
            SWACTOR_CERTIFICATE=f"{self.directory}/admin.pem",
            SWACTOR_KEY=f"{self.directory}/admin.key",
        )
        self.assertEqual(
            run_process(*self.make_ctl_command("status"), env=variables).returncode, 0
        )
        self.run_ctl("status", expected_code=3)
        (self.directory / "a.key").unlink()
        checked = run_process(PROGRAMS / "swactor-node", "--check", "-c", file)
        self.assertEqual(checked.returncode, 2)
        self.assertIn("a.key", checked.stderr)
