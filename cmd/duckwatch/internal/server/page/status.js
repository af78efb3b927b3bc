// How far what is on show can be trusted, and why.

const gaps = () => session.bookmark?.gaps ?? [];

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
  if (session.error?.code === 400) return ["check the filters", "error"];
  if (session.error) return isRefusal(session.error) ? ["not connected", "error"] : ["reconnecting", "warning"];
  if (!session.bookmark) return ["connecting", "note"];
  if (!isWhole()) return [gaps().some((gap) => gap.state === "stale") ? "out of date" : "incomplete", "warning"];
  return session.polling ? ["refreshing", "note"] : ["live", "healthy"];
}

const notice = (tone, text, more) => element("li", { "data-tone": tone }, text, more && element("small", {}, more));

const clock = (time) => new Date(time).toLocaleTimeString();

// lastSeen goes by the earliest of the times that are known.
function lastSeen(...times) {
  const known = times.filter(Boolean).map((time) => new Date(time));
  return `Shown as last seen${known.length > 0 ? ` at ${clock(Math.min(...known))}` : ""}`;
}

// gapNotice sums up gaps that have one state and cause.
function gapNotice(alike) {
  const [{ resource, state, cause, message }] = alike;
  const more = !message?.toLowerCase().startsWith(cause.toLowerCase()) && message;
  if (!resource) return notice("warning", `There may be more kinds. ${sentence(cause)}`, more);
  const kinds = someOf(alike.map((gap) => gap.resource));
  const effect = state === "stale" ? lastSeen(...alike.map((gap) => gap.lastContact)) : "Not shown";
  return notice("warning", `${effect}: ${kinds}. ${sentence(cause)}`, more);
}

function errorNotice({ error, bookmark, heardAt }) {
  if (isRefusal(error)) return notice(causeIn(error, "NamespaceNeeded") ? "note" : "error", sentence(error.message));
  const contacts = [causeIn(error, "LastContact")?.message, ...gaps().map((gap) => gap.lastContact)];
  return notice("warning", `Not up to date: ${error.message}.`, bookmark && `${lastSeen(heardAt, ...contacts)}.`);
}

// lossNotice stays until access is back or it is dismissed.
function lossNotice({ at, isRevoked, isTotal }) {
  if (!isTotal) {
    const cause = isRevoked ? `Access was revoked at ${clock(at)}.` : `Since ${clock(at)} you may read less.`;
    return notice("warning", [`${cause} What you may no longer read is gone from this page. `, element("button", { id: "dismiss" }, "Dismiss")]);
  }
  return notice("error", [
    isRevoked ? `Your access was revoked at ${clock(at)}.` : `Since ${clock(at)} you may read none of this.`,
    " The page comes back by itself when list and watch are granted again. ", element("button", { id: "sign-in-again" }, "Sign in with another token")]);
}

function pollingNotice({ polling, listOnly }) {
  if (polling === "tabs") return notice("note", "Other tabs hold the connections that the browser allows over HTTP/1, so this one is refreshed every few seconds.");
  return notice("note", `You may list ${someOf(listOnly) || "these kinds"} but not watch them, so this is refreshed every few seconds. Ask for the verb watch to see it live.`);
}

const NARROWED = "There is too much to check your access to all of it, so this keeps to";

function renderStatus() {
  const { error, bookmark, duck, polling, loss, narrowedTo } = session;
  const [text, tone] = connectionState();
  $("connection").dataset.tone = tone;
  fill($("connection"), text);

  const wanted = view.get("duck");
  const scope = bookmark?.scope;
  fill($("notices"),
    duck && wanted && !duckNamed(wanted.toLowerCase()) && notice("warning", `This instance has no duck named ${wanted}. This is ${duck.name} instead.`),
    loss && lossNotice(loss),
    error && !(loss && error.code === 403) && errorNotice(session),
    [...Map.groupBy(gaps().filter((gap) => !error || gap.state !== "stale"), (gap) => `${gap.state} ${gap.cause}`).values()].map(gapNotice),
    bookmark && polling && pollingNotice(session),
    narrowedTo && narrowedTo === view.get("namespace") && notice("note", `${NARROWED} ${narrowedTo === "*" ? "what you may read in every namespace" : someOf(narrowedTo.split(","))}. You can name other namespaces.`),
    bookmark?.restricted && notice("note", `Showing only what you may ${polling === "verb" ? "list" : "watch"}.`),
    scope && notice("note", `This instance covers only ${joined(" with ", scope.namespaces?.join(", "), scope.labelSelector, scope.shard && `shard ${scope.shard}`) || "some namespaces"}.`));
}

// emptyText says why a table is empty, of all rows and of those that the filters found.
function emptyText(all, found) {
  if (!session.bookmark) return session.error ? "" : "Loading…";
  if (!isWhole()) return all.length > 0 ? "Nothing matches among what could be read." : "It is not known whether there are objects.";
  const { restricted, scope } = session.bookmark;
  const among = (restricted ? " that you may see" : "") + (scope?.shard ? " in this shard" : "");
  // A kind that cannot be read has no objects by which the service could find the user's namespaces.
  const advice = restricted && !scope && !view.get("namespace") ? " Name a namespace to learn whether all of it can be read." : "";
  if (all.length === 0) return `No objects${among}.${advice}`;
  if (found.length === 0 || chosenGrades() !== WRONG) return "Nothing matches the filters.";
  const which = among + (FIELDS.some((name) => view.get(name)) ? " within the filters" : "");
  return (found.length === 1 ? `The one object${which} is healthy.` : `All ${number(found.length)} objects${which} are healthy.`) + advice;
}

// absenceText says why there is no row for the selected object. It is a deletion only where nothing else could be.
function absenceText() {
  const { restricted, scope } = session.bookmark;
  if (!isWhole()) return "It is not among what could be read.";
  if (why.hadTree && causeIn(why.error, "Absent")) return "It has been deleted.";
  if (why.hadTree && why.error?.code === 404) return "Its kind is no longer served.";
  if (scope?.shard) return `It is not in this instance's shard, ${scope.shard}. Another may have it.`;
  if (scope) return "It is not among what this instance covers.";
  if (restricted) return "It is not among what you may see here.";
  return why.tree ? "It is not among these rows." : "It does not exist, or is outside the filters.";
}

