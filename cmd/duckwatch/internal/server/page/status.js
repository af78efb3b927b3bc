// How far what is on show can be trusted, and why.

const gaps = () => session.bookmark?.gaps ?? [];
const isRefusal = (error) => error?.code >= 400 && error.code < 500 && error.code !== 410 && error.code !== 429;

// isWhole is true only if the rows are current and none is missing.
const isWhole = () => Boolean(session.bookmark?.complete) && !session.error;

function staleness() {
  const stale = new Set(gaps().filter((gap) => gap.state === "stale").map((gap) => gap.resource));
  return (row) => Boolean(session.error) || stale.has(row.resource);
}

// countText never gives a plain number for what is not known.
function countText(n) {
  if (isWhole()) return number(n);
  return n > 0 ? `${number(n)}?` : "?";
}

function connectionState() {
  if (session.error) return isRefusal(session.error) ? ["not connected", "error"] : ["reconnecting", "warning"];
  if (!session.bookmark) return ["connecting", "note"];
  if (!isWhole()) return [gaps().some((gap) => gap.state === "stale") ? "out of date" : "incomplete", "warning"];
  return session.polling ? ["refreshing", "note"] : ["live", "healthy"];
}

const notice = (tone, text, more) => element("li", { "data-tone": tone }, text, more && element("small", {}, more));

// gapNotice sums up gaps that have one state and cause.
function gapNotice(alike) {
  const [{ resource, state, cause, message, since }] = alike;
  const more = message !== cause && message;
  if (!resource) return notice("warning", `There may be more kinds. ${sentence(cause)}`, more);
  const kinds = someOf(alike.map((gap) => gap.resource));
  const effect = state === "stale" ? `Shown as last seen at ${new Date(since).toLocaleTimeString()}` : "Not shown";
  return notice("warning", `${effect}: ${kinds}. ${sentence(cause)}`, more);
}

const POLLING = {
  tabs: "Other tabs hold the connections that the browser allows over HTTP/1, so this one is refreshed every few seconds.",
  verb: "You may list these kinds but not watch them, so this is refreshed every few seconds. Ask for the verb watch to see it live.",
};

function renderStatus() {
  const { error, bookmark, duck, polling } = session;
  const [text, tone] = connectionState();
  $("connection").dataset.tone = tone;
  fill($("connection"), text);

  const wanted = view.get("duck");
  const scope = bookmark?.scope;
  fill($("notices"),
    duck && wanted && !duckNamed(wanted.toLowerCase()) && notice("warning", `This instance has no duck named ${wanted}. This is ${duck.name} instead.`),
    error && (isRefusal(error) ? notice("error", sentence(error.message)) : notice("warning", `Not up to date: ${error.message}.`)),
    [...Map.groupBy(gaps(), (gap) => `${gap.state} ${gap.cause}`).values()].map(gapNotice),
    bookmark && polling && notice("note", POLLING[polling]),
    bookmark?.restricted && notice("note", `Showing only what you may ${polling === "verb" ? "list" : "watch"}.`),
    scope && notice("note", `This instance covers only ${joined(" with ", scope.namespaces?.join(", "), scope.labelSelector, scope.shard && `shard ${scope.shard}`) || "some namespaces"}.`));
}

// emptyText says why a table is empty, of all rows and of those that the filters found.
function emptyText(all, found) {
  if (!session.bookmark) return session.error ? "" : "Loading…";
  if (!isWhole()) return all.length > 0 ? "Nothing matches among what could be read." : "It is not known whether there are objects.";
  if (all.length === 0) return "No objects.";
  if (found.length === 0 || chosenGrades() !== WRONG) return "Nothing matches the filters.";
  return found.length === 1 ? "The one object is healthy." : `All ${number(found.length)} objects are healthy.`;
}

