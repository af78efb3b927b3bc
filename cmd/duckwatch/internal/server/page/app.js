// The page's state. The duck and the filters live in the URL's fragment, so a
// view can be shared. The server applies namespace and labelSelector.

const RENDER_MS = 150;
const FIELDS = ["search", "resource", "namespace", "labelSelector"];

const view = {
  ducks: [],
  duck: null,
  path: "", // of the stream
  rows: new Map(),
  bookmark: null, // the last one; null until rows is whole
  error: null,
};
const table = new Table(render);
let session = new AbortController();
let renderTimer = 0;

const parameters = () => new URLSearchParams(location.hash.slice(1));
const chosenStates = () => parameters().get("state")?.split(",") ?? [];
const number = (n) => n.toLocaleString("en");

function setParameter(name, value) {
  const all = parameters();
  if (value) all.set(name, value);
  else all.delete(name);
  history.replaceState(null, "", `#${all}`);
  $("table").scrollTop = 0;
  navigate();
}

function restart() {
  session.abort();
  session = new AbortController();
  return session.signal;
}

async function start() {
  const signal = restart();
  await retry(signal, async () => {
    view.ducks = (await (await request("ducks", signal)).json()).ducks;
    view.path = "";
    $("login").hidden = true;
    navigate();
  }, onError);
}

function navigate() {
  if (view.ducks.length === 0) return;
  const all = parameters();
  const named = (name) => view.ducks.find((d) => d.name === name || d.aliases?.includes(name));
  const duck = named(all.get("duck")) ?? view.ducks.find((d) => d.running) ?? named("conditions") ?? view.ducks[0];
  if (duck !== view.duck) table.setColumns(columnsOf(duck));
  view.duck = duck;
  for (const name of FIELDS) {
    if (document.activeElement !== $(name)) $(name).value = all.get(name) ?? "";
  }
  const query = new URLSearchParams({ watch: true, as: "rows", namespace: all.get("namespace") ?? "", labelSelector: all.get("labelSelector") ?? "" });
  const path = `ducks/${encodeURIComponent(duck.name)}?${query}`;
  if (path !== view.path) {
    Object.assign(view, { path, rows: new Map(), bookmark: null, error: null });
    const signal = restart();
    retry(signal, () => watch(path, signal), onError);
  }
  render();
}

// watch keeps the old rows on show until a new connection has sent all of its own.
function watch(path, signal) {
  const rows = new Map();
  return watchOnce(path, signal, ({ type, object }) => {
    if (type === "BOOKMARK") {
      Object.assign(view, { rows, bookmark: object, error: null });
    } else {
      object.key = `${object.resource} ${object.namespace ?? ""} ${object.name}`;
      if (type === "DELETED") rows.delete(object.key);
      else rows.set(object.key, object);
    }
    renderTimer ||= setTimeout(render, RENDER_MS);
  });
}

// onError reports whether trying again may help.
function onError(error) {
  view.error = error;
  if (error.code === 401 || error.code === 403) Object.assign(view, { rows: new Map(), bookmark: null });
  if (error.code === 401) {
    $("login-error").textContent = token ? "That token is not valid, or no longer is." : "";
    Object.assign(view, { ducks: [], duck: null });
    token = "";
    table.rows = [];
    for (const id of ["rows", "detail", "ducks", "resource"]) $(id).replaceChildren();
    $("login").hidden = false;
    $("token").focus();
  }
  render();
  return !isFinal(error);
}

const isFinal = (error) => [400, 401, 404, 414].includes(error.code);

function render() {
  clearTimeout(renderTimer);
  renderTimer = 0;
  $("main").hidden = !$("login").hidden;
  renderConnection();
  if (!view.duck) return;
  const all = [...view.rows.values()];
  const found = all.filter(matcher());
  const states = chosenStates();
  table.setRows(states.length > 0 ? found.filter((row) => states.includes(row.state)) : found);
  renderHeading();
  renderCounts(found, states);
  const kinds = renderKinds(all);
  renderDetail(view.rows.get(table.selected));
  $("empty").textContent = table.rows.length > 0 || view.error ? "" : !view.bookmark ? "Loading…" : all.length > 0 ? "Nothing matches the filters." : "No objects.";
  $("summary").textContent = view.bookmark ? `${number(table.rows.length)} of ${number(all.length)} objects, in ${kinds} ${kinds === 1 ? "kind" : "kinds"}` : "";
}

function matcher() {
  const resource = parameters().get("resource");
  const words = (parameters().get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const textOf = (row) => (row.text ??= [row.key, row.kind, reasonOf(row), ...row.cells].join(" ").toLowerCase());
  return (row) => (!resource || row.resource === resource) && words.every((word) => textOf(row).includes(word));
}

function renderConnection() {
  const { error, bookmark } = view;
  const refused = error && (isFinal(error) || error.code === 403);
  const state = refused ? "error" : error ? "reconnecting" : bookmark ? "live" : "connecting";
  const text = refused ? "not connected" : state;
  $("connection").dataset.state = state;
  if ($("connection").textContent !== text) $("connection").textContent = text;
  $("table").classList.toggle("outdated", state !== "live");

  const notices = [];
  const notice = (tone, text) => notices.push(element("li", { "data-state": tone }, text));
  if (refused) notice("error", error.message);
  else if (error) notice("warning", `Not up to date: ${error.message}`);
  for (const gap of bookmark?.gaps ?? []) {
    notice("warning", `Incomplete: ${gap.resource ? `${gap.resource} (${gap.state}): ` : ""}${gap.message}`);
  }
  if (bookmark?.restricted) notice("note", "Showing only what you may watch.");
  if (bookmark?.scope) {
    notice("note", `This instance covers only ${[bookmark.scope.namespaces?.join(", "), bookmark.scope.labelSelector].filter(Boolean).join(" with ") || "some namespaces"}.`);
  }
  fill($("notices"), notices);
}

function renderHeading() {
  const { name, description } = view.duck;
  document.title = `${name} · duckwatch`;
  fill($("name"), [element("span", {}, name)]);
  fill($("description"), [element("span", {}, description)]);
  fill($("ducks"), view.ducks.map((duck) => {
    const target = parameters();
    target.set("duck", duck.name);
    target.delete("resource");
    return element("a", { href: `#${target}`, title: duck.description, "aria-current": duck === view.duck ? "page" : undefined }, duck.name);
  }));
}

function renderCounts(rows, chosen) {
  const byState = Map.groupBy(rows, (row) => row.state);
  for (const button of $("counts").children) {
    button.ariaPressed = chosen.includes(button.dataset.state);
    button.lastChild.textContent = view.bookmark ? number(byState.get(button.dataset.state)?.length ?? 0) : "–";
  }
}

// renderKinds returns how many kinds have objects.
function renderKinds(rows) {
  const chosen = parameters().get("resource") ?? "";
  const resources = new Set(rows.map((row) => row.resource));
  fill($("resource"), [...new Set(["", chosen, ...resources])].sort().map((value) => element("option", { value }, value || "All kinds")));
  if ($("resource").value !== chosen) $("resource").value = chosen;
  return resources.size;
}

function renderDetail(row) {
  $("detail").hidden = !row;
  if (!row) return $("detail").replaceChildren();
  const entry = (term, text, style) => (text ? [element("dt", { class: style }, term), element("dd", {}, text)] : []);
  const close = element("button", {}, "Close");
  close.onclick = () => table.select("");
  $("detail").dataset.state = row.state;
  fill($("detail"), [
    element("h3", {}, `${row.resource} ${[row.namespace, row.name].filter(Boolean).join("/")}`),
    close,
    element("dl", {},
      ...entry("State", stateName(row.state)),
      ...(row.causes?.flatMap((cause) => entry(cause.field ?? "the object", cause.message, "field")) ?? entry("Reason", reasonOf(row))),
      ...view.duck.columns.flatMap((column, i) => entry(column.name, row.cells[i])),
      ...entry("Created", row.created)),
  ]);
}

for (const state of STATES) {
  const button = element("button", { "data-state": state }, element("span", { class: "state" }, stateName(state)), element("b", {}));
  button.onclick = () => {
    const chosen = chosenStates();
    setParameter("state", STATES.filter((s) => chosen.includes(s) !== (s === state)).join(","));
  };
  $("counts").append(button);
}
for (const name of FIELDS) {
  $(name).addEventListener(name === "search" ? "input" : "change", () => setParameter(name, $(name).value.trim()));
}
$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = $("token").value.trim().replace(/^Bearer\s+/i, "");
  $("token").value = "";
  if (!/^[!-~]+$/.test(typed)) {
    $("login-error").textContent = "A token is one word of ASCII characters.";
    return;
  }
  token = typed;
  $("login-error").textContent = "";
  $("login").hidden = true;
  view.error = null;
  render();
  start();
});
addEventListener("hashchange", navigate);
setInterval(() => table.draw(), 1000); // ages
start();
