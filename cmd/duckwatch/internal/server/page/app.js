// Joining the parts: a change of view is drawn at once, and the server's news a few times a second.

const RENDER_MS = 150;
const PRESS_MS = 1000;

let renderTimer = 0;
let pressedAt = -Infinity;
let drawnFilters = null; // the view that was last drawn with rows, less its selection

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
  renderLogin();
  renderStatus();
  renderDucks();

  const all = [...session.rows.values()];
  const columns = columnsOf(duck, all);
  const order = chosenOrder(columns);
  const { found, shown } = sift(all, order);
  const resources = new Set(all.map((row) => row.resource));
  renderCounts(found);
  renderNamespaces(found);
  renderKinds(resources);
  table.show(columns, order, shown, staleness());
  renderDetail();
  fill($("empty"), shown.length === 0 && emptyText(all, found));
  fill($("summary"), (isWhole() || all.length > 0) && `${number(shown.length)} of ${counted(all.length, "object")}, in ${counted(resources.size, "kind")}`);

  const filters = `${view.with({ selected: "" })}`;
  if (session.bookmark && filters !== drawnFilters) {
    drawnFilters = filters;
    $("table").scrollTop = 0;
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

addEventListener("pointerdown", () => (pressedAt = Date.now()), true);
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (pressedAt = -Infinity), true);
setInterval(() => table.draw(), 1000); // ages
showFields();
connect();
