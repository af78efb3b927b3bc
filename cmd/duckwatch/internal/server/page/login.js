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
  $("token-help").hidden = Boolean(error.detail("Owner"));
  $("owner-help").hidden = !$("token-help").hidden;
  const audience = error.detail("Audience");
  fill($("token-command"), `kubectl create token NAME${audience ? ` --audience ${audience}` : ""}`);
  const refusal = audience ? `That token is not valid, or was not made for the audience ${audience}.` : "That token is not valid, or no longer is.";
  fill($("login-error"), error.typo ?? (error.hadToken && refusal));
  if (wasHidden) $("token").focus();
}

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = $("token").value.trim().replace(/^(Bearer\s+|http.*\?token=)/i, "");
  $("token").value = "";
  if (!/^[!-~]+$/.test(typed)) return update({ error: Object.assign(session.error, { typo: "A token is one word of ASCII characters." }) });
  if (session.error?.detail("Owner")) localStorage.setItem(OWNER_TOKEN, typed);
  token = typed;
  update({ error: null });
  connect();
});

$("sign-out").addEventListener("click", () => {
  disconnect();
  connect();
});

