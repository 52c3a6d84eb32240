// Requests to the server. Anything but a clear success throws a Failure.

const { url: base, csrf } = document.getElementById("bench").dataset;
const PATIENCE_MS = 35_000;

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** The server read the request and turned it down, so sending it again would not help. */
  get final() {
    return [400, 404, 409].includes(this.status);
  }
}

async function send(path, options) {
  let response, text;
  try {
    response = await fetch(new URL(path, location.origin + base), {
      ...options,
      headers: { "X-CSRFToken": csrf, "X-Requested-With": "XMLHttpRequest" },
      redirect: "error",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    throw new Failure(0, "The server cannot be reached.");
  }
  const body = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : text;
  if (response.ok && (options.method === "GET" || typeof body === "object")) return body;
  const known = {
    403: "Your sign-in or your role has changed. Reload the page.",
    404: "That is no longer there, or you may no longer open it.",
  };
  throw new Failure(response.status, body.detail ?? known[response.status] ?? `The server failed (error ${response.status}).`);
}

export const get = (path, fields) => send(`${path}?${new URLSearchParams(fields)}`, { method: "GET" });
export const post = (path, fields) => send(path, { method: "POST", body: new URLSearchParams(fields) });

/** Lets the server store a request once, however often it is sent. randomUUID would need HTTPS. */
export const requestId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
