// The page uses only the public HTTP API. Every failure becomes an error with a plain message.

const KEY_NAME = "dualvae-key";
const PATIENCE_MS = 30_000;

let key = sessionStorage.getItem(KEY_NAME) ?? "";

export const hasKey = () => key !== "";
export const tryKey = (text) => (key = text.trim());
export const keepKey = () => sessionStorage.setItem(KEY_NAME, key);

async function call(path, body, signal) {
  // A header holds bytes, and the service compares them with its key's UTF-8.
  const headers = { "x-api-key": String.fromCharCode(...new TextEncoder().encode(key)) };
  const request = { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) };
  if (body) {
    headers["content-type"] = "application/json";
    Object.assign(request, { method: "POST", body: JSON.stringify(body) });
  }
  const response = await fetch(path, request).catch(() => {
    throw new Error("The service did not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (answer?.error && answer.detail) throw Object.assign(new Error(answer.detail), { code: answer.error });
  throw new Error(`Something other than the service answered, perhaps a proxy (HTTP ${response.status}).`);
}

// Requests that `signal` cancels. `versions` collects the models that answered them.
export function connect(signal) {
  const versions = new Set();
  const ask = async (path, body) => {
    const answer = await call(path, body, signal);
    if (answer.model ?? answer.version) versions.add(answer.model ?? answer.version);
    return answer;
  };
  const search = (route, q, n) => ask(`${route}?${new URLSearchParams({ q, n })}`);
  const lookUp = (route, id) =>
    ask(`${route}/${encodeURIComponent(id)}`).catch((error) => {
      if (error.code === "unknown_user" || error.code === "unknown_item") return null;
      throw error;
    });
  return { ask, search, lookUp, versions };
}

// Returns a function that loads and shows. Each call cancels the one before, whose answer is dropped.
export function latest(load, show, fail) {
  let running;
  return async () => {
    running?.abort();
    const { signal } = (running = new AbortController());
    try {
      const result = await load(signal);
      if (!signal.aborted) show(result);
    } catch (error) {
      if (!signal.aborted) fail(error);
    }
  };
}
