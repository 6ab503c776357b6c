"""The dashboard in a real browser, on real nodes."""

import signal

from .browser import Browser
from .fixture import SPECIAL_CHARACTERS, NodeFixture, make_child_table, make_tree_table

NAMES = "#rows .row > :first-child"
SELECTED = "#rows [aria-selected=true] > :first-child"

GPU = "resources = { gpu = 1, memory_gb = 24 }"
PIPELINE = make_tree_table(
    "app",
    make_child_table("queue"),
    make_child_table("training", child_type="supervisor"),
    make_child_table("api", "replicas = 3\nspread = 'node'"),
    make_child_table("exporter", "requires = ['zone == us-1']"),
) + make_tree_table(
    "training", make_child_table("trainer", f"replicas = 3\nspread = 'node'\n{GPU}")
)

GPU_NODE = "resources = { gpu = 2, memory_gb = 64 }\nlabels = { zone = 'eu-1' }"


class Dashboard(NodeFixture):
    def open_dashboard(self, node):
        self.wait_until(lambda: self.send_http_request(node, "/readyz").status == 200)
        self.page = Browser(self)
        self.page.send_command("/url", url=f"http://{self.get_http_address(node)}/")
        self.wait_until_shown("#pulse", "live")

    def launch_single_node(self, trees, *flags):
        self.write_config("a", trees)
        self.launch("a", "--http", self.get_http_address("a"), *flags)

    def wait_until_shown(self, selector, text):
        self.wait_until(
            lambda: self.assertIn(text, self.page.get_text(selector)) or True
        )

    def get_background(self):
        return self.page.evaluate("getComputedStyle(document.body).backgroundColor")

    def test_the_page_shows_a_failover_and_reports_stale_data(self):
        nodes = ["gpu-1", "gpu-2", "gpu-3"]
        for node in nodes:
            self.write_config(node, PIPELINE, GPU_NODE, voters=nodes)
            self.launch(node, "--http", self.get_http_address(node))
        self.wait_until_running("queue", via="gpu-1")
        leader = self.query("status", via="gpu-1")["leader"]
        viewer, victim = [node for node in nodes if node != leader]
        self.open_dashboard(viewer)
        page = self.page
        self.wait_until_shown("#summary", "Children running7 of 8")
        self.nodes[victim].kill()
        self.wait_until_shown("#nodes > .down h3", victim)
        self.wait_until_shown("#timeline", "movedtrainer-")
        self.wait_until_shown("#summary", "Children running7 of 8")
        self.wait_until_shown("#nodes", "gpu2 / 2")
        page.click("#rows > :last-child")
        self.wait_until_shown("#details h2", "exporter")
        self.wait_until_shown("#details ul", "zone == us-1")
        self.wait_until_shown("#pulse", "live")
        page.save_screenshot("failover")

        light_background = self.get_background()
        page.set_color_scheme("dark")
        self.assertNotEqual(self.get_background(), light_background)
        page.save_screenshot("dark")

        self.nodes[leader].kill()
        self.wait_until_shown("#banner", "there is no leader")
        page.save_screenshot("no-leader")
        self.nodes[viewer].send_signal(signal.SIGSTOP)
        self.wait_until_shown("#pulse", "stale")
        self.nodes[viewer].kill()
        self.wait_until_shown("#banner", "cannot be reached")
        self.assertIn("queue", page.get_texts(NAMES))
        page.save_screenshot("stale")
        for node in nodes:
            self.launch(node, "--http", self.get_http_address(node))
        self.wait_until_shown("#pulse", "live")

    def test_names_are_escaped(self):
        trees = make_tree_table(
            "app",
            make_child_table(SPECIAL_CHARACTERS),
            make_child_table("__proto__"),
            make_child_table("x" * 200),
        )
        self.launch_single_node(
            trees, f"--label=note={SPECIAL_CHARACTERS}", "--resource=constructor=1"
        )
        self.open_dashboard("a")
        page = self.page
        self.wait_until_running(SPECIAL_CHARACTERS)
        self.run_ctl("kill", SPECIAL_CHARACTERS)
        self.wait_until_shown("#timeline", SPECIAL_CHARACTERS)
        self.assertEqual(
            page.get_texts(NAMES), ["app", SPECIAL_CHARACTERS, "__proto__", "x" * 200]
        )
        page.click("#row-1")
        self.wait_until_shown("#details ul", "fits")
        self.assertEqual(page.get_text("#details h2"), SPECIAL_CHARACTERS)
        self.assertIn("constructor0 / 1", page.get_text("#nodes"))
        self.assertIn(SPECIAL_CHARACTERS, page.get_text("#nodes"))
        self.assertEqual(page.get_texts("main img"), [])
        page.save_screenshot("special-characters")
        page.resize(400, 900)
        self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 400)
        page.save_screenshot("narrow")
        self.assertEqual(page.get_errors(), [])

    def test_the_keyboard_reaches_any_of_ten_thousand_children(self):
        pending_child = make_child_table("late", "requires = ['tpu']")
        self.launch_single_node(
            make_tree_table(
                "app", pending_child, make_child_table("w", "replicas = 10000")
            )
        )
        # Children start sequentially, so one wait for all could time out under load.
        for index in range(999, 10_000, 1000):
            self.wait_until_logged("a", f"'w-{index}' started")
        self.open_dashboard("a")
        page = self.page
        self.wait_until_shown("#summary", "10,000 of 10,001")
        page.press_keys("/", "Tab", "End")
        self.assertEqual(page.get_text(SELECTED), "w-9999")
        self.assertLess(len(page.get_texts(NAMES)), 100)
        page.save_screenshot("large")
        page.press_keys("Left", "Left")
        self.assertEqual(page.get_texts(NAMES), ["app"])
        page.press_keys("Right", "Down")
        self.wait_until_shown("#details ul", "tpu")
        page.click("#troubled")
        self.assertEqual(page.get_texts(NAMES), ["app", "late"])
        page.press_keys("Space", "/", *"W-4321")
        self.assertEqual(page.get_texts(NAMES), ["app", "w-4321"])
        self.assertEqual(page.get_errors(), [])
