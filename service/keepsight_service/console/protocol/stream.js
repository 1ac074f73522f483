/** The writer's side of one session: numbers frames, keeps to the credit window, and resumes a broken socket. */

import { sessionPath } from "./api.js";
import { pack } from "./envelope.js";
import { KeepsightError } from "./errors.js";

const FIRST_FINAL_CLOSE_CODE = 4000;
const GONE_STATUSES = [401, 404];
const PATIENCE_MS = 60_000;
const backOffMs = (attempt) => (attempt ? Math.min(200 * 2 ** attempt, 4000) * (0.5 + Math.random() / 2) : 0);

export class Stream {
  /** When the socket broke, or null while it is sound. */
  brokenAtMs = null;
  #api;
  #session;
  #onEnd;
  #socket;
  #ready = null;
  #ending = null;
  #attempts = 0;
  #nextFrame = 0;
  #unanswered = new Map();

  /** `onEnd(error)` hears of an end that `close` did not ask for. */
  constructor(api, session, onEnd) {
    this.#api = api;
    this.#session = session;
    this.#onEnd = onEnd;
    this.#connect("");
  }

  /** Resolves to the frame's reply, of any type. Rejects only when the stream has ended. */
  send(header, picture) {
    if (this.#ending) return Promise.reject(this.#ending);
    const frame = this.#nextFrame++;
    return new Promise((resolve, reject) => {
      this.#unanswered.set(frame, { message: pack({ ...header, frame }, picture), sent: false, resolve, reject });
      this.#flush();
    });
  }

  /** Ends the stream and deletes its session. */
  close(error = new KeepsightError("closed")) {
    if (this.#ending) return;
    this.#ending = error;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    for (const entry of this.#unanswered.values()) entry.reject(error);
    this.#unanswered.clear();
    // A session that cannot be deleted now expires by itself. One that was taken over is no longer ours.
    if (error.code !== "replaced") this.#call("DELETE").catch(() => {});
  }

  #call(method) {
    return this.#api.call(method, sessionPath(this.#session.id), { token: this.#session.token });
  }

  #connect(query) {
    const url = location.origin.replace(/^http/, "ws") + this.#session.stream_url + query;
    this.#socket = new WebSocket(url, ["keepsight.v1", `bearer.${this.#session.token}`]);
    this.#socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    this.#socket.onclose = (event) => this.#recover(event);
  }

  #receive(message) {
    if (message.type === "ready") {
      this.#ready = message;
      this.#attempts = 0;
      this.brokenAtMs = null;
      for (const [frame, entry] of this.#unanswered) entry.sent = message.owed.includes(frame);
    } else {
      this.#answer(message);
    }
    this.#flush();
  }

  #answer(reply) {
    this.#unanswered.get(reply.frame)?.resolve(reply);
    this.#unanswered.delete(reply.frame);
  }

  #flush() {
    if (!this.#ready || this.#socket.readyState !== WebSocket.OPEN) return;
    const { credits, limits } = this.#ready;
    for (const [frame, entry] of [...this.#unanswered].slice(0, credits)) {
      if (entry.sent) continue;
      if (entry.message.length > limits.max_message_bytes) {
        const message = `It has ${entry.message.length}, and the limit is ${limits.max_message_bytes}.`;
        this.#answer({ type: "error", frame, code: "message_too_large", message });
        return this.#flush();
      }
      entry.sent = true;
      this.#socket.send(entry.message);
    }
  }

  async #recover({ code, reason }) {
    this.#ready = null;
    this.brokenAtMs ??= performance.now();
    const ending = code >= FIRST_FINAL_CLOSE_CODE ? reason : await this.#reasonToGiveUp();
    if (!ending) await new Promise((resolve) => setTimeout(resolve, backOffMs(this.#attempts++)));
    if (this.#ending) return;
    if (ending) {
      this.close(new KeepsightError(ending));
      this.#onEnd(this.#ending);
    } else {
      const [lowest = this.#nextFrame] = this.#unanswered.keys();
      this.#connect(`?resume_from=${lowest}`);
    }
  }

  /** A browser hides why a handshake failed, so ask over HTTP. */
  async #reasonToGiveUp() {
    if (performance.now() - this.brokenAtMs > PATIENCE_MS) return "unreachable";
    if (!this.#attempts) return null;
    return this.#call("GET").then(
      () => null,
      (error) => (GONE_STATUSES.includes(error.status) ? "unknown_session" : null),
    );
  }
}
