// The table. Only the rows in view exist as elements, however many there are.

const ROW_HEIGHT = 34;
const SPARE_ROWS = 8;
const STATES = ["ready", "not-ready", "pending", "malformed"];
const WORST_FIRST = ["malformed", "not-ready", "pending", "ready"];

const $ = (id) => document.getElementById(id);

// element is the only way that text reaches the page, and it makes text nodes.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return node;
}

// visible spells out the characters that would reorder the text around them.
function visible(text) {
  return text.replace(/\p{Bidi_Control}/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// fill leaves alone what has not changed, which keeps focus and selected text.
function fill(parent, nodes) {
  nodes.forEach((node, i) => {
    const old = parent.children[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.children.length > nodes.length) parent.lastElementChild.remove();
}

function age(time) {
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  if (Number.isNaN(seconds)) return time ?? "";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return Math.floor(seconds / size) + unit;
}

const stateName = (state) => state.replace("-", " ");

function reasonOf(row) {
  return row.state === "malformed" ? row.message : [row.reason, row.message].filter(Boolean).join(": ");
}

// Each column has a text to show and, where that would not sort well, a key.
function columnsOf(duck) {
  const own = duck.columns.map((column, i) => ({
    name: column.name, wide: column.wide, style: "value", width: `minmax(70px, ${duck.columns.length > 2 ? 1.4 : 3.4}fr)`,
    text: (row) => (column.time ? age(row.cells[i]) : row.cells[i]),
    key: (row) => row.cells[i].replace(/^\d+$/, (digits) => digits.padStart(20, "0")),
  }));
  return [
    { name: "State", style: "state", width: "104px", text: (row) => stateName(row.state), key: (row) => WORST_FIRST.indexOf(row.state) },
    { name: "Kind", width: "minmax(80px, 1fr)", text: (row) => row.kind, hint: (row) => row.resource },
    { name: "Namespace", width: "minmax(90px, 1fr)", text: (row) => row.namespace ?? "" },
    { name: "Name", style: "name", width: "minmax(100px, 1.5fr)", text: (row) => row.name },
    ...own.filter((column) => !column.wide),
    { name: "Reason", style: "reason faint", width: "minmax(120px, 4fr)", text: reasonOf },
    { name: "Age", style: "faint", width: "52px", text: (row) => age(row.created), key: (row) => -Date.parse(row.created) || 0 },
  ];
}

const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

class Table {
  columns = [];
  rows = [];
  sortBy = 0;
  direction = 1;
  selected = "";

  // onChange is called when the order or the selection has changed.
  constructor(onChange) {
    this.onChange = onChange;
    $("table").style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    $("table").addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe($("table"));
    // A row may be replaced between press and release, which would lose a click.
    $("rows").addEventListener("pointerdown", (event) => this.select(event.target.closest(".row")?.dataset.key ?? ""));
    $("table").addEventListener("keydown", (event) => this.onKey(event));
  }

  setColumns(columns) {
    Object.assign(this, { columns, sortBy: 0, direction: 1, selected: "" });
    $("table").style.setProperty("--columns", columns.map((column) => column.width).join(" "));
    $("head").replaceChildren(...columns.map((column, i) => {
      const button = element("button", {}, column.name);
      button.onclick = () => {
        this.direction = this.sortBy === i ? -this.direction : 1;
        this.sortBy = i;
        this.onChange();
      };
      return element("div", { role: "columnheader" }, button);
    }));
  }

  setRows(rows) {
    const { key, text } = this.columns[this.sortBy];
    this.rows = rows.map((row) => ({ row, by: (key ?? text)(row) }))
      .sort((a, b) => this.direction * compare(a.by, b.by) || compare(a.row.key, b.row.key))
      .map(({ row }) => row);
    [...$("head").children].forEach((cell, i) => {
      cell.ariaSort = i !== this.sortBy ? null : this.direction > 0 ? "ascending" : "descending";
    });
    $("table").ariaRowCount = rows.length + 1;
    $("extent").style.height = `${rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor($("table").scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const count = Math.ceil($("table").clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    $("rows").style.transform = `translateY(${first * ROW_HEIGHT}px)`;
    fill($("rows"), this.rows.slice(first, first + count).map((row, i) => element("div", {
      class: "row", role: "row", "aria-rowindex": first + i + 2, "data-key": row.key, "data-state": row.state,
      "aria-current": row.key === this.selected ? "true" : undefined,
    }, ...this.columns.map(({ style, text, hint = text }) => element("div", { role: "cell", class: style, title: visible(hint(row)) }, text(row))))));
  }

  select(key) {
    this.selected = key;
    this.onChange();
  }

  onKey(event) {
    if (event.key === "Escape") this.select("");
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const i = step && this.rows.findIndex((row) => row.key === this.selected) + step;
    if (!step || !this.rows[i]) return;
    event.preventDefault();
    this.select(this.rows[i].key);
    const top = i * ROW_HEIGHT;
    $("table").scrollTop = Math.min(top, Math.max($("table").scrollTop, top + 2 * ROW_HEIGHT - $("table").clientHeight));
  }
}

