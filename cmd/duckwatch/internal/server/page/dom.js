// Making and updating elements, and wording what goes in them.

const $ = (id) => document.getElementById(id);

// element is the only way that text reaches the page, and it makes text nodes. It skips children that are false or empty.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, visible(String(value)));
  }
  node.append(...nodesOf(children));
  return node;
}

const nodesOf = (children) => children.flat().filter(Boolean).map((child) => (typeof child === "string" ? new Text(visible(child)) : child));

// visible spells out the characters that would reorder the text around them.
function visible(text) {
  return text.replace(/\p{Bidi_Control}/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// fill changes the nodes that are there, and replaces as few as it can. That
// keeps focus, selected text, and a click that has begun.
function fill(parent, ...children) {
  const nodes = nodesOf(children);
  nodes.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!old.isEqualNode(node)) reshape(old, node);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

function reshape(old, node) {
  if (node instanceof Text) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) old.setAttribute(name, value);
  fill(old, ...node.childNodes);
}

const number = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");
const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const someOf = (names) => (names.length > 4 ? `${names.slice(0, 3).join(", ")} and ${number(names.length - 3)} more` : names.join(", "));

function age(time) {
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  if (Number.isNaN(seconds)) return time ?? "";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return Math.floor(seconds / size) + unit;
}

