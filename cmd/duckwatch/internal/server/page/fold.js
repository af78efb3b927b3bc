// One row for each problem: what is not healthy folds under its topmost owner that is not either.

const unfolded = new Set(); // the keys of owners

const isUnhealthy = (row) => row.health !== "healthy";
const rankOf = (row) => GRADES.indexOf(gradeOf(row));

// fold returns rows, with each such owner in place of its members. Owners are looked for among all.
function fold(rows, all) {
  const unhealthy = new Set(rows.filter(isUnhealthy));
  if (![...unhealthy].some((row) => row.owner)) return rows;
  const byUID = new Map(all.map((row) => [row.uid, row]));
  const groups = Map.groupBy([...unhealthy].map((row) => ({ row, ...topmost(row, byUID, unhealthy) })), ({ top }) => top);
  return [...rows.filter((row) => !unhealthy.has(row)), ...[...groups].map(([top, group]) => (group.length > 1 ? problemOf(top, group) : top))];
}

// topmost looks past a healthy owner, unless what is below has failed: that owner has moved on.
// Its path has the keys from there down to row. Objects that own each other have no topmost, so each is its own.
function topmost(row, byUID, candidates) {
  const chain = [row];
  let found = { top: row, path: [] };
  for (let owner = byUID.get(row.owner); owner && (isUnhealthy(owner) || found.top.health !== "failed"); owner = byUID.get(owner.owner)) {
    if (chain.includes(owner)) return { top: row, path: [] };
    if (candidates.has(owner)) found = { top: owner, path: chain.map(({ key }) => key).reverse() };
    chain.push(owner);
  }
  return found;
}

// The cause is the deepest of the worst. What has failed stays on after it was replaced, so at one depth the degraded come first.
function problemOf(top, group) {
  const mild = (row) => Math.max(rankOf(row), GRADES.indexOf("degraded"));
  const [{ row: cause }] = group.toSorted((a, b) =>
    mild(a.row) - mild(b.row) || b.path.length - a.path.length || rankOf(b.row) - rankOf(a.row) || compare(b.row.created, a.row.created) || compare(a.row.key, b.row.key));
  const members = group.filter(({ row }) => row !== top)
    .sort((a, b) => compare(a.path.join("\0"), b.path.join("\0")))
    .map(({ row, path }) => ({ ...row, depth: path.length, topKey: top.key }));
  const isOpen = unfolded.has(top.key) || members.some(({ key }) => key === view.get("selected"));
  return { ...top, members, isOpen, cause: cause !== top && cause, worstRank: group.reduce((worst, { row }) => Math.min(worst, rankOf(row)), GRADES.length) };
}

