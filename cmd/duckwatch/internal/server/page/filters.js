// The controls that choose a view, and the counts on them.

const FIELDS = ["search", "resource", "namespace", "labelSelector"];
const MOST_NAMESPACES = 30;

// chip is a button that makes changes.
const chip = (changes, isPressed, attributes, ...children) => element("button", { ...choice(changes), "aria-pressed": isPressed, ...attributes }, ...children);

let shownDuck;

function renderDucks() {
  fill($("ducks"), session.ducks.map((duck) => {
    const changes = { duck: duck.name, resource: "", selected: "" };
    return element("a", { href: `#${view.with(changes)}`, ...choice(changes), title: duck.description, "aria-current": duck === session.duck ? "page" : undefined }, duck.name);
  }));
  if (session.duck?.name !== shownDuck) $("ducks").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  shownDuck = session.duck?.name;
}

function renderCounts(rows) {
  const [byGrade, chosen] = [Map.groupBy(rows, gradeOf), chosenGrades()];
  const picked = chosen === GRADES || chosen === WRONG ? [] : chosen;
  const count = (grades) => grades.reduce((n, grade) => n + (byGrade.get(grade)?.length ?? 0), 0);
  const counter = (name, label, grades, health, isPressed) => chip({ health, state: "" }, isPressed,
    { "data-grade": name, "data-tone": name, class: count(grades) > 0 ? undefined : "none" }, label, element("b", {}, countText(count(grades))));
  fill($("counts"),
    counter("wrong", "not healthy", WRONG, "wrong", chosen === WRONG),
    counter("all", "all", GRADES, "all", chosen === GRADES),
    GRADES.map((grade) => counter(grade, badge(grade), [grade], GRADES.filter((g) => picked.includes(g) !== (g === grade)).join(","), picked.includes(grade))));
}

// renderNamespaces puts first those with the worst objects, and then those with the most.
function renderNamespaces(rows) {
  const places = [...Map.groupBy(rows.filter((row) => row.namespace), (row) => row.namespace)].map(([name, members]) => {
    const wrong = members.filter((row) => row.health !== "healthy");
    return { name, all: members.length, wrong: wrong.length, worst: wrong.reduce((worst, row) => Math.min(worst, GRADES.indexOf(gradeOf(row))), WRONG.length) };
  }).sort((a, b) => a.worst - b.worst || b.wrong - a.wrong || compare(a.name, b.name));
  fill($("namespaces"),
    places.length > 0 && element("span", { class: "faint" }, "Not healthy in"),
    places.slice(0, MOST_NAMESPACES).map(({ name, all, wrong, worst }) => {
      const isChosen = view.get("namespace") === name;
      const tone = wrong > 0 || isWhole() ? GRADES[worst] : "note";
      return chip({ namespace: isChosen ? "" : name }, isChosen, { "data-key": name, "data-tone": tone, title: `${countText(wrong)} of ${number(all)} not healthy` },
        name, element("b", {}, countText(wrong)), ` of ${number(all)}`);
    }),
    places.length > MOST_NAMESPACES && element("span", {}, `and ${number(places.length - MOST_NAMESPACES)} more`));
}

function renderKinds(resources) {
  const chosen = view.get("resource");
  fill($("resource"), [...new Set(["", chosen, ...resources])].sort().map((value) => element("option", { value }, value || "All kinds")));
  if ($("resource").value !== chosen) $("resource").value = chosen;
}

// showFields is for a change of view alone, lest an event wipe out what is being typed.
function showFields() {
  for (const name of FIELDS) {
    if ($(name).value.trim() !== view.get(name)) $(name).value = view.get(name);
  }
  const folded = FIELDS.filter((name) => name !== "search" && view.get(name)).length;
  fill($("unfold"), folded > 0 ? `Filters (${folded})` : "Filters");
}

for (const name of FIELDS.filter((name) => name !== "search")) {
  $(name).addEventListener("change", () => view.go({ [name]: $(name).value.trim() }));
}

// One run of typing is one step. It ends with Enter, or with any other change of view.
let typedView = null;
$("search").addEventListener("input", () => {
  const changes = { search: $("search").value.trim() };
  const before = view.parameters;
  if (before === typedView && changes.search) view.amend(changes);
  else view.go(changes);
  if (view.parameters !== before) typedView = view.parameters;
});
$("search").addEventListener("change", () => (typedView = null));

$("unfold").addEventListener("click", () => ($("unfold").ariaExpanded = $("filters").classList.toggle("unfolded")));

