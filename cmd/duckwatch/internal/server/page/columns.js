// The table's columns. Each has an id for the URL, a text, a key to sort by, and a width that follows what it holds.

const NAME_TAIL = 10;

const newestFirst = (time) => -Date.parse(time) || 0;

// A name that does not fit loses its middle, since generated ones differ at the end.
const nameParts = (name) => [element("span", {}, name.slice(0, -NAME_TAIL)), element("span", {}, name.slice(-NAME_TAIL))];

function columnsOf(duck, rows) {
  const longest = (text) => rows.reduce((n, row) => Math.max(n, text(row).length), 0);
  const fitted = (column, least, most) => {
    const length = Math.max(longest(column.text), column.name.length + 2);
    return { ...column, width: `minmax(${1.1 * Math.min(length, least)}ch, ${1.1 * Math.min(length, most)}ch)` };
  };
  const own = duck.columns.flatMap(({ name, wide, time }, i) => {
    const cell = (row) => row.cells[i] ?? "";
    if (wide || (duck.name === "health" && name === "Health") || (rows.length > 0 && longest(cell) === 0)) return [];
    const key = (row) => cell(row).replace(/^\d+$/, (digits) => digits.padStart(20, "0"));
    return [fitted({ id: `.${name}`, name, style: "value", text: time ? (row) => age(cell(row)) : cell, key }, 6, 30)];
  });
  return [
    { id: "health", name: "Health", width: "116px", text: gradeOf, content: (row) => badge(gradeOf(row)), key: (row) => GRADES.indexOf(gradeOf(row)) },
    fitted({ id: "name", name: "Name", text: (row) => row.name, content: (row) => nameParts(row.name) }, 30, 48),
    fitted({ id: "kind", name: "Kind", text: (row) => row.kind, hint: (row) => row.resource }, 9, 22),
    fitted({ id: "namespace", name: "Namespace", text: (row) => row.namespace ?? "" }, 11, 22),
    ...own,
    { id: "reason", name: "Reason", width: "minmax(24%, 1fr)", text: reasonOf },
    { id: "since", name: "Since", width: "58px", text: (row) => age(row.since), hint: (row) => row.since, key: (row) => newestFirst(row.since) },
    { id: "age", name: "Age", width: "46px", text: (row) => age(row.created), hint: (row) => row.created, key: (row) => newestFirst(row.created) },
  ].map((column) => ({ style: column.id, key: column.text, content: column.text, hint: column.text, ...column }));
}

function chosenOrder(columns) {
  const sort = view.get("sort");
  return { column: columns.find((column) => column.id === sort.replace(/^-/, "")) ?? columns[0], direction: sort.startsWith("-") ? -1 : 1 };
}

