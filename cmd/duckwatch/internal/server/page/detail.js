// The selected object.

function renderDetail() {
  const key = view.get("selected");
  const row = session.rows.get(key);
  why.follow(row);
  $("detail").hidden = !key || !session.bookmark;
  if ($("detail").hidden) return fill($("detail"));
  fill($("detail"),
    element("h3", {}, row ? `${row.resource} ${joined("/", row.namespace, row.name)}` : key),
    element("button", { id: "close" }, "Close"),
    row ? [factsOf(row), whySection()] : element("p", {}, isWhole() ? "It has been deleted, or is outside the filters." : "It is not among what could be read."));
}

function factsOf(row) {
  const entry = (term, text, style) => (text ? [element("dt", { class: style }, term), element("dd", {}, text)] : []);
  const own = session.duck.name === "health" ? [] : session.duck.columns;
  return element("dl", { "data-tone": gradeOf(row) },
    entry("Health", gradeOf(row) + (table.isStale(row) ? ", when last seen" : "")),
    row.causes?.flatMap((cause) => entry(cause.field ?? "the object", cause.message, "field")) ?? entry("Reason", reasonOf(row)),
    entry("Since", row.since),
    entry("State", row.state),
    own.flatMap((column, i) => entry(column.name, row.cells[i])),
    entry("Labels", labelsOf(row).join(", ")),
    entry("Created", row.created));
}

$("detail").addEventListener("click", ({ target }) => {
  if (target.id === "close") table.deselect();
  if (target.id === "refresh") why.refresh();
});
for (const id of ["table", "detail"]) {
  $(id).addEventListener("keydown", (event) => event.key === "Escape" && table.deselect());
}

