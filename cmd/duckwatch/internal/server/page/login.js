// Signing in and out. A Kubernetes token is kept in memory only.

function renderLogin() {
  const { error, user } = session;
  const [wasHidden, isNeeded] = [$("login").hidden, error?.code === 401];
  $("login").hidden = !isNeeded;
  $("main").hidden = isNeeded;
  $("account").hidden = !user && (!token || token === localStorage.getItem(OWNER_TOKEN));
  $("user").title = visible(user);
  fill($("user"), user.replace(/^system:serviceaccount:/, ""));
  if (!isNeeded) return;
  $("token-help").hidden = Boolean(causeIn(error, "Owner"));
  $("owner-help").hidden = !$("token-help").hidden;
  const audience = causeIn(error, "Audience")?.message;
  fill($("token-command"), `kubectl create token NAME${audience ? ` --audience ${audience}` : ""}`);
  fill($("login-error"), error.refusal);
  if (wasHidden) $("token").focus();
}

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = $("token").value.trim().replace(/^(Bearer\s+|http.*\?token=)/i, "");
  $("token").value = "";
  if (!/^[!-~]+$/.test(typed)) return update({ error: Object.assign(session.error, { refusal: "A token is one word of ASCII characters." }) });
  if (causeIn(session.error, "Owner")) localStorage.setItem(OWNER_TOKEN, typed);
  token = typed;
  update({ error: null });
  connect();
});

function signOut() {
  disconnect();
  view.amend({ selected: "" });
  connect();
}

$("sign-out").addEventListener("click", signOut);
$("notices").addEventListener("click", ({ target }) => {
  if (target.id === "sign-in-again") signOut();
  if (target.id === "dismiss") update({ loss: null });
});

