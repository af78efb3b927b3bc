// What a row means, and which rows a view has.

// A grade is a health, or malformed. They are listed worst first.
const GRADES = ["failed", "malformed", "degraded", "unknown", "terminating", "progressing", "suspended", "healthy"];
const WRONG = GRADES.filter((grade) => grade !== "healthy");
// A link may name states instead.
const GRADES_OF_STATE = new Map([
  ["ready", ["healthy"]], ["pending", ["unknown"]], ["malformed", ["malformed"]],
  ["not-ready", ["failed", "degraded", "terminating", "progressing", "suspended"]],
]);

const gradeOf = (row) => (row.state === "malformed" ? "malformed" : row.health);
const reasonOf = (row) => (row.state === "malformed" ? row.message : joined(": ", row.reason, row.message));
const labelsOf = (row) => Object.entries(row.labels ?? {}).map(([name, value]) => `${name}=${value}`);
const badge = (grade, text = grade) => element("span", { class: "grade", "data-tone": grade }, text);

// The health duck opens on what is wrong, though a search looks through everything.
function chosenGrades() {
  const named = [...view.get("health").split(","), ...view.get("state").split(",").flatMap((state) => GRADES_OF_STATE.get(state) ?? [])];
  if (named.includes("wrong")) return WRONG;
  const grades = GRADES.filter((grade) => named.includes(grade));
  if (grades.length > 0) return grades;
  return session.duck?.name === "health" && !named.includes("all") && !view.get("search") ? WRONG : GRADES;
}

// namesOf gives the ways in which people write an object's name.
function namesOf(row) {
  const kinds = [row.kind, row.resource, row.resource.split(".")[0], row.resource.replace(/^[^.]*/, row.kind)];
  const places = row.namespace ? [row.name, `${row.namespace}/${row.name}`] : [row.name];
  return [...places, ...kinds.flatMap((kind) => places.map((place) => `${kind}/${place}`))].map((name) => name.toLowerCase());
}

const shortNames = new Map(); // the resource that a word stands for at a path, or "" if none is known

// spellOutKind turns deploy/web into deployments.apps/web. Only the server knows the short names, so it is asked for one such object.
function spellOutKind(word) {
  const [, short, rest] = /^([a-z\d.-]+)(\/.*)$/.exec(word) ?? [];
  if (!short || !session.bookmark) return word;
  const path = `${session.path}&limit=1&resource=${short}`;
  const isSpeltOut = () => [...session.rows.values()].some((row) => [row.namespace, row.kind.toLowerCase(), row.resource.split(".")[0]].includes(short));
  if (!shortNames.has(path)) {
    shortNames.set(path, "");
    if (isSpeltOut()) return word;
    getJSON(path, session.controller.signal).then(({ items }) => {
      if (items.length > 0) shortNames.set(path, items[0].resource);
      session.onChange();
    }, (error) => isRefusal(error) || shortNames.delete(path));
  }
  return (shortNames.get(path) || short) + rest;
}

// searcher returns a function that gives 0 for a row that is not found, 1 for one that is, and 2 for an exact match.
function searcher() {
  const words = view.get("search").toLowerCase().split(/\s+/).filter(Boolean).map(spellOutKind);
  if (words.length === 0) return () => 1;
  return (row) => {
    row.text ??= ` ${[...namesOf(row), ""].join(" ")}\n${[reasonOf(row), ...row.cells, ...labelsOf(row)].join(" ").toLowerCase()}`;
    if (!words.every((word) => row.text.includes(word))) return 0;
    return words.some((word) => row.text.lastIndexOf(` ${word} `, row.text.indexOf("\n")) >= 0) ? 2 : 1;
  };
}

// sift returns the rows that the filters let through: found whatever their grade, chosen by it too,
// and shown, folded and in order. What is searched for is never folded away.
function sift(all, order) {
  const [resource, grades, match] = [view.get("resource"), chosenGrades(), searcher()];
  const found = all.filter((row) => (!resource || row.resource === resource) && match(row));
  const chosen = found.filter((row) => grades.includes(gradeOf(row)));
  const shown = (view.get("search") ? chosen : fold(chosen, all))
    .map((row) => ({ row, match: match(row), by: order.column.key(row) }))
    .sort((a, b) => b.match - a.match || order.direction * compare(a.by, b.by) || compare(a.row.key, b.row.key))
    .flatMap(({ row }) => (row.isOpen ? [row, ...row.members] : row));
  return { found, chosen, shown };
}

