// The page uses only the public HTTP API.

export class ApiError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export function rememberKey(key) {
  sessionStorage.setItem("dualvae-key", key);
}

export async function call(path, body) {
  const headers = { "x-api-key": sessionStorage.getItem("dualvae-key") ?? "" };
  const request = body && { method: "POST", body: JSON.stringify(body) };
  if (body) headers["content-type"] = "application/json";
  const response = await fetch(path, { headers, ...request });
  const answer = await response.json();
  if (!response.ok) throw new ApiError(response.status, answer.detail);
  return answer;
}

export const search = (route, q, n) => call(`${route}?${new URLSearchParams({ q, n })}`);
export const lookUp = (route, id) => call(`${route}/${encodeURIComponent(id)}`);
