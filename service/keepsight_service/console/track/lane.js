/** One tracker at work on the source: its results so far, and its session while it has one. */

import { KeepsightError } from "../protocol/errors.js";
import { Stream } from "../protocol/stream.js";
import { History } from "./history.js";

/** Longer than a stream tries to reconnect. It matters only when the page dies without deleting its session. */
const TTL_S = 90;

export class Lane {
  history = new History();
  /** The results on the picture that is shown. */
  targets = [];
  trackMs = null;
  stream = null;

  constructor(tracker) {
    this.tracker = tracker;
  }

  /**
   * Moves to a new session of `tracker` and sends it `seeds`, which are `[shot, targets]` with the shown picture last.
   * If that fails, the lane stays as it was.
   */
  async open(api, { tracker, name, seeds, onEnd }) {
    const session = await api.call("POST", "/v1/sessions", { body: { tracker, name, ttl_s: TTL_S } });
    const stream = new Stream(api, session, (error) => stream === this.stream && onEnd(error));
    try {
      let result = null;
      for (const [shot, targets] of seeds) result = resultOf(await send(stream, shot, { targets }));
      if (result) this.keep(seeds.at(-1)[0], result);
    } catch (error) {
      stream.close();
      throw error;
    }
    this.close();
    this.stream = stream;
    this.tracker = session.tracker;
  }

  /** Resolves to the reply. `change` holds the `targets` to mark and the ids to `remove`. */
  send(shot, change = {}) {
    return send(this.stream, shot, change);
  }

  keep(shot, result) {
    this.targets = this.history.put(shot, result.targets);
    this.trackMs = result.timing.track_ms;
  }

  close() {
    this.stream?.close();
    this.stream = null;
  }
}

/** The reply if it is a result; otherwise throws its error. */
export function resultOf(reply) {
  if (reply.type !== "result") throw new KeepsightError(reply.code, reply.message);
  return reply;
}

async function send(stream, shot, change) {
  if (!stream) throw new KeepsightError("closed");
  return stream.send({ timestamp: shot.timestamp, ...change }, await shot.jpeg());
}
