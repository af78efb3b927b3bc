// Talking to the server. EventSource is of no use here: it cannot send a token.

const PATIENCE_MS = 30_000; // more than the server waits for a duck to start
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5000;
const LAST_REFUSED_RETRY_MS = 30_000; // a refusal may cost hundreds of reviews
// A browser opens six HTTP/1 connections to a server, for all of its tabs together.
const STREAM_SLOTS = 4;

// The token in the URL that serve prints dies with that process, so the browser may keep it for other tabs.
const OWNER_TOKEN = "owner's token";
const linkedToken = new URLSearchParams(location.search).get("token");
if (linkedToken) {
  localStorage.setItem(OWNER_TOKEN, linkedToken);
  history.replaceState(null, "", location.pathname + location.hash);
}

let token = "";

class StatusError extends Error {
  constructor(status) {
    super(status.message);
    this.code = status.code;
    this.causes = status.details?.causes ?? [];
  }
}

// causeIn returns the cause that the server gave an error for a reason, if it did.
const causeIn = (error, reason) => error?.causes?.find((cause) => cause.reason === reason);
const isRefusal = (error) => error?.code >= 400 && error.code < 500 && error.code !== 410 && error.code !== 429;

// exchange gives onText the body as it comes, until that ends or onText returns
// true. It fails once the server has been silent for patience() milliseconds.
async function exchange(path, signal, patience, onText) {
  const connection = new AbortController();
  const expectData = () => setTimeout(() => connection.abort(new Error("the service does not answer")), patience());
  const unreachable = () => Promise.reject(connection.signal.reason ?? new Error("the service cannot be reached"));
  let watchdog = expectData();
  try {
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(path, { signal: AbortSignal.any([signal, connection.signal]), headers }).catch(unreachable);
    if (!response.ok) {
      throw new StatusError(await response.json().catch(() => ({ code: response.status, message: `HTTP ${response.status}` })));
    }
    for (const reader = response.body.pipeThrough(new TextDecoderStream()).getReader(); ; watchdog = expectData()) {
      const { value, done } = await reader.read().catch(unreachable);
      signal.throwIfAborted();
      clearTimeout(watchdog);
      if (done || onText(value)) return !done;
    }
  } finally {
    clearTimeout(watchdog);
    connection.abort();
  }
}

async function getJSON(path, signal, patience = () => PATIENCE_MS) {
  const parts = [];
  await exchange(path, signal, patience, (text) => void parts.push(text));
  return JSON.parse(parts.join(""));
}

// watch gives onEvent each event of one connection. It throws unless onEvent ends it by returning true.
async function watch(path, signal, patience, onEvent) {
  let rest = "";
  const stopped = await exchange(`${path}&watch=true`, signal, patience, (text) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    return lines.some((line) => {
      const event = JSON.parse(line);
      if (event.type === "ERROR") throw new StatusError(event.object);
      return onEvent(event);
    });
  });
  if (!stopped) throw new Error("the service closed the stream");
}

// withSlot tells use whether this tab may keep a connection open until use returns.
function withSlot(use, slot = 0) {
  if (/^h[23]/.test(performance.getEntriesByType("navigation")[0]?.nextHopProtocol)) return use(true);
  if (!navigator.locks || slot === STREAM_SLOTS) return use(false);
  return navigator.locks.request(`stream ${slot}`, { ifAvailable: true }, (lock) => (lock ? use(true) : withSlot(use, slot + 1)));
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const untilVisible = () => document.hidden && new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

// pacer returns a function that is told how long a request took, and gives the pause before the
// next: longer where they are costly. It takes two slow ones, since one may have met a stall.
function pacer(least, factor) {
  let before = 0;
  return (took) => {
    const pause = Math.max(least, factor * Math.min(took, before));
    before = took;
    return pause;
  };
}

// retry runs attempt again and again, until signal aborts.
async function retry(signal, attempt, onError) {
  for (let pause = FIRST_RETRY_MS; !signal.aborted; pause *= 2) {
    const started = Date.now();
    const error = await attempt().catch((error) => error);
    if (!signal.aborted) await onError(error);
    pause = Date.now() - started > LAST_RETRY_MS ? FIRST_RETRY_MS : Math.min(pause, isRefusal(error) ? LAST_REFUSED_RETRY_MS : LAST_RETRY_MS);
    await sleep(pause * (0.75 + Math.random() / 2));
  }
}

