// What the server has said, kept current for the view. It recovers from anything
// but a refused token, since a restart may bring other ducks, rights or scope.

const POLL_MS = 3000;
const LATE_MS = 5000; // for a refresh, after which the rows are no longer taken for current
const SILENT_BEATS = 1.8;

const session = {
  ducks: [],
  user: "",
  duck: null,
  rows: new Map(),
  bookmark: null, // the last one; null until rows is whole
  polling: "", // why there is no stream: "tabs" or "verb"
  listOnly: [], // with "verb", the kinds that may not be watched, unless all are so
  heardAt: 0, // when rows was last known to be current
  error: null,
  loss: null, // of access: when, whether it is known to have been revoked, whether all went, and the parts that there were
  narrowedTo: "", // the namespace filter, if the server chose it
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
  update(path === session.path ? { duck } : { duck, path, rows: new Map(), bookmark: null, error: null, loss: null });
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
      const { ducks, user = "" } = await getJSON("ducks?omitKinds=true", signal);
      Object.assign(session, { ducks, user });
      aim();
    }
    await keepReading(signal);
  }, (error) => recover(error, signal));
}

function disconnect(error = null) {
  session.controller.abort();
  token = "";
  update({ ducks: [], user: "", duck: null, path: "", rows: new Map(), bookmark: null, error, loss: null, namespaces: new Set() });
}

async function keepReading(signal) {
  const pauseAfter = pacer(POLL_MS, 3);
  for (let pause = 0; !signal.aborted; await untilVisible()) {
    const started = Date.now();
    const late = pause && setTimeout(() => signal.aborted || update({ error: new Error("the service is slow to answer") }), Math.max(LATE_MS, pause));
    await withSlot((mayStay) => read(session.path, signal, mayStay, (news) => {
      if (news.bookmark) clearTimeout(late);
      receive(news);
    })).finally(() => clearTimeout(late));
    await sleep((pause = pauseAfter(Date.now() - started)));
  }
}

const partOf = (row) => `${row.resource}/${row.namespace}`;
const partsIn = (rows) => new Set([...rows.values()].map(partOf));

// noticeLoss tells a kind that has lost its objects from one that may no longer be read. Only a stream is told of that.
async function noticeLoss(before, after) {
  const [left, { signal }] = [partsIn(after), session.controller];
  const gone = [...before.values()].find((row) => !left.has(partOf(row)));
  const error = gone && await getJSON(`${pathOf(session.duck, gone.namespace ?? "")}&limit=1&resource=${gone.resource}`, signal).catch((error) => error);
  if (error?.code === 403 && !signal.aborted) update({ loss: { at: Date.now(), parts: partsIn(before), hasShown: true } });
}

// lossBeside ends a loss once the rows that it took away are back.
function lossBeside(rows) {
  const { loss } = session;
  if (!loss || loss.isTotal) return null;
  if (!loss.parts.isSubsetOf(partsIn(rows))) return { ...loss, hasShown: true };
  return loss.hasShown ? null : loss;
}

function receive(news) {
  if (news.bookmark?.restricted && news.rows !== session.rows) noticeLoss(session.rows, news.rows);
  if (news.bookmark) Object.assign(session, { heardAt: Date.now(), error: null, loss: lossBeside(news.rows) });
  update(news);
}

// read gives onNews the rows once it has them all, so that the old ones stay on show
// until then. If it mayStay and may watch all that it may list, it goes on with every change.
async function read(path, signal, mayStay, onNews) {
  const rows = new Map();
  const put = (row) => rows.set((row.key = keyOf(row)), row);
  const patience = () => (session.bookmark && !session.error ? SILENT_BEATS * 1000 * (session.bookmark.heartbeatSeconds ?? 10) : PATIENCE_MS);
  let listOnly = null;
  await watch(path, signal, patience, ({ type, object }) => {
    if (type === "BOOKMARK" && (listOnly = object.listOnly)) return true;
    if (type === "DELETED") rows.delete(keyOf(object));
    else if (type !== "BOOKMARK") put(object);
    onNews(type === "BOOKMARK" ? { rows, bookmark: object, polling: mayStay ? "" : "tabs" } : {});
    return type === "BOOKMARK" && !mayStay;
  }).catch((error) => (causeIn(error, "MissingVerb") ? (listOnly = []) : Promise.reject(error)));
  if (!listOnly) return;
  const { items, ...bookmark } = await getJSON(path, signal, patience);
  onNews({ rows: new Map(items.map((row) => [(row.key = keyOf(row)), row])), bookmark, polling: "verb", listOnly });
}

async function recover(error, signal) {
  const kept = causeIn(error, "Owner") && localStorage.getItem(OWNER_TOKEN);
  const suggested = !view.get("namespace") && causeIn(error, "NamespaceNeeded")?.message;
  if (kept && kept !== token) {
    token = kept;
  } else if (error.code === 401) {
    disconnect(Object.assign(error, { refusal: token && tokenRefusal(error) }));
  } else if (suggested) {
    session.narrowedTo = suggested;
    view.amend({ namespace: suggested });
  } else if (error.code === 403) {
    await recoverAccess(error, signal);
  } else {
    update({ error });
  }
}

// tokenRefusal blames only what is known to be at fault. Most tokens say when they end and whom they are for.
function tokenRefusal(error) {
  const audience = causeIn(error, "Audience")?.message;
  const { exp, aud } = claimsOf(token);
  if (exp * 1000 < Date.now()) return `That token expired at ${new Date(exp * 1000).toLocaleString()}.`;
  if (session.ducks.length > 0) return "Your token has expired or was withdrawn.";
  if (audience && aud && ![aud].flat().includes(audience)) return `That token was not made for the audience ${audience}.`;
  return audience && !aud ? `That token is not valid, or was not made for the audience ${audience}.` : "That token is not valid, or no longer is.";
}

function claimsOf(jwt) {
  try {
    return JSON.parse(atob(jwt.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))) ?? {};
  } catch {
    return {};
  }
}

// recoverAccess drops the rows, since it is not known which of them may still be seen.
async function recoverAccess(error, signal) {
  for (const row of session.rows.values()) {
    if (row.namespace && session.namespaces.size < 3) session.namespaces.add(row.namespace);
  }
  const [hadAccess, at, parts] = [Boolean(session.bookmark), Date.now(), partsIn(session.rows)];
  update({ error, rows: new Map(), bookmark: null });
  if (causeIn(error, "Revoked")) return update({ loss: { at, parts, isRevoked: true } });
  // An idle duck has no objects that would lead the server to the user's namespaces. Naming one starts it.
  const namespaces = view.get("namespace") || !session.duck ? [] : [...session.namespaces];
  const answers = await Promise.allSettled(namespaces.map((namespace) => read(pathOf(session.duck, namespace), signal, false, () => {})));
  if (!signal.aborted && (hadAccess || session.loss) && answers.every(({ reason }) => reason?.code === 403)) {
    update({ loss: { at, ...(!hadAccess && session.loss), isTotal: true } });
  }
}

