// Joining the parts: a change of view is drawn at once, and the server's news a few times a second.

const RENDER_MS = 150;
const PRESS_MS = 1000;

let renderTimer = 0;
let pressedAt = -Infinity;
let drawnFilters = null; // the view that was last drawn with rows, less its selection
const places = new Map(); // where the table stood under each of those
let focused; // the key of the chip that has the focus, or had it when it went away

function renderSoon() {
  renderTimer ||= setTimeout(render, RENDER_MS);
}

function render() {
  clearTimeout(renderTimer);
  renderTimer = 0;
  // Nothing may move between press and release, or the click would miss.
  if (Date.now() - pressedAt < PRESS_MS) return renderSoon();
  const duck = session.duck ?? { name: "", description: "", columns: [] };
  document.title = joined(" · ", duck.name, "duckwatch");
  fill($("name"), duck.name);
  fill($("description"), duck.description);
  if (document.activeElement !== document.body) focused = document.activeElement.dataset?.key;
  const filters = `${view.with({ selected: "" })}`;
  if (drawnFilters !== null && filters !== drawnFilters) {
    places.set(drawnFilters, { scrollTop: $("table").scrollTop, cursor: table.cursor });
    drawnFilters = null;
  }
  renderLogin();
  renderStatus();
  renderDucks();

  const all = [...session.rows.values()];
  const columns = columnsOf(duck, all);
  const order = chosenOrder(columns);
  const { found, chosen, shown } = sift(all, order);
  const resources = new Set(all.map((row) => row.resource));
  renderCounts(found);
  renderNamespaces(found);
  renderKinds(resources);
  table.show(columns, order, shown, staleness());
  renderDetail();
  fill($("empty"), shown.length === 0 && emptyText(all, found));
  const folds = shown.length < chosen.length ? `, folded into ${counted(shown.length, "row")}` : "";
  fill($("summary"), (isWhole() || all.length > 0) && `${number(chosen.length)} of ${counted(all.length, "object")}, in ${counted(resources.size, "kind")}${folds}`);
  // Elements are reused by position, so the focus has to follow what it was on.
  const chip = focused && document.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (chip) chip.focus({ preventScroll: true });
  if (chip || session.bookmark) focused = undefined;

  if (session.bookmark && filters !== drawnFilters) {
    drawnFilters = filters;
    const { scrollTop = 0, cursor = table.cursor } = (view.isReturn && places.get(filters)) || {};
    [$("table").scrollTop, table.cursor] = [scrollTop, cursor];
    table.reveal(view.get("selected"));
  }
}

view.onChange = () => {
  showFields();
  followView();
  render();
};
session.onChange = () => {
  // A URL that names no duck would show another on another instance.
  if (session.duck && !view.get("duck")) view.amend({ duck: session.duck.name });
  renderSoon();
};
why.onChange = renderSoon;

// A tap is a pointer's press and release, and then a mouse's. It is the second that takes the focus from a field.
for (const type of ["pointerdown", "mousedown"]) addEventListener(type, () => (pressedAt = Date.now()), true);
for (const type of ["pointerup", "pointercancel", "mouseup"]) addEventListener(type, () => (pressedAt = -Infinity), true);
setInterval(() => table.draw(), 1000); // ages
showFields();
connect();
