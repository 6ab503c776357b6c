// DOM helpers. Names and reasons are only ever inserted as text nodes.

export const getElement = (id) => document.getElementById(id);

export const formatCount = (number) => number.toLocaleString("en");

/** Creates an element from "tag.class", and omits falsy content other than 0. */
export function createElement(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...content.filter((part) => part || part === 0));
  return element;
}

/** Replaces only the children that differ, to preserve the text selection. */
export function updateChildren(parent, children) {
  const updated = children.filter(Boolean);
  const existing = [...parent.children];
  updated.forEach((child, i) => {
    if (!existing[i]) parent.append(child);
    else if (!existing[i].isEqualNode(child)) existing[i].replaceWith(child);
  });
  existing.slice(updated.length).forEach((child) => child.remove());
}

const statesByStyle = {
  good: ["up", "running", "started", "ready"],
  bad: ["down", "failed", "gave_up", "stuck"],
  idle: ["stopped", "finished"],
};

/** Creates the badge of a state or an event kind. */
export function createBadge(label) {
  const style = Object.keys(statesByStyle).find((key) => statesByStyle[key].includes(label));
  return createElement(`span.badge.${style ?? "busy"}`, label.replace("_", " "));
}

export const hasProblem = (child) => ["failed", "pending", "restarting"].includes(child.state);

/** Formats a duration in a single unit. */
export function formatDuration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  const units = [
    [2 * 86400, 86400, "d"],
    [7200, 3600, "h"],
    [120, 60, "min"],
  ];
  const [, size, unit] = units.find(([from]) => seconds >= from) ?? [0, 1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}
