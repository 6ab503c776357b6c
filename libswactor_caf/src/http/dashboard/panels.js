// The stateless panels.

import {
  createBadge,
  getElement,
  formatCount,
  updateChildren,
  hasProblem,
  createElement,
} from "./parts.js";

export function showSummary({ nodes, voters, roots, children }) {
  const createTile = (label, value, isBad) =>
    createElement("div", createElement("dt", label), createElement(isBad ? "dd.bad" : "dd", value));
  const formatRatio = (items, predicate) =>
    `${formatCount(items.filter(predicate).length)} of ${formatCount(items.length)}`;
  const workers = children.filter((child) => child.type !== "supervisor");
  const problems = [...roots, ...children].filter(hasProblem).length;
  const isReachable = (voter) => voter.reachable;
  updateChildren(getElement("summary"), [
    createTile(
      "Nodes up",
      formatRatio(nodes, (node) => node.state === "up"),
    ),
    voters.length > 0 &&
      createTile("Voters reachable", formatRatio(voters, isReachable), !voters.every(isReachable)),
    createTile(
      "Children running",
      formatRatio(workers, (child) => child.state === "running"),
    ),
    createTile("Problems", formatCount(problems), problems > 0),
    createTile("Restarts", formatCount(workers.reduce((sum, child) => sum + child.restarts, 0))),
  ]);
}

function createResourceBar(name, reserved, total) {
  const bar = createElement("progress");
  Object.assign(bar, { max: total || 1, value: reserved, ariaLabel: `${name} reserved` });
  const amounts = createElement("span.faint", `${formatCount(reserved)} / ${formatCount(total)}`);
  return createElement("div.resource", createElement("span", name), bar, amounts);
}

function createNodeCard(node, { leader, voters }) {
  const isVoter = voters.some((voter) => voter.name === node.name);
  const role = node.name === leader ? "leader" : isVoter && "voter";
  const labels = Object.entries(node.labels).map((pair) => pair.join("="));
  const details = [`runs ${formatCount(node.load)}`, ...labels];
  const reserved = new Map(Object.entries(node.reserved));
  return createElement(
    `li.${node.state}`,
    createElement(
      "div.bar",
      createElement("h3", node.name),
      role && createElement("span.faint", role),
      createBadge(node.state),
    ),
    createElement(
      "p.faint",
      node.address,
      createElement("span.from-leader", ` · ${details.join(" · ")}`),
    ),
    node.reason && node.reason !== `is ${node.state}` && createElement("p", `It ${node.reason}.`),
    ...Object.entries(node.resources).map(([name, total]) =>
      createResourceBar(name, reserved.get(name) ?? 0, total),
    ),
  );
}

export function showNodes(status) {
  // Nodes that are not up sort first, so that they are visible without
  // scrolling.
  const isUp = (node) => node.state === "up";
  const nodes = [...status.nodes].sort((a, b) => isUp(a) - isUp(b));
  updateChildren(
    getElement("nodes"),
    nodes.map((node) => createNodeCard(node, status)),
  );
}

function createEventLine(event) {
  const time = createElement("time", new Date(event.time).toLocaleTimeString("en-GB"));
  time.title = event.time;
  const [before, after] = event.kind === "moved" ? [" to ", " "] : [" on ", ": "];
  const description =
    event.kind === "lagged"
      ? createElement("span", `${formatCount(event.lost)} events were lost`)
      : createElement(
          "span",
          createElement("b", event.child),
          event.node && before + event.node,
          event.reason && createElement("span.faint", after + event.reason),
        );
  return createElement("li.event", time, createBadge(event.kind), description);
}

export function showTimeline(events) {
  const lines = events.map(createEventLine).reverse();
  const placeholder = createElement("li.faint", "Nothing has happened since this node started.");
  updateChildren(getElement("timeline"), lines.length > 0 ? lines : [placeholder]);
}

function createFitLine({ name, fits, reason }) {
  const result = fits
    ? createElement("span.badge.good", "fits")
    : createElement("span.badge.idle", "no fit");
  return createElement("li", result, createElement("span", createElement("b", name), " ", reason));
}

/** `fits` is the leader's placement result for each node, if available. */
export function showDetails(child, fits = []) {
  if (!child) {
    const hint = "Choose a child to see where it can run, and why it does not.";
    return updateChildren(getElement("details"), [
      createElement("div.bar", createElement("h2", "Details")),
      createElement("p.faint", hint),
    ]);
  }
  const details = Object.entries({
    Reason: child.reason,
    "Last exit": child.last_exit,
    Type: child.type,
    Node: child.node,
    Generation: child.generation,
    Token: child.token,
  }).filter(([, value]) => value);
  updateChildren(getElement("details"), [
    createElement("div.bar", createElement("h2", child.name), createBadge(child.state)),
    createElement(
      "dl",
      ...details.flatMap(([key, value]) => [createElement("dt", key), createElement("dd", value)]),
    ),
    fits.length > 0 && createElement("h3.from-leader", "Placement"),
    fits.length > 0 && createElement("ul.from-leader", ...fits.map(createFitLine)),
  ]);
}
