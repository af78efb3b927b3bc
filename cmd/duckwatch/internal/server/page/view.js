// What the user has chosen: the duck, filters, order and selection. All of it is
// in the URL's fragment, so a view can be shared, and Back undoes a step.

const REWRITE_MS = 400; // browsers ration changes to the history

const view = {
  parameters: new URLSearchParams(location.hash.slice(1)),
  onChange() {},
  rewritten: -Infinity,
  timer: 0,
  isReturn: false, // the last step was Back or Forward

  get(name) {
    return this.parameters.get(name) ?? "";
  },

  // with returns the parameters after changes, in which an empty value removes one.
  with(changes) {
    const next = new URLSearchParams(this.parameters);
    for (const [name, value] of Object.entries(changes)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    return next;
  },

  // go makes changes as a step of their own.
  go(changes) {
    const next = this.with(changes);
    if (`${next}` === `${this.parameters}`) return;
    if (this.timer) this.rewrite();
    Object.assign(this, { parameters: next, isReturn: false });
    history.pushState(null, "", `#${next}`);
    this.onChange();
  },

  // amend makes changes as part of the last step.
  amend(changes) {
    this.parameters = this.with(changes);
    const wait = this.rewritten + REWRITE_MS - Date.now();
    if (wait > 0) this.timer ||= setTimeout(() => this.rewrite(), wait);
    else this.rewrite();
    this.onChange();
  },

  rewrite() {
    clearTimeout(this.timer);
    Object.assign(this, { timer: 0, rewritten: Date.now() });
    history.replaceState(null, "", `#${this.parameters}`);
  },
};

addEventListener("hashchange", () => {
  clearTimeout(view.timer);
  Object.assign(view, { timer: 0, isReturn: true, parameters: new URLSearchParams(location.hash.slice(1)) });
  view.onChange();
});

// choice gives the attributes of an element that makes changes when it is clicked.
const choice = (changes) => ({ "data-go": new URLSearchParams(changes) });

addEventListener("click", (event) => {
  const changes = event.target.closest("[data-go]")?.dataset.go;
  if (changes === undefined || (event.target.closest("a") && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
  event.preventDefault();
  view.go(Object.fromEntries(new URLSearchParams(changes)));
});

