// Talking to the server. EventSource is of no use here: it cannot send a token.

const SILENCE_MS = 75_000; // the server sends a bookmark every 30 s
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 10_000;

let token = "";

class StatusError extends Error {
  constructor(status) {
    super(status.message);
    this.code = status.code;
  }
}

async function request(path, signal) {
  const response = await fetch(path, { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (!response.ok) {
    throw new StatusError(await response.json().catch(() => ({ code: response.status, message: `HTTP ${response.status}` })));
  }
  return response;
}

// watchOnce gives onEvent each event of one connection, and always ends by throwing.
async function watchOnce(path, signal, onEvent) {
  const connection = new AbortController();
  const expectData = () => setTimeout(() => connection.abort(new Error("the server went silent")), SILENCE_MS);
  let watchdog = expectData();
  try {
    const response = await request(path, AbortSignal.any([signal, connection.signal]));
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ; ) {
      const { value, done } = await reader.read();
      signal.throwIfAborted();
      if (done) throw new Error("the server closed the stream");
      clearTimeout(watchdog);
      watchdog = expectData();
      const lines = (rest + value).split("\n");
      rest = lines.pop();
      for (const line of lines) {
        const event = JSON.parse(line);
        if (event.type === "ERROR") throw new StatusError(event.object);
        onEvent(event);
      }
    }
  } finally {
    clearTimeout(watchdog);
    connection.abort();
  }
}

// retry runs attempt until it succeeds, signal aborts, or onError returns false.
async function retry(signal, attempt, onError) {
  for (let pause = FIRST_RETRY_MS; !signal.aborted; pause = Math.min(2 * pause, LAST_RETRY_MS)) {
    const started = Date.now();
    try {
      return await attempt();
    } catch (error) {
      if (signal.aborted || !onError(error)) return;
    }
    if (Date.now() - started > LAST_RETRY_MS) pause = FIRST_RETRY_MS;
    await new Promise((resolve) => setTimeout(resolve, pause * (0.75 + Math.random() / 2)));
  }
}

