// The table. Only the rows in view exist as elements, however many there are.

const SPARE_ROWS = 8;

const table = {
  columns: [],
  rows: [],
  isStale: () => false,
  cursor: "", // the row that the arrow keys start from, which outlasts the selection
  height: 0,
  selectionInView: false, // at that height

  rowHeight: () => parseFloat(getComputedStyle($("table")).getPropertyValue("--row-height")),

  show(columns, order, rows, isStale) {
    Object.assign(this, { columns, rows, isStale });
    $("table").style.setProperty("--columns", columns.map((column) => column.width).join(" "));
    $("table").style.setProperty("--rows", rows.length);
    $("table").ariaRowCount = rows.length + 1;
    fill($("head"), columns.map((column) => {
      const direction = column === order.column ? order.direction : 0;
      return element("div", { role: "columnheader", class: column.style, "aria-sort": ["descending", undefined, "ascending"][direction + 1] },
        element("button", choice({ sort: direction > 0 ? `-${column.id}` : column.id }), column.name));
    }));
    this.draw();
  },

  draw() {
    const height = this.rowHeight();
    const first = Math.max(0, Math.floor($("table").scrollTop / height) - SPARE_ROWS);
    const count = Math.ceil($("table").clientHeight / height) + 2 * SPARE_ROWS;
    $("rows").style.transform = `translateY(${first * height}px)`;
    fill($("rows"), this.rows.slice(first, first + count).map((row, i) => element("div", {
      class: joined(" ", "row", this.isStale(row) && "stale", row.key === this.cursor && "cursor"), role: "row",
      "aria-rowindex": first + i + 2, "data-tone": gradeOf(row), "aria-current": row.key === view.get("selected") ? "true" : undefined,
    }, this.columns.map(({ style, content, hint }) => element("div", { role: "cell", class: style, title: hint(row) }, content(row))))));
    const [top, bottom] = this.inView();
    if ($("table").clientHeight === this.height) this.selectionInView = this.rows.slice(top, bottom + 1).some((row) => row.key === view.get("selected"));
  },

  // inView returns the indexes of the first and last rows that can be seen whole.
  inView() {
    const [{ scrollTop, clientHeight }, height] = [$("table"), this.rowHeight()];
    return [Math.ceil(scrollTop / height), Math.floor((scrollTop + clientHeight - $("head").offsetHeight) / height) - 1];
  },

  select(row) {
    this.cursor = row.key;
    view.amend({ selected: row.key });
    this.reveal(row.key);
  },

  reveal(key) {
    const [i, height] = [this.rows.findIndex((row) => row.key === key), this.rowHeight()];
    if (i < 0) return;
    this.cursor = key;
    const least = (i + 1) * height + $("head").offsetHeight - $("table").clientHeight;
    $("table").scrollTop = Math.min(i * height, Math.max($("table").scrollTop, least));
  },

  // onResize keeps the detail from covering its own row as it grows.
  onResize() {
    if (this.selectionInView) this.reveal(view.get("selected"));
    this.height = $("table").clientHeight;
    this.draw();
  },

  deselect() {
    view.amend({ selected: "" });
    $("table").focus();
  },

  // onKey starts from the top of what is in view, if the cursor is not.
  onKey(event) {
    if (event.target !== $("table")) return;
    const [first, last] = this.inView();
    const pages = { PageDown: 1, PageUp: -1 }[event.key];
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (pages) {
      // The browser's own scrolling is animated, so the next key would find it half-way.
      $("table").scrollTop = (first + pages * Math.max(1, last - first)) * this.rowHeight();
    } else if (step !== undefined) {
      const at = this.rows.findIndex((row) => row.key === this.cursor);
      const row = this.rows[at >= first && at <= last ? at + step : first];
      if (row) this.select(row);
    } else {
      return;
    }
    event.preventDefault();
  },
};

$("table").addEventListener("scroll", () => table.draw());
$("table").addEventListener("keydown", (event) => table.onKey(event));
new ResizeObserver(() => table.onResize()).observe($("table"));
$("rows").addEventListener("click", (event) => {
  const row = table.rows[event.target.closest(".row")?.ariaRowIndex - 2];
  if (row) table.select(row);
});

