// The why tree of the selected object. A walk lists a whole namespace, so it is
// asked for only when the selection rests, and again only when the row changes.

const WHY_REST_MS = 250;
const WHY_AGAIN_MS = 3000;

const why = {
  key: "",
  version: "",
  tree: null,
  error: null,
  controller: null,
  onChange() {},

  // follow takes the selected row, or nothing.
  follow(row) {
    const [key, version] = row ? [row.key, JSON.stringify([row.uid, row.health, row.reason, row.message])] : ["", ""];
    if (key !== this.key) {
      this.controller?.abort();
      Object.assign(this, { key, version, tree: null, error: null, controller: null });
      if (row) this.load(row, WHY_REST_MS);
    } else if (row && version !== this.version && !this.controller) {
      this.load(row, this.version ? WHY_AGAIN_MS : 0);
      this.version = version;
    }
  },

  refresh() {
    this.version = "";
    this.onChange();
  },

  async load(row, delay) {
    const { signal } = (this.controller = new AbortController());
    await sleep(delay);
    const path = `why/${encodeURIComponent(row.resource)}/${encodeURIComponent(row.name)}?${new URLSearchParams({ namespace: row.namespace ?? "" })}`;
    const answer = await getJSON(path, signal).then((tree) => ({ tree, error: null }), (error) => ({ tree: null, error }));
    if (signal.aborted) return;
    Object.assign(this, answer, { controller: null, at: new Date() });
    this.onChange();
  },
};

const nodeName = (node) => `${node.kind}/${node.name}${node.alike ? ` and ${number(node.alike.length)} more` : ""}`;
const nodeReason = (node) => joined(": ", node.reason, node.message);

function branchOf(node) {
  const folded = Object.entries(node.folded ?? {}).map(([kind, n]) => `${number(n)} ${kind}`);
  const aside = (text) => element("li", { class: "faint" }, text);
  return element("li", {},
    element("p", { class: "node" }, badge(node.health), " ", element("b", {}, nodeName(node)), " ", nodeReason(node)),
    element("ul", {},
      (node.events ?? []).map((event) => aside(`Warning ${event.reason}${event.count > 1 ? ` ×${number(event.count)}` : ""}: ${event.message}`)),
      (node.notes ?? []).map((note) => aside(sentence(note))),
      (node.owns ?? []).map(branchOf),
      folded.length > 0 && aside(`Healthy: ${folded.join(", ")}`)));
}

function whySection() {
  const { tree, error, at, controller } = why;
  return element("div", { id: "why" },
    element("h4", {}, "Why", at && (tree || error) && element("span", { class: "faint" }, ` as of ${at.toLocaleTimeString()} `),
      (tree || error) && element("button", { id: "refresh" }, controller ? "Refreshing…" : "Refresh")),
    !tree && element("p", { class: "faint" }, error ? sentence(error.message) : "Looking…"),
    tree?.cause && element("p", { class: "cause", "data-tone": tree.cause.health }, joined(": ", nodeName(tree.cause), nodeReason(tree.cause) || tree.cause.health)),
    tree && element("ul", { class: "tree" }, branchOf(tree.root)),
    (tree?.unreadable ?? []).map(({ resources = [], cause }) => element("p", { class: "faint" }, `Not looked at: ${someOf(resources) || "some kinds"}. ${sentence(cause)}`)));
}

