/** The Operate page: the workers with their load, and the live sessions. */

import { explain } from "../protocol/errors.js";
import { KeyedRows, byId, fromTemplate, markPressed, partsOf, percent, setBar, setText } from "../view/dom.js";
import { Monitor } from "./monitor.js";
import { poll } from "./polling.js";

const PERIOD_MS = 1500;
const BUSY_LOAD = 0.8;
const AGE_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];

function age(sinceUnixS) {
  const seconds = Math.max(1, Date.now() / 1000 - sinceUnixS);
  const [unit, lengthS] = AGE_UNITS.find(([, length]) => seconds >= length);
  return `${Math.floor(seconds / lengthS)} ${unit}`;
}

export class OperatePage {
  #api;
  #monitor;
  #stop = () => {};
  #sessions = [];
  #parts = partsOf(byId("operate"));
  #workerRows = new KeyedRows(this.#parts.workers, () => fromTemplate("worker-template"));
  #sessionRows = new KeyedRows(this.#parts.sessions, (id) => {
    const row = fromTemplate("session-template");
    row.pick.onclick = () => this.#watch(this.#sessions.find((session) => session.id === id));
    return row;
  });

  constructor(api) {
    this.#api = api;
    this.#monitor = new Monitor(api);
    this.#parts.filter.oninput = () => this.#renderSessions();
  }

  /** Nothing is polled while the page is not shown. */
  setShown(shown) {
    this.#stop();
    this.#watch(null);
    if (shown) this.#stop = poll(PERIOD_MS, (isCurrent) => this.#refresh(isCurrent));
  }

  async #refresh(isCurrent) {
    const quiet = { quiet: true };
    const [workers, sessions] = await Promise.allSettled([
      this.#api.call("GET", "/v1/workers", quiet),
      this.#api.allSessions(quiet),
    ]);
    if (!isCurrent()) return;
    setText(this.#parts.workersNote, noteOn(workers, "No worker is running."));
    setText(this.#parts.sessionsNote, noteOn(sessions, "No session is live. Start one under Track, or from a camera."));
    this.#renderWorkers(workers.value ?? []);
    if (sessions.reason?.code === "unreachable") return;
    this.#sessions = sessions.value ?? [];
    if (this.#sessions.some(({ id }) => id === this.#monitor.session?.id)) this.#renderSessions();
    else this.#watch(null);
  }

  #watch(session) {
    this.#monitor.watch(session);
    this.#renderSessions();
    if (session) byId("monitor").scrollIntoView({ block: "nearest" });
  }

  #renderWorkers(workers) {
    this.#workerRows.sync(workers.map(({ id }) => id)).forEach((row, index) => {
      const { id, address, load, sessions, max_sessions, draining, started_at } = workers[index];
      row.root.dataset.status = draining ? "redetected" : load > BUSY_LOAD ? "lost" : "tracking";
      row.root.title = address;
      setText(row.name, id);
      setText(row.load, percent(load));
      setBar(row.bar, load);
      setText(
        row.facts,
        `${sessions} of ${max_sessions} sessions · ${draining ? "draining" : `up ${age(started_at)}`}`,
      );
    });
  }

  #renderSessions() {
    const wanted = this.#parts.filter.value.trim().toLowerCase();
    const matches = ({ id, name, tracker, worker }) =>
      [id, name, tracker, worker].join(" ").toLowerCase().includes(wanted);
    setText(this.#parts.sessionCount, this.#sessions.length);
    this.#sessionRows.sync(this.#sessions.map(({ id }) => id)).forEach((row, index) => {
      const session = this.#sessions[index];
      row.root.hidden = !matches(session);
      markPressed([row.pick], () => session.id === this.#monitor.session?.id);
      setText(row.name, session.name ?? session.id);
      setText(row.age, age(session.created_at));
      setText(row.facts, [session.tracker, session.mode, session.worker].join(" · "));
    });
  }
}

/** What to say in place of a list that is empty or could not be fetched. */
function noteOn({ value, reason }, whenEmpty) {
  if (value) return value.length ? "" : whenEmpty;
  const { title, advice } = explain(reason);
  return `${title}. ${advice}`;
}
