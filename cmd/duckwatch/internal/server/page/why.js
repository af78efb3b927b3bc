// The why tree of the selected object. A walk lists a whole namespace, so it is asked
// for only when the selection rests, and then at leisure unless the rows show a change.

const WHY_REST_MS = 250;
const WHY_AGAIN_MS = 5000;
const WHY_SOONEST_MS = 1000;

const why = {
  key: "",
  version: "",
  tree: null,
  hadTree: false,
  error: null,
  controller: null,
  onChange() {},
  refresh() {},

  // follow takes the key of the selected object, or "", and a text that changes with what is known of it.
  follow(key, version) {
    if (key !== this.key) {
      this.controller?.abort();
      Object.assign(this, { key, tree: null, hadTree: false, error: null, controller: new AbortController() });
      if (key) this.keepLoading(key, this.controller.signal);
    } else if (version !== this.version) {
      this.refresh();
    }
    this.version = version;
  },

  async keepLoading(key, signal) {
    const [resource, namespace = "", name = ""] = key.split("/");
    const path = `why/${encodeURIComponent(resource)}/${encodeURIComponent(name)}?${new URLSearchParams({ namespace })}`;
    const pauseAfter = pacer(WHY_AGAIN_MS, 10);
    for (await sleep(WHY_REST_MS); !signal.aborted; await untilVisible()) {
      const [started, asked] = [Date.now(), new Promise((resolve) => (this.refresh = resolve))];
      // A tree that could not be renewed stays, with its time. One that is refused does not.
      const answer = await getJSON(path, signal).then(
        (tree) => ({ tree, hadTree: true, at: Date.now(), error: null }),
        (error) => ({ tree: isRefusal(error) ? null : this.tree, error }));
      if (signal.aborted) return;
      Object.assign(this, answer);
      this.onChange();
      await Promise.race([sleep(pauseAfter(Date.now() - started)), Promise.all([asked, sleep(WHY_SOONEST_MS)])]);
    }
  },
};

const nodeName = (node) => `${node.kind}/${node.name}${node.alike ? ` and ${number(node.alike.length)} more` : ""}`;
const nodeReason = (node) => joined("; ", joined(": ", node.reason, node.message), node.holds && `it holds up the deletion of ${nodeName(node.holds)}`);

function branchOf(node, parent) {
  const folded = Object.entries(node.folded ?? {}).map(([kind, n]) => `${number(n)} ${kind}`);
  const aside = (text) => element("li", { class: "faint" }, text);
  const elsewhere = parent && node.namespace && node.namespace !== parent.namespace && ` in ${node.namespace}`;
  return element("li", {},
    element("p", { class: "node" }, node.via && element("span", { class: "faint" }, `${node.via} → `),
      badge(node.health, node.missing ? "missing" : node.health), " ", element("b", {}, nodeName(node)), elsewhere, " ", nodeReason(node)),
    element("ul", {},
      (node.events ?? []).map((event) => aside(`Warning ${event.reason}${event.count > 1 ? ` ×${number(event.count)}` : ""}: ${event.message}`)),
      (node.notes ?? []).map((note) => aside(sentence(note))),
      [...(node.refers ?? []), ...(node.owns ?? [])].map((child) => branchOf(child, node)),
      folded.length > 0 && aside(`Healthy: ${folded.join(", ")}`)));
}

const causeOf = (node) => element("p", { class: "cause", "data-tone": node.health },
  joined(": ", nodeName(node), nodeReason(node) || node.health), (node.details ?? []).map((line) => element("small", {}, sentence(line))));

// asTheDuckSees puts the row's own trouble at the root. A walk judges by health, and knows nothing of what another duck needs.
function asTheDuckSees(tree, row) {
  const isOwn = row && session.duck.name !== "health" && (row.state === "malformed" || (row.health !== "healthy" && tree.root.health === "healthy"));
  if (!isOwn) return tree;
  const fields = row.causes?.map((cause) => joined(": ", cause.field, cause.message)).join("; ");
  const root = { ...tree.root, health: gradeOf(row), reason: "", message: fields ?? reasonOf(row) };
  return { ...tree, root, cause: root };
}

function whySection(row) {
  const { error, at } = why;
  const tree = why.tree && asTheDuckSees(why.tree, row);
  return element("div", { id: "why" },
    element("h4", {}, "Why", tree && element("span", { class: "faint" }, ` as of ${clock(at)}`), " ",
      (tree || error) && element("button", { id: "refresh" }, "Refresh")),
    (error || !tree) && element("p", { class: "faint" }, error ? sentence(error.message) : "Looking…"),
    tree?.cause && causeOf(tree.cause),
    tree && element("ul", { class: "tree" }, branchOf(tree.root)),
    (tree?.unreadable ?? []).map(({ resources = [], cause }) => element("p", { class: "faint" }, `Not looked at: ${someOf(resources) || "some kinds"}. ${sentence(cause)}`)));
}

