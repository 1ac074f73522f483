/**
 * One source played through one or two trackers. It knows nothing of the page.
 *
 * A picture is shown only once every tracker has answered for it. A change (a mark, a removal, another tracker) waits
 * for the frames in flight and is then sent with the picture that the user saw.
 */

import { KeepsightError } from "../protocol/errors.js";
import { Lane, resultOf } from "./lane.js";
import { Meters } from "./meters.js";
import { seedsFor } from "./seeds.js";

/** Enough for 30 frames a second over a 100 ms link, and few enough that a pause takes hold at once. */
const MOST_IN_FLIGHT = 4;
const MOST_NAME_LENGTH = 128;

export class Run {
  playing = false;
  ended = false;
  meters = new Meters();
  /** The last mark that the user made for each id, as `{ shot, mark }`. */
  marks = new Map();
  #api;
  #listener;
  #held = false;
  #closed = false;
  #pumping = false;
  #exhausted = false;
  #fetching = null;
  /** Shots taken from the source that have still to be tracked. */
  #backlog = [];
  #inFlight = [];
  #edits = [];

  /** `listener` has `onChange()` and `onError(error)`. */
  constructor(api, source, firstShot, trackers, listener) {
    this.#api = api;
    this.#listener = listener;
    this.source = source;
    this.shown = firstShot;
    this.lanes = trackers.map((tracker) => new Lane(tracker));
  }

  get busy() {
    return this.#edits.length > 0;
  }

  play() {
    this.playing = !this.ended;
    return this.#edit(() => this.#connect(this.#hasTargets));
  }

  pause() {
    this.playing = false;
    this.#listener.onChange();
  }

  /** Keeps the picture still while the user draws on it. */
  hold(held) {
    this.#held = held;
    this.#pump();
  }

  step() {
    this.playing = false;
    return this.#edit(async () => {
      await this.#connect(this.#hasTargets);
      await this.#fetch();
      if (this.#backlog.length) await this.#submit(this.#backlog.shift());
      else this.#finish();
    });
  }

  /** Starts or corrects a target on the shown picture. Resolves to whether that worked. */
  mark(id, mark) {
    const shot = this.shown;
    shot.jpeg();
    return this.#edit(async () => {
      await this.#connect(true);
      await this.#resend(this.lanes, shot, { targets: [{ id, ...mark }] });
      this.marks.set(id, { shot, mark });
      if (shot !== this.shown) await this.#resend(this.lanes, this.shown, {});
    });
  }

  remove(id) {
    return this.#edit(async () => {
      const holders = this.lanes.filter((lane) => lane.targets.some((target) => target.id === id));
      await this.#resend(
        holders.filter((lane) => lane.stream),
        this.shown,
        { remove: [id] },
      );
      for (const lane of holders) lane.targets = lane.targets.filter((target) => target.id !== id);
    });
  }

  /** Gives lane 0 or 1 another tracker, which takes over the targets. With no tracker, lane 1 goes. */
  setTracker(index, tracker) {
    return this.#edit(async () => {
      if (!tracker) return this.lanes.splice(index).forEach((lane) => lane.close());
      const lane = this.lanes[index] ?? new Lane(tracker);
      if (this.lanes[0].stream) await this.#open(lane, tracker, this.lanes[index] ?? this.lanes[0]);
      else Object.assign(lane, { tracker, targets: (this.lanes[index] ?? this.lanes[0]).targets });
      this.lanes[index] = lane;
    });
  }

  /** Pauses and deletes the sessions. The results stay, and Play makes new sessions. */
  disconnect() {
    for (const lane of this.lanes) lane.close();
    this.pause();
  }

  close() {
    this.#closed = true;
    this.#listener = { onChange() {}, onError() {} };
    this.disconnect();
    this.source.close();
  }

  get #hasTargets() {
    return !this.ended && this.lanes.some((lane) => lane.targets.length);
  }

  get #flowing() {
    return this.playing && !this.#held && !this.busy;
  }

  /** Runs `action` alone, with no frame in flight. Resolves to whether it succeeded. */
  #edit(action) {
    const edit = Promise.all([...this.#edits, ...this.#inFlight])
      .then(action)
      .then(
        () => true,
        (error) => this.#halt(error),
      )
      .finally(() => {
        this.#edits.shift();
        if (this.#closed || this.ended) this.disconnect();
        this.#listener.onChange();
        this.#pump();
      });
    this.#edits.push(edit);
    this.#listener.onChange();
    return edit;
  }

  #halt(error) {
    this.pause();
    this.#listener.onError(error);
    return false;
  }

  #finish() {
    this.ended = true;
  }

  async #connect(needed) {
    for (const lane of this.lanes) if (needed && !lane.stream) await this.#open(lane, lane.tracker, lane);
  }

  #open(lane, tracker, { targets }) {
    return lane.open(this.#api, {
      tracker,
      name: [...`Console: ${this.source.name}`].slice(0, MOST_NAME_LENGTH).join(""),
      seeds: seedsFor(targets, this.shown, this.marks),
      onEnd: (error) => {
        this.disconnect();
        this.#listener.onError(error);
      },
    });
  }

  async #resend(lanes, shot, change) {
    this.#keep(lanes, shot, await Promise.all(lanes.map((lane) => lane.send(shot, change))));
  }

  #keep(lanes, shot, replies) {
    replies.map(resultOf).forEach((result, index) => {
      if (result.resumed) this.#listener.onError(new KeepsightError("resumed"));
      // The shown picture never stands with another's results, not even for a moment.
      if (shot.index >= this.shown.index) lanes[index].keep(shot, result);
      else lanes[index].history.put(shot, result.targets);
    });
  }

  async #pump() {
    if (this.#pumping || !this.#flowing) return;
    this.#pumping = true;
    this.meters.reset();
    while (this.#flowing) {
      if (this.#inFlight.length >= MOST_IN_FLIGHT) await this.#inFlight[0];
      else if (this.#backlog.length) await this.#launch(this.#backlog.shift());
      else if (this.#exhausted) this.#edit(() => this.#backlog.length || this.#finish());
      else await this.#fetch().catch((error) => this.#halt(error));
    }
    this.#pumping = false;
  }

  async #fetch() {
    if (this.#backlog.length || this.#exhausted) return;
    this.#fetching ??= this.source
      .next()
      .then((shot) => (shot ? this.#backlog.push(shot) : (this.#exhausted = true)))
      .finally(() => (this.#fetching = null));
    await this.#fetching;
  }

  /** Frames may wait for the network, which hides its delay. Waiting for the encoder would only add lag. */
  async #launch(shot) {
    this.#submit(shot);
    if (this.lanes[0].stream) await Promise.allSettled([shot.jpeg()]);
  }

  #submit(shot) {
    const startMs = performance.now();
    const lanes = this.lanes.filter((lane) => lane.stream);
    const replies = Promise.all(lanes.map((lane) => lane.send(shot)));
    const flight = Promise.allSettled([replies, this.#inFlight.at(-1)])
      .then(([{ value, reason }]) => (value ? this.#show(lanes, shot, value, startMs) : this.#putBack(shot, reason)))
      .catch((error) => this.#halt(error))
      .finally(() => void this.#inFlight.shift());
    this.#inFlight.push(flight);
    return flight;
  }

  #show(lanes, shot, replies, startMs) {
    this.#keep(lanes, shot, replies);
    const previous = this.shown;
    this.shown = shot;
    this.meters.add(lanes.length ? performance.now() - startMs : null);
    this.#listener.onChange();
    previous.bitmap.close();
  }

  /** A frame whose session ended under it is tracked by the next one. */
  #putBack(shot, error) {
    this.#backlog = [...this.#backlog, shot].sort((first, second) => first.index - second.index);
    throw error;
  }
}
