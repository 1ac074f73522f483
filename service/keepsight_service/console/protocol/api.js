/** The HTTP API. The key lives in this tab's session storage and travels only in a header. */

import { KeepsightError } from "./errors.js";

const KEY_ITEM = "keepsight.key";

export const sessionPath = (id) => `/v1/sessions/${encodeURIComponent(id)}`;
export const targetPath = (session, id) => `${sessionPath(session)}/targets/${encodeURIComponent(id)}`;

export class Api {
  #askForKey;

  /** `askForKey(refused)` resolves to the key typed, or to null if the user declines. */
  constructor(askForKey) {
    this.#askForKey = askForKey;
  }

  get key() {
    return sessionStorage.getItem(KEY_ITEM) ?? "";
  }

  /** Resolves to whether the user gave a key. An empty one forgets the key. */
  async changeKey(refused = false) {
    const key = await this.#askForKey(refused);
    if (key !== null) sessionStorage.setItem(KEY_ITEM, key);
    return Boolean(key);
  }

  /** Asks for a key until the server takes one, unless the call is `quiet` or has a session's `token`. */
  async call(method, path, { body, token, quiet = false } = {}) {
    for (;;) {
      try {
        return await request(method, path, token ?? this.key, body);
      } catch (error) {
        if (error.status !== 401 || quiet || token || !(await this.changeKey(Boolean(this.key)))) throw error;
      }
    }
  }

  async allSessions(options) {
    const sessions = [];
    let cursor = "";
    do {
      const page = await this.call("GET", `/v1/sessions${cursor && `?cursor=${encodeURIComponent(cursor)}`}`, options);
      sessions.push(...page.sessions);
      cursor = page.next_cursor;
    } while (cursor);
    return sessions;
  }
}

async function request(method, path, secret, body) {
  const headers = { Accept: "application/json" };
  if (secret) headers.Authorization = `Bearer ${secret}`;
  if (body) headers["Content-Type"] = "application/json";
  // keepalive lets the deletion of a session outlive the page.
  const init = { method, headers, body: JSON.stringify(body), cache: "no-store", keepalive: method === "DELETE" };
  const response = await fetch(path, init).catch(() => {
    throw new KeepsightError("unreachable");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  // A proxy in front of a stopped server answers with a page, not a problem document.
  const problem = await response.json().catch(() => ({}));
  throw new KeepsightError(
    problem.code ?? "unreachable",
    problem.detail ?? `HTTP ${response.status}.`,
    response.status,
  );
}
