// Polls the node's status, and shows a warning while it is stale.

import { showDetails, showNodes, showSummary, showTimeline } from "./panels.js";
import { getElement, formatDuration } from "./parts.js";
import { Tree } from "./tree.js";

// All in milliseconds.
const requestTimeout = 10_000;
const staleThreshold = 3000;

const tree = new Tree(explainSelection);
let status = null;
let fetchTime = 0;
let fetchError = "";
let explanation = {};
let isExplaining = false;

/** A large status costs the leader more, so it is polled less often. */
const getPollInterval = () => 1000 + Math.min((status?.children.length ?? 0) / 5, 9000);

async function fetchJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(requestTimeout) });
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  return { body: await response.json(), age: 1000 * response.headers.get("Age") };
}

function showSelection() {
  const child = tree.selected;
  showDetails(child, child?.name === explanation.name ? explanation.nodes : []);
}

/** At most one request is in flight, however fast the selection changes. */
async function explainSelection() {
  showSelection();
  const child = tree.selected;
  if (!child || child.type === "supervisor" || status.problem || isExplaining) return;
  isExplaining = true;
  explanation = await fetchJson(`api/explain?name=${encodeURIComponent(child.name)}`).then(
    ({ body }) => body,
    () => ({}),
  );
  isExplaining = false;
  if (tree.selected?.name === child.name) showSelection();
  else explainSelection();
}

function showFreshness() {
  const age = Date.now() - fetchTime;
  const isStale =
    fetchError !== "" || (status !== null && age > getPollInterval() + staleThreshold);
  if (!status && !isStale) return;
  let [label, style, warning] = ["live", "good", ""];
  if (isStale) {
    label = status ? `stale for ${formatDuration(age)}` : "no data";
    style = "bad";
    warning = fetchError
      ? `The node cannot be reached (${fetchError}), so this is out of date.`
      : "The node or its leader is slow to answer, so this is out of date.";
  } else if (status.problem) {
    [label, style] = ["partial", "busy"];
    warning = `This is only what ${status.node} knows: ${status.problem}.`;
  }
  document.body.classList.toggle("stale", isStale);
  Object.assign(getElement("pulse"), { textContent: label, className: `badge ${style}` });
  // A screen reader would repeat the alert at each assignment.
  if (getElement("banner").textContent !== warning)
    Object.assign(getElement("banner"), { textContent: warning, hidden: !warning });
}

function showStatus() {
  document.title = `${status.cluster} · swactor`;
  getElement("cluster").textContent = status.cluster;
  getElement("source").textContent =
    `seen from ${status.node} · ${status.leader ? `led by ${status.leader}` : "no leader"}`;
  document.body.classList.toggle("partial", status.problem !== null);
  showSummary(status);
  showNodes(status);
  showTimeline(status.events);
  tree.show(status);
  explainSelection();
}

async function refreshStatus() {
  try {
    const { body, age } = await fetchJson("api/status");
    [status, fetchTime, fetchError] = [body, Date.now() - age, ""];
    showStatus();
  } catch (error) {
    fetchError = error.message;
  }
  showFreshness();
}

/** A hidden tab sends no requests. */
async function pollStatus() {
  if (!document.hidden) await refreshStatus();
  setTimeout(pollStatus, document.hidden ? 250 : getPollInterval());
}

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === getElement("filter")) return;
  event.preventDefault();
  getElement("filter").focus();
});

showSelection();
setInterval(showFreshness, 500);
pollStatus();
