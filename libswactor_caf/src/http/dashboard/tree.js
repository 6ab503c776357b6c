// The supervision trees, as a virtualized list: only the visible rows are in
// the DOM.

import {
  createBadge,
  getElement,
  formatCount,
  updateChildren,
  hasProblem,
  createElement,
  formatDuration,
} from "./parts.js";

const rowHeight = 30;
const overscanRowCount = 10;

export class Tree {
  #view = getElement("tree");
  #onSelection;
  #children = new Map();
  /** Maps a supervisor's name to its children, and null to the roots. */
  #childrenByParent = new Map();
  #collapsed = new Set();
  #rows = [];
  #selectedName = null;

  constructor(onSelection) {
    this.#onSelection = onSelection;
    this.#view.addEventListener("scroll", () => this.#renderRows());
    this.#view.addEventListener("keydown", (event) => this.#onKey(event));
    // A click would be lost if its row were replaced before the release.
    this.#view.addEventListener("pointerdown", (event) => this.#onPointer(event));
    new ResizeObserver(() => this.#renderRows()).observe(this.#view);
    for (const id of ["filter", "troubled"])
      getElement(id).addEventListener("input", () => {
        this.#collapsed.clear();
        this.#view.scrollTop = 0;
        this.#updateRows();
      });
  }

  get selected() {
    return this.#children.get(this.#selectedName);
  }

  show({ roots, children }) {
    this.#children = new Map([...roots, ...children].map((child) => [child.name, child]));
    this.#childrenByParent = new Map([[null, []]]);
    for (const child of this.#children.values()) {
      if (!this.#childrenByParent.has(child.supervisor))
        this.#childrenByParent.set(child.supervisor, []);
      this.#childrenByParent.get(child.supervisor).push(child);
    }
    this.#updateRows();
  }

  /** Returns the names that match the filters, and their ancestors. */
  #getMatchingNames() {
    const words = getElement("filter").value.toLowerCase().split(" ").filter(Boolean);
    const onlyProblems = getElement("troubled").checked;
    const included = new Set();
    for (let child of this.#children.values()) {
      const text = `${child.name} ${child.state} ${child.node ?? ""}`.toLowerCase();
      if ((onlyProblems && !hasProblem(child)) || !words.every((word) => text.includes(word)))
        continue;
      for (; child && !included.has(child.name); child = this.#children.get(child.supervisor))
        included.add(child.name);
    }
    return included;
  }

  #updateRows() {
    const included = this.#getMatchingNames();
    const visit = (supervisor, level) => {
      const siblings = this.#childrenByParent
        .get(supervisor)
        ?.filter(({ name }) => included.has(name));
      siblings?.forEach((child, i) => {
        this.#rows.push({ child, level, position: i + 1, siblingCount: siblings.length });
        if (!this.#collapsed.has(child.name)) visit(child.name, level + 1);
      });
    };
    this.#rows = [];
    visit(null, 1);
    getElement("count").textContent =
      `Showing ${formatCount(this.#rows.length)} of ${formatCount(this.#children.size)}`;
    this.#renderRows();
  }

  #renderRows() {
    const list = getElement("rows");
    list.style.height = `${this.#rows.length * rowHeight}px`;
    // The list may have shrunk since the view was scrolled.
    const top = Math.min(this.#view.scrollTop / rowHeight, this.#rows.length - this.#getPageSize());
    const first = Math.max(0, Math.floor(top) - overscanRowCount);
    const end = first + this.#getPageSize() + 2 * overscanRowCount;
    list.style.paddingTop = `${first * rowHeight}px`;
    updateChildren(
      list,
      this.#rows.slice(first, end).map((row, i) => this.#createRow(row, first + i)),
    );
    const active = list.querySelector("[aria-selected=true]");
    this.#view.setAttribute("aria-activedescendant", active?.id ?? "");
  }

  #getPageSize() {
    return Math.floor(this.#view.clientHeight / rowHeight);
  }

  #createRow({ child, level, position, siblingCount }, index) {
    const expander = createElement("span.twist");
    expander.style.marginLeft = `${(level - 1) * 16}px`;
    const uptime = child.state === "running" && formatDuration(child.uptime_ms);
    const row = createElement(
      "div.row",
      createElement("span", expander, child.name),
      createBadge(child.state),
      createElement("span", child.node),
      createElement("span.faint", createElement("span.from-leader", uptime)),
      createElement(child.restarts > 0 ? "span" : "span.faint", formatCount(child.restarts)),
      createElement(child.reason ? "span" : "span.faint", child.reason ?? child.last_exit),
    );
    return Object.assign(row, {
      id: `row-${index}`,
      role: "treeitem",
      ariaLevel: level,
      ariaPosInSet: position,
      ariaSetSize: siblingCount,
      ariaSelected: child.name === this.#selectedName,
      ariaExpanded: this.#childrenByParent.has(child.name)
        ? !this.#collapsed.has(child.name)
        : null,
    });
  }

  #indexOf(name) {
    return this.#rows.findIndex(({ child }) => child.name === name);
  }

  #selectRow(requestedIndex) {
    if (this.#rows.length === 0) return;
    const index = Math.min(Math.max(requestedIndex, 0), this.#rows.length - 1);
    this.#selectedName = this.#rows[index].child.name;
    const top = index * rowHeight;
    const minScrollTop = top + rowHeight - this.#view.clientHeight;
    this.#view.scrollTop = Math.min(Math.max(this.#view.scrollTop, minScrollTop), top);
    this.#renderRows();
    this.#onSelection();
  }

  #toggleCollapsed() {
    if (
      !this.#collapsed.delete(this.#selectedName) &&
      this.#childrenByParent.has(this.#selectedName)
    )
      this.#collapsed.add(this.#selectedName);
    this.#updateRows();
  }

  #onPointer({ target }) {
    const row = target.closest(".row");
    if (!row) return;
    this.#selectRow(Number(row.id.slice("row-".length)));
    if (target.matches(".twist")) this.#toggleCollapsed();
  }

  #onKey(event) {
    const index = this.#indexOf(this.#selectedName);
    const isCollapsed = this.#collapsed.has(this.#selectedName);
    const isExpanded = index >= 0 && this.#childrenByParent.has(this.#selectedName) && !isCollapsed;
    const selectParent = () =>
      this.#selectRow(this.#indexOf(this.selected?.supervisor ?? this.#selectedName));
    const action = {
      ArrowDown: () => this.#selectRow(index + 1),
      ArrowUp: () => this.#selectRow(index - 1),
      PageDown: () => this.#selectRow(index + this.#getPageSize()),
      PageUp: () => this.#selectRow(index - this.#getPageSize()),
      Home: () => this.#selectRow(0),
      End: () => this.#selectRow(Infinity),
      ArrowRight: () =>
        isCollapsed ? this.#toggleCollapsed() : this.#selectRow(isExpanded ? index + 1 : index),
      ArrowLeft: () => (isExpanded ? this.#toggleCollapsed() : selectParent()),
      Enter: () => this.#toggleCollapsed(),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
