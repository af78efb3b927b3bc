// The table's columns. Each has an id for the URL, a text, a key to sort by, and a width that follows what it holds.

const KEPT_HEAD = 4;
const KEPT_TAIL = 8;

const newestFirst = (time) => -Date.parse(time) || 0;

// partsOf splits a text into what may be cut and what may not: its end, where generated
// names and values differ, and the last few places where it departs from the others on show.
function partsOf(text, others, few) {
  const tail = Math.max(0, text.length - KEPT_TAIL);
  const departure = (other) => text.split("").findIndex((c, i) => c !== other[i]);
  const departures = [...new Set(others.map(departure))].filter((at) => at >= KEPT_HEAD && at < tail).sort((a, b) => a - b).slice(-few);
  const parts = [];
  let done = 0;
  for (const [from, to] of [...departures.map((at) => [at - 1, at + 3]), [tail, text.length]]) {
    const start = from - done < 3 ? done : from; // an ellipsis would save nothing
    parts.push(start > done && element("span", { class: "loose" }, text.slice(done, start)), element("span", {}, text.slice(start, to)));
    done = Math.max(done, to);
  }
  return parts;
}

// kindNamer adds the group to a Kind that two resources have.
function kindNamer(rows) {
  const resources = new Map();
  for (const { kind, resource } of rows) resources.set(kind, resources.has(kind) && resources.get(kind) !== resource ? "" : resource);
  return (row) => (resources.get(row.kind) ? row.kind : row.resource.replace(/^[^.]*/, row.kind));
}

// problemText is the reason of a row or, for one that stands for several, of its cause.
const problemText = (row) => (row.cause && !row.isOpen ? `${reasonOf(row.cause) || gradeOf(row.cause)} (${row.cause.kind}/${row.cause.name})` : reasonOf(row));

// worstGrade is that of a row or, for one that stands for several, of the worst of them.
const worstGrade = (row) => (row.members && !row.isOpen ? GRADES[row.worstRank] : gradeOf(row));

const foldButton = ({ members, isOpen }) => members &&
  element("button", { class: "fold", tabindex: -1, "aria-expanded": isOpen, "aria-label": `${counted(members.length, "object")} under it` }, number(members.length));

function columnsOf(duck, rows) {
  const longest = (text) => rows.reduce((n, row) => Math.max(n, text(row).length), 0);
  const fitted = (column, least, most) => {
    const length = Math.max(longest(column.text), column.name.length + 2) + (column.indent ?? 0);
    const content = (row, drawn) => partsOf(column.text(row), drawn.map(column.text), least > 24 ? 3 : 2);
    return { ...column, content, least: `${1.1 * Math.min(length, least)}ch`, most: `${1.1 * Math.min(length, most)}ch` };
  };
  const own = duck.columns.flatMap(({ name, wide, time }, i) => {
    const cell = (row) => row.cells[i] ?? "";
    if (wide || (duck.name === "health" && name === "Health") || (rows.length > 0 && longest(cell) === 0)) return [];
    const key = (row) => cell(row).replace(/^\d+$/, (digits) => digits.padStart(20, "0"));
    return [fitted({ id: `.${name}`, name, style: "value", text: time ? (row) => age(cell(row)) : cell, key }, 14, 30)];
  });
  return [
    { id: "health", name: "Health", least: "112px", text: worstGrade, content: (row) => badge(worstGrade(row)), key: (row) => row.worstRank ?? rankOf(row) },
    fitted({ id: "name", name: "Name", text: (row) => row.name, indent: unfolded.size > 0 ? 3 : 0 }, 24, 48),
    fitted({ id: "kind", name: "Kind", text: kindNamer(rows), hint: (row) => row.resource }, 14, 22),
    fitted({ id: "namespace", name: "Namespace", text: (row) => row.namespace ?? "" }, 26, 48),
    ...own,
    { id: "reason", name: "Reason", least: "120px", most: "1fr", text: problemText, content: (row) => [foldButton(row), element("span", { class: "loose" }, problemText(row))] },
    { id: "since", name: "Since", least: "58px", text: (row) => age(row.since), hint: (row) => row.since, key: (row) => newestFirst(row.since) },
    { id: "age", name: "Age", least: "46px", text: (row) => age(row.created), hint: (row) => row.created, key: (row) => newestFirst(row.created) },
  ].map((column) => ({ style: column.id, key: column.text, content: column.text, hint: column.text, most: column.least, ...column }));
}

// widthsOf returns the least width of them all, and their tracks. The reason gets up to a quarter before the others grow.
function widthsOf(columns) {
  const total = `calc(${columns.map(({ least }) => `${least} + var(--gap)`).join(" + ")} - var(--gap))`;
  const track = ({ least, most }) => `minmax(${most === "1fr" ? `clamp(${least}, 100% - ${total} + ${least}, 24%)` : least}, ${most})`;
  return { total, tracks: columns.map(track).join(" ") };
}

function chosenOrder(columns) {
  const sort = view.get("sort");
  return { column: columns.find((column) => column.id === sort.replace(/^-/, "")) ?? columns[0], direction: sort.startsWith("-") ? -1 : 1 };
}

