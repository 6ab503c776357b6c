"""Checks the files of packaging/ against the programs that they describe."""

import re
import shlex
import tomllib
from pathlib import Path

from .fixture import PROGRAMS, NodeFixture, run_process


def get_help_words(program, *command):
    """Returns the commands, flags and environment variables that --help lists."""
    text = run_process(PROGRAMS / program, *command, "--help").stdout
    patterns = [r"(?m)^  ([a-z]+) ", r"--[a-z][-a-z]*", r"SWACTOR_\w+"]
    return [set(re.findall(pattern, text)) for pattern in patterns]


def get_completions(*words):
    """Returns the bash completions of the last of `words`."""
    script = f"""source packaging/completion/{words[0]}.bash
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _{words[0].replace("-", "_")} {shlex.join([words[0], words[-1], words[-2]])}
        echo "${{COMPREPLY[@]}}" """
    return set(run_process("bash", "-c", script, check=True).stdout.split())


class Installation(NodeFixture):
    def test_postinst_fails_if_the_node_cannot_run(self):
        (self.directory / "swactor-node").symlink_to("/bin/false")
        result = run_process(
            "packaging/postinst", "configure", env={"PATH": f"{self.directory}"}
        )
        self.assertEqual(result.returncode, 1)
        self.assertIn("GCC 16", result.stderr)


class Help(NodeFixture):
    def test_the_manuals_document_everything_in_help(self):
        reference = Path("docs/commands.md").read_text()
        for program, *command in [
            ["swactor-node"],
            ["swactorctl"],
            ["swactorctl", "certs"],
        ]:
            page = f"packaging/man/{program}.1"
            result = run_process(
                "groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", page
            )
            self.assertEqual(result.stderr, "")
            expected = set().union(*get_help_words(program, *command))
            for text in [result.stdout, reference]:
                self.assertEqual(expected - set(re.findall(r"[-\w]+", text)), set())

    def test_completions_match_help(self):
        _, flags, _ = get_help_words("swactor-node")
        self.assertEqual(get_completions("swactor-node", "--"), flags)
        commands, flags, _ = get_help_words("swactorctl")
        self.assertEqual(get_completions("swactorctl", ""), commands)
        offered = [
            get_completions("swactorctl", item, "--") for item in commands - {"certs"}
        ]
        self.assertEqual(set().union(*offered), flags)
        _, flags, _ = get_help_words("swactorctl", "certs")
        self.assertEqual(get_completions("swactorctl", "certs", "--"), flags)

    def test_completion_distinguishes_values_from_commands(self):
        typed = ["swactorctl", "--connect", "add", ":", "1", "--json", "voters", "re"]
        self.assertEqual(get_completions(*typed), {"remove", "replace"})
        self.assertEqual(
            get_completions("swactorctl", "add", "--failover", "ea"), {"eager"}
        )


class Unit(NodeFixture):
    def test_the_unit_is_valid_and_its_stop_timeout_exceeds_the_drain_deadline(self):
        text = Path("packaging/swactor-node.service").read_text()
        unit = self.directory / "swactor-node.service"
        unit.write_text(text.replace("/usr/bin", str(PROGRAMS)))
        result = run_process("systemd-analyze", "verify", "--man=no", unit)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn(unit.name, result.stderr)
        config = run_process(
            PROGRAMS / "swactor-node", "--check", "-c", self.write_config("a")
        ).stdout
        drain = tomllib.loads(config)["node"]["drain_deadline"].removesuffix("s")
        self.assertGreater(
            int(re.search(r"TimeoutStopSec=(\d+)s", text)[1]), int(drain)
        )


class Alerts(NodeFixture):
    def test_the_rules_are_valid_and_fire(self):
        for arguments in [
            ("check", "rules", "packaging/alerts.yml"),
            ("test", "rules", "tests/integration/operations/alerts_test.yml"),
        ]:
            result = run_process("promtool", *arguments)
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
