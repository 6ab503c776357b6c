"""The health checks, the metrics, and the limits of the server."""

import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import ssl
import time
from pathlib import Path
from urllib.parse import quote

from .fixture import (
    HOST,
    PROGRAMS,
    SPECIAL_CHARACTERS,
    TIMEOUT_SECONDS,
    NodeFixture,
    make_child_table,
    make_tree_table,
    run_process,
)

SECRET = "args = { path = 'secret-journal' }"
TREES = make_tree_table(
    "app",
    make_child_table("db", SECRET, "journal"),
    make_child_table(SPECIAL_CHARACTERS),
)
TREES += make_tree_table("jobs", keys="pool = { type = 'echo' }")


class HttpFixture(NodeFixture):
    def start_nodes(self, *nodes, voters=""):
        for node in nodes:
            self.write_config(node, TREES, "resources = { gpu = 2 }", voters)
            self.launch(node, "--http", self.get_http_address(node))

    def wait_until_ready(self, node):
        self.wait_until(lambda: self.send_http_request(node, "/readyz").status == 200)
        self.wait_until_running(SPECIAL_CHARACTERS, via=node)

    def connect(self):
        address = (HOST, self.get_port("a http"))
        return self.enterContext(socket.create_connection(address, TIMEOUT_SECONDS))


class Server(HttpFixture):
    def test_a_subprocess_inherits_no_socket(self):
        self.write_config("a", TREES)
        self.launch("a", "--http", self.get_http_address("a"))
        pid = self.nodes["a"].pid
        self.wait_until_ready("a")
        client = self.connect()
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        self.assertTrue(client.recv(1))
        flags = []
        for link in Path(f"/proc/{pid}/fd").iterdir():
            # An earlier request's socket may close during the scan.
            with contextlib.suppress(FileNotFoundError):
                if int(link.name) > 2 and link.readlink().match("socket:*"):
                    info = Path(f"/proc/{pid}/fdinfo/{link.name}").read_text()
                    flags.append(int(re.search(r"flags:\s+(\d+)", info)[1], 8))
        self.assertGreaterEqual(len(flags), 3)
        self.assertTrue(all(value & os.O_CLOEXEC for value in flags), flags)

    def test_a_node_is_healthy_immediately_and_ready_with_a_leader(self):
        self.start_nodes("a", voters="abc")
        self.wait_until(lambda: self.send_http_request("a", "/healthz").status == 200)
        self.assertEqual(self.send_http_request("a", "/readyz").status, 503)
        self.assertIn("no leader", self.send_http_request("a", "/readyz").text)
        self.assertIn(
            "\nswactor_has_leader 0", self.send_http_request("a", "/metrics").text
        )
        self.start_nodes("b", "c", voters="abc")
        self.wait_until_ready("a")
        for node in "bc":
            self.nodes[node].send_signal(signal.SIGSTOP)
        self.assertEqual(self.send_http_request("a", "/metrics").status, 200)
        self.wait_until(lambda: self.send_http_request("a", "/readyz").status == 503)
        self.assertEqual(self.send_http_request("a", "/healthz").status, 200)

    def test_the_server_is_read_only_and_shows_no_args(self):
        self.start_nodes("a")
        self.wait_until_ready("a")
        for path in ["/", "/metrics", "/api/status", "/api/explain?name=db"]:
            page = self.send_http_request("a", path)
            self.assertEqual(page.status, 200)
            self.assertNotIn("secret", page.text)
            self.assertIn("default-src 'none'", page.headers["Content-Security-Policy"])
            self.assertEqual(
                self.send_http_request("a", path, "POST", body="x").status, 405
            )
        explanation = self.send_http_request(
            "a", f"/api/explain?name={quote(SPECIAL_CHARACTERS)}"
        )
        self.assertEqual(json.loads(explanation.text)["name"], SPECIAL_CHARACTERS)
        for path in ["/api/explain?name=%", "/api/explain", "/../a.toml"]:
            self.assertEqual(self.send_http_request("a", path).status, 404, path)
        self.connect()
        self.assertEqual(self.stop("a"), 0)

    def test_bad_requests_are_refused(self):
        self.start_nodes("a")
        self.wait_until_ready("a")
        for host, status in [
            ("localhost:1", 200),
            ("[::1]:1", 200),
            ("elsewhere.test", 421),
            ("127.0.0.1.elsewhere.test", 421),
            ("", 421),
        ]:
            self.assertEqual(
                self.send_http_request("a", "/", headers={"Host": host}).status, status
            )
        self.assertEqual(self.send_http_request("a", "/" + "x" * 10_000).status, 431)
        self.assertEqual(self.send_http_request("a", "/", body="x").status, 413)
        for request, expected_response in [
            (b"\x16\x03 garbage\r\n\r\n", rb"HTTP/1.1 400 "),
            (b"HEAD /healthz HTTP/1.0\r\n\r\n", rb"(?s)HTTP/1.1 200 .*\r\n\r\n$"),
        ]:
            connection = self.connect()
            connection.sendall(request)
            with connection.makefile("rb") as reply:
                self.assertRegex(reply.read(), expected_response)

    def test_idle_connections_block_no_client_and_are_closed(self):
        self.start_nodes("a")
        self.wait_until_ready("a")
        idle = [self.connect() for _ in range(300)]
        idle[-1].sendall(b"GET / HT")
        self.assertEqual(self.send_http_request("a", "/healthz").status, 200)
        descriptors = Path(f"/proc/{self.nodes['a'].pid}/fd")
        self.assertLess(len(list(descriptors.iterdir())), 200)
        for connection in idle:
            self.assertEqual(connection.recv(1), b"")

    def test_a_busy_port_stops_the_node_before_any_child(self):
        self.enterContext(socket.create_server((HOST, self.get_port("a http"))))
        self.start_nodes("a")
        self.assertEqual(self.nodes["a"].wait(TIMEOUT_SECONDS), 1)
        self.assertIn("Address already in use", self.read_log("a"))
        self.assertFalse((self.directory / "secret-journal").exists())


class NonLoopbackAddress(NodeFixture):
    def setUp(self):
        super().setUp()
        if "SWACTOR_NETWORK_NAMESPACE" not in os.environ:
            self.skipTest("listening on 0.0.0.0 requires with_network_namespace")
        self.http = f"0.0.0.0:{self.get_port('a http')}"

    def test_listening_requires_tls_or_insecure(self):
        command = [PROGRAMS / "swactor-node", "--check", "--http", self.http, "-c"]
        result = run_process(*command, self.write_config("a"))
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, r"node.http: .*\[tls\].*insecure = true")
        self.write_config("a", "insecure = true", voters="a")
        self.launch("a", "--http", self.http)
        self.wait_until(lambda: self.send_http_request("a", "/healthz").status == 200)

    def send_https_request(self, identity, path):
        """Returns the status and the body of an HTTPS response."""
        context = ssl.create_default_context(cafile=self.directory / "own/ca.pem")
        if identity:
            stem = self.directory / identity
            context.load_cert_chain(f"{stem}.pem", f"{stem}.key")
        address = self.get_http_address("a")
        connection = http.client.HTTPSConnection(address, context=context, timeout=30)
        self.addCleanup(connection.close)
        tcp_socket = socket.create_connection((connection.host, connection.port), 30)
        connection.sock = context.wrap_socket(
            tcp_socket, server_hostname="swactor-node"
        )
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def get_status_for(self, identity):
        return self.send_https_request(identity, "/metrics")[0]

    def launch_with_tls(self, **settings):
        for ca in ["own", "other"]:
            arguments = [
                "certs",
                "--dir",
                self.directory / ca,
                "a",
                "--valid-for",
                "10d",
            ]
            roles = ["--operator", "admin", "--viewer", "scraper"]
            run_process(PROGRAMS / "swactorctl", *arguments, *roles, check=True)
        tls = '[tls]\nca = "own/ca.pem"\ncertificate = "own/a.pem"\nkey = "own/a.key"'
        self.write_config("a", tls, **settings)
        self.launch("a", "--http", self.http)

    def test_tls_requires_a_trusted_client_certificate(self):
        self.launch_with_tls()
        self.wait_until(lambda: self.get_status_for("own/admin") == 200)
        self.assertEqual(self.get_status_for("own/scraper"), 200)
        for identity in ["other/admin", "other/scraper"]:
            self.assertRaises(OSError, self.get_status_for, identity)
        for path in ["/", "/metrics", "/api/status", "/api/explain?name=a", "/x"]:
            self.assertEqual(self.send_https_request(None, path)[0], 403)
        self.assertEqual(self.send_https_request(None, "/healthz"), (200, "ok\n"))
        self.assertRaises(
            (OSError, http.client.HTTPException), self.send_http_request, "a", "/"
        )
        shutil.copytree(
            self.directory / "other", self.directory / "own", dirs_exist_ok=True
        )
        self.wait_until(lambda: self.get_status_for("other/admin") == 200)

    def test_a_health_check_without_a_certificate_gets_no_reason(self):
        self.launch_with_tls(voters="abc")
        expected = (503, "unavailable\n")
        self.wait_until(lambda: self.send_https_request(None, "/readyz") == expected)
        self.wait_until(
            lambda: "no leader" in self.send_https_request("own/scraper", "/readyz")[1]
        )

    def test_a_revoked_viewer_is_refused(self):
        self.launch_with_tls()
        self.wait_until(lambda: self.get_status_for("own/scraper") == 200)
        config = self.directory / "a.toml"
        self.run_ctl("--config", config, "revoke", self.directory / "own/scraper.pem")
        self.assertEqual(self.get_status_for("own/scraper"), 403)
        self.assertEqual(
            self.send_https_request("own/scraper", "/healthz"), (200, "ok\n")
        )
        self.assertIn(
            "swactor_revoked_keys 1", self.send_https_request("own/a", "/metrics")[1]
        )

    def test_expiry_is_logged_and_exported(self):
        self.launch_with_tls()
        self.wait_until_logged("a", "a.pem' expires at ")
        self.wait_until(lambda: self.get_status_for("own/scraper") == 200)
        page = self.send_https_request("own/scraper", "/metrics")[1]
        pattern = r'certificate_expiry_timestamp_seconds{certificate="(\w+)"} (\S+)'
        remaining_days = {
            label: round((float(value) - time.time()) / 86400)
            for label, value in re.findall(pattern, page)
        }
        self.assertEqual(remaining_days, {"node": 10, "ca": 3650})
        self.assertNotIn("ca.pem' expires", self.read_log("a"))


class Metrics(HttpFixture):
    def get_series(self):
        lines = self.send_http_request("a", "/metrics").text.split("\n")[:-1]
        pairs = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        return {name: float(value) for name, value in pairs}

    def test_metrics_pass_promtool_and_do_not_grow_with_a_pool(self):
        self.write_config("a", TREES)
        name = b"a\xff"
        self.launch(
            "a", "--http", self.get_http_address("a"), b"--resource=" + name + b"=1"
        )
        self.wait_until_ready("a")
        before = self.get_series()
        for _ in range(5):
            self.run_ctl("add", "jobs")
        self.run_ctl("kill", "jobs-1")
        self.run_ctl("kill", "db")
        expected = {
            'swactor_children{state="running",supervisor="jobs"}': 5,
            'swactor_child_restarts_total{child="db",supervisor="app"}': 1,
            'swactor_events_total{kind="failed"}': 2,
            "swactor_ready": 1,
        }
        self.wait_until(lambda: expected.items() <= self.get_series().items())
        self.assertEqual(len(self.get_series()), len(before))
        page = self.send_http_request("a", "/metrics").text
        checked = run_process("promtool", "check", "metrics", input=page)
        self.assertEqual(checked.returncode, 0, checked.stderr)
        for metric in re.findall(
            r"swactor_\w+", Path("packaging/alerts.yml").read_text()
        ):
            if "certificate" not in metric:  # NonLoopbackAddress covers those.
                self.assertIn(f"# TYPE {metric} ", page)
