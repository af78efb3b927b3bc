// The selected object.

// An object that has no row may still have a tree, since a walk keeps to no shard or filter.
function renderDetail() {
  const key = session.bookmark ? view.get("selected") : "";
  const row = session.rows.get(key);
  const cause = table.rows.find((shown) => shown.key === key)?.cause;
  why.follow(key, JSON.stringify([row, cause].map((r) => r && [r.uid, r.health, r.reason, r.message])));
  $("detail").hidden = !key;
  if (!key) return fill($("detail"));
  const [resource, ...place] = key.split("/");
  fill($("detail"),
    element("h3", {}, `${resource} ${joined("/", ...place)}`),
    element("button", { id: "close" }, "Close"),
    row ? factsOf(row) : element("p", {}, absenceText()),
    whySection(row));
}

function factsOf(row) {
  const entry = (term, text, style) => (text ? [element("dt", { class: style }, term), element("dd", {}, text)] : []);
  const own = session.duck.name === "health" ? [] : session.duck.columns;
  return element("dl", { "data-tone": gradeOf(row) },
    entry("Health", gradeOf(row) + (table.isStale(row) ? ", when last seen" : "")),
    row.causes?.flatMap((cause) => entry(cause.field ?? "the object", cause.message, "field")) ?? entry("Reason", reasonOf(row)),
    !own.some(({ name }) => name === "Since") && entry("Since", row.since),
    entry("State", row.state),
    own.flatMap((column, i) => entry(column.name, row.cells[i])),
    entry("Labels", labelsOf(row).join(", ")),
    entry("Created", row.created));
}

$("detail").addEventListener("click", ({ target }) => {
  if (target.id === "close") table.deselect();
  if (target.id === "refresh") why.refresh();
});
addEventListener("keydown", ({ key, target }) => {
  const clearsSearch = target === $("search") && target.value;
  if (key === "Escape" && view.get("selected") && !clearsSearch) table.deselect();
});

