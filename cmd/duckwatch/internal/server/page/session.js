// What the server has said, kept current for the view. It recovers from anything
// but a refused token, since a restart may bring other ducks, rights or scope.

const POLL_MS = 3000;
const SILENT_BEATS = 1.8;

const session = {
  ducks: [],
  user: "",
  duck: null,
  rows: new Map(),
  bookmark: null, // the last one; null until rows is whole
  polling: "", // why there is no stream: "tabs" or "verb"
  error: null,
  onChange() {},

  path: "",
  controller: null,
  namespaces: new Set(), // a few in which the user is known to have access
};

const duckNamed = (name) => session.ducks.find((duck) => duck.name === name || duck.aliases?.includes(name));

// chooseDuck goes by how the instance was started, and not by what others happen to be looking at.
function chooseDuck() {
  const pinned = session.ducks.filter((duck) => duck.pinned);
  const usual = pinned.length > 0 ? pinned : session.ducks;
  return duckNamed(view.get("duck").toLowerCase()) ?? usual.find((duck) => duck.name === "health") ?? usual[0];
}

// The server applies namespace and labelSelector, and the page all other filters.
function pathOf(duck, namespace = view.get("namespace")) {
  return duck ? `ducks/${encodeURIComponent(duck.name)}?${new URLSearchParams({ as: "rows", namespace, labelSelector: view.get("labelSelector") })}` : "";
}

const keyOf = (row) => `${row.resource}/${row.namespace ?? ""}/${row.name}`;

function update(changes) {
  Object.assign(session, changes);
  session.onChange();
}

// aim drops the rows if the view needs others.
function aim() {
  const duck = chooseDuck();
  const path = pathOf(duck);
  update(path === session.path ? { duck } : { duck, path, rows: new Map(), bookmark: null, error: null });
}

// followView starts again if the view needs other rows.
function followView() {
  if (pathOf(chooseDuck()) !== session.path) connect();
}

function connect() {
  session.controller?.abort();
  const { signal } = (session.controller = new AbortController());
  aim();
  retry(signal, async () => {
    if (!session.duck || session.error) {
      const { ducks, user = "" } = await getJSON("ducks", signal);
      Object.assign(session, { ducks, user });
      aim();
    }
    await keepReading(signal);
  }, (error) => recover(error, signal));
}

function disconnect(error = null) {
  session.controller.abort();
  token = "";
  update({ ducks: [], user: "", duck: null, path: "", rows: new Map(), bookmark: null, error, namespaces: new Set() });
}

async function keepReading(signal) {
  while (!signal.aborted) {
    const started = Date.now();
    await withSlot((mayStay) => read(session.path, signal, mayStay, update));
    await sleep(Math.max(POLL_MS, 3 * (Date.now() - started)));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

// read gives onNews the rows once it has them all, so that the old ones stay on
// show until then. If it mayStay and may watch, it goes on with every change.
async function read(path, signal, mayStay, onNews) {
  const rows = new Map();
  const put = (row) => rows.set((row.key = keyOf(row)), row);
  const patience = () => (session.bookmark && !session.error ? SILENT_BEATS * 1000 * (session.bookmark.heartbeatSeconds ?? 10) : PATIENCE_MS);
  try {
    await watch(path, signal, patience, ({ type, object }) => {
      if (type === "DELETED") rows.delete(keyOf(object));
      else if (type !== "BOOKMARK") put(object);
      onNews(type === "BOOKMARK" ? { rows, bookmark: object, error: null, polling: mayStay ? "" : "tabs" } : {});
      return type === "BOOKMARK" && !mayStay;
    });
  } catch (error) {
    if (!error.detail?.("MissingVerb")) throw error;
    const { items, ...bookmark } = await getJSON(path, signal, patience);
    items.forEach(put);
    onNews({ rows, bookmark, error: null, polling: "verb" });
  }
}

async function recover(error, signal) {
  const kept = error.detail?.("Owner") && localStorage.getItem(OWNER_TOKEN);
  if (kept && kept !== token) return void (token = kept);
  if (error.code === 401) return disconnect(Object.assign(error, { hadToken: token !== "" }));
  if (error.code !== 403) return update({ error });
  for (const row of session.rows.values()) {
    if (row.namespace && session.namespaces.size < 3) session.namespaces.add(row.namespace);
  }
  update({ error, rows: new Map(), bookmark: null });
  // An idle duck has no objects that would lead the server to the user's namespaces. Naming one starts it.
  const own = /^system:serviceaccount:([^:]+):/.exec(session.user)?.[1];
  for (const namespace of view.get("namespace") || !session.duck ? [] : new Set([...session.namespaces, own])) {
    if (namespace) await read(pathOf(session.duck, namespace), signal, false, () => {}).catch(() => {}); // the next attempt tells
  }
}

