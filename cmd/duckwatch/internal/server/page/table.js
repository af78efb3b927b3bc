// The table. Only the rows in view exist as elements, however many there are.

const SPARE_ROWS = 8;
const ROUNDING = 2; // pixels by which scrolling may miss, where the display's scale is no whole number

const table = {
  columns: [],
  rows: [],
  isStale: () => false,
  cursor: "", // the row that the arrow keys start from, which outlasts the selection
  isCursorNext: false, // it has taken the place of one that went
  height: 0,
  selectionInView: false, // at that height

  rowHeight: () => parseFloat(getComputedStyle($("table")).getPropertyValue("--row-height")),

  show(columns, order, rows, isStale) {
    const shift = this.keepPlace(rows);
    const { total, tracks } = widthsOf(columns);
    Object.assign(this, { columns, rows, isStale });
    const scrollTop = $("table").scrollTop + shift * this.rowHeight();
    for (const [name, value] of Object.entries({ "--columns": tracks, "--least-width": total, "--rows": rows.length })) $("table").style.setProperty(name, value);
    if (shift) $("table").scrollTop = scrollTop;
    $("table").ariaRowCount = rows.length + 1;
    fill($("head"), columns.map((column) => {
      const direction = column === order.column ? order.direction : 0;
      return element("div", { role: "columnheader", class: column.style, "aria-sort": ["descending", undefined, "ascending"][direction + 1] },
        element("button", choice({ sort: direction > 0 ? `-${column.id}` : column.id }), column.name));
    }));
    this.draw();
  },

  // keepPlace returns by how many rows to scroll so that the user's place stays where it is on the screen.
  // A table that rests at its top, unattended, stays there to show what is new.
  keepPlace(next) {
    const [first, last] = this.inView();
    const at = this.rows.findIndex((row) => row.key === this.cursor);
    const isAttended = at >= first && at <= last && (document.activeElement === $("table") || this.cursor === view.get("selected"));
    if (at < 0 && first === 0) return 0;
    const indexes = new Map(next.map((row, i) => [row.key, i]));
    const survivor = (from) => this.rows.findIndex((row, i) => i >= from && indexes.has(row.key));
    if (at >= 0 && !indexes.has(this.cursor)) {
      Object.assign(this, { cursor: (this.rows[survivor(at)] ?? next.at(-1))?.key ?? "", isCursorNext: true });
    }
    if (isAttended) return indexes.has(this.cursor) ? indexes.get(this.cursor) - at : 0;
    const anchor = first > 0 ? survivor(first) : -1;
    return anchor < 0 ? 0 : indexes.get(this.rows[anchor].key) - anchor;
  },

  draw() {
    const height = this.rowHeight();
    const first = Math.max(0, Math.floor($("table").scrollTop / height) - SPARE_ROWS);
    const count = Math.ceil($("table").clientHeight / height) + 2 * SPARE_ROWS;
    $("rows").style.transform = `translateY(${first * height}px)`;
    const drawn = this.rows.slice(first, first + count);
    fill($("rows"), drawn.map((row, i) => element("div", {
      class: joined(" ", "row", this.isStale(row) && "stale", row.key === this.cursor && "cursor"), role: "row", "data-depth": row.depth && Math.min(row.depth, 3),
      "aria-rowindex": first + i + 2, "data-tone": gradeOf(row.cause && !row.isOpen ? row.cause : row), "aria-current": row.key === view.get("selected") ? "true" : undefined,
    }, this.columns.map(({ style, content, hint }) => element("div", { role: "cell", class: style, title: hint(row) }, content(row, drawn))))));
    const [top, bottom] = this.inView();
    if ($("table").clientHeight === this.height) this.selectionInView = this.rows.slice(top, bottom + 1).some((row) => row.key === view.get("selected"));
  },

  // inView returns the indexes of the first and last rows that can be seen whole.
  inView() {
    const [{ scrollTop, clientHeight }, height] = [$("table"), this.rowHeight()];
    return [Math.max(0, Math.ceil((scrollTop - ROUNDING) / height)), Math.floor((scrollTop + ROUNDING + clientHeight - $("head").offsetHeight) / height) - 1];
  },

  // Opening and closing are steps for Back to undo. Moving from row to row is not.
  select(row) {
    Object.assign(this, { cursor: row.key, isCursorNext: false });
    if (view.get("selected")) view.amend({ selected: row.key });
    else view.go({ selected: row.key });
    this.reveal(row.key);
  },

  // setOpen folds or unfolds the problem that a row is part of.
  setOpen(row, isOpen) {
    const top = this.rows.find(({ key }) => key === (row.topKey ?? row.key));
    if (!top.members) return;
    if (isOpen) unfolded.add(top.key);
    else unfolded.delete(top.key);
    if (!isOpen) this.cursor = top.key;
    if (!isOpen && top.members.some(({ key }) => key === view.get("selected"))) this.select(top);
    else view.onChange();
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
    view.go({ selected: "" });
    $("table").focus();
  },

  // onKey starts from the top of what is in view, if the cursor is not.
  onKey(event) {
    const isPassedOn = ["ArrowDown", "ArrowUp"].includes(event.key) && event.target.matches("main :is(button, #search), nav a");
    if (!(isPassedOn || [$("table"), document.body].includes(event.target)) || event.altKey || event.ctrlKey || event.metaKey) return;
    if ($("table").clientHeight !== this.height) this.onResize(); // which is otherwise told only at the next frame
    const [first, last] = this.inView();
    const at = this.rows.findIndex((row) => row.key === this.cursor);
    const pages = { PageDown: 1, PageUp: -1 }[event.key];
    const step = { ArrowDown: this.isCursorNext ? 0 : 1, ArrowUp: -1, Enter: 0 }[event.key];
    const opens = { ArrowRight: true, ArrowLeft: false }[event.key];
    if (pages) {
      // The browser's own scrolling is animated, so the next key would find it half-way.
      $("table").scrollTop = (first + pages * Math.max(1, last - first)) * this.rowHeight();
    } else if (step !== undefined) {
      const row = this.rows[at >= first && at <= last ? at + step : first];
      if (row) this.select(row);
    } else if (opens !== undefined && (this.rows[at]?.members || this.rows[at]?.topKey)) {
      this.setOpen(this.rows[at], opens);
    } else {
      return;
    }
    $("table").focus();
    event.preventDefault();
  },
};

$("table").addEventListener("scroll", () => table.draw());
addEventListener("keydown", (event) => table.onKey(event));
new ResizeObserver(() => table.onResize()).observe($("table"));
$("rows").addEventListener("click", (event) => {
  const row = table.rows[event.target.closest(".row")?.ariaRowIndex - 2];
  $("table").focus();
  if (row && event.target.closest(".fold")) table.setOpen(row, !row.isOpen);
  else if (row) table.select(row);
});

