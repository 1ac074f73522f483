/** Any session's picture with its boxes. A drag moves the chosen target, or starts a new one. */

import { sessionPath, targetPath } from "../protocol/api.js";
import { explain } from "../protocol/errors.js";
import { byId, markPressed, partsOf, percent, setText } from "../view/dom.js";
import { clearNotice, showError } from "../view/notice.js";
import { Stage } from "../view/stage.js";
import { TargetList, freeId, targetIds } from "../view/target_list.js";
import { poll } from "./polling.js";

const PICTURE_PERIOD_MS = 100;
const DETAIL_PERIOD_MS = 1000;
/** Stands for a target that the next drag starts. */
const NEW = Symbol("new target");

export class Monitor {
  session = null;
  #api;
  #stops = [];
  #picture = null;
  #held = false;
  #choice = null;
  #trouble = null;
  #parts = partsOf(byId("monitor"));
  #stage = new Stage({
    tool: () => "box",
    onHold: (held) => (this.#held = held),
    onMark: (mark) => this.#retarget(mark),
  });
  #targets = new TargetList(this.#parts.targets, {
    onCorrect: (id) => this.#choose(id),
    onRemove: (id) => this.#change("DELETE", targetPath(this.session.id, id)),
  });

  constructor(api) {
    this.#api = api;
    this.#parts.stages.append(this.#stage.root);
    this.#parts.add.onclick = () => this.#choose(NEW);
    this.#parts.end.onclick = () => {
      const { id, name } = this.session;
      if (confirm(`End the session “${name ?? id}”? Its camera is cut off.`)) this.#change("DELETE", sessionPath(id));
    };
  }

  /** Watches a session as listed, or none. */
  watch(session) {
    for (const stop of this.#stops.splice(0)) stop();
    this.session = session;
    this.#choice = this.#trouble = null;
    this.#stage.marking.cancel();
    this.#setPicture(null);
    byId("monitor").hidden = !session;
    if (!session) return;
    setText(this.#parts.title, session.name ?? session.id);
    setText(this.#parts.facts, "");
    this.#stops.push(
      this.#follow(PICTURE_PERIOD_MS, `${sessionPath(session.id)}/picture`, (...answer) => this.#receive(...answer)),
      this.#follow(DETAIL_PERIOD_MS, sessionPath(session.id), (detail) => this.#describe(detail)),
    );
  }

  get #lanes() {
    return [{ targets: this.#picture?.result.targets ?? [] }];
  }

  /** What a drag moves: the target that the operator chose, or else the first. */
  get #chosen() {
    const ids = targetIds(this.#lanes);
    return this.#choice === NEW || ids.includes(this.#choice) ? this.#choice : (ids[0] ?? NEW);
  }

  #follow(periodMs, path, use) {
    return poll(periodMs, async (isCurrent) => {
      try {
        const answer = await this.#api.call("GET", path, { quiet: true });
        if (isCurrent()) await use(answer, isCurrent);
      } catch (error) {
        if (!isCurrent()) return;
        this.#trouble = explain(error);
        this.#render();
        await new Promise((resolve) => setTimeout(resolve, DETAIL_PERIOD_MS));
      }
    });
  }

  async #receive({ frame, media_type, data, result }, isCurrent) {
    this.#trouble = null;
    if (this.#held || JSON.stringify(result) === JSON.stringify(this.#picture?.result)) return this.#render();
    const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
    const bitmap = await createImageBitmap(new Blob([bytes], { type: media_type }));
    if (this.#held || !isCurrent()) bitmap.close();
    else this.#setPicture({ frame, bitmap, result });
  }

  #setPicture(picture) {
    const previous = this.#picture;
    this.#picture = picture;
    this.#stage.show(picture?.bitmap ?? null, picture?.result.targets);
    previous?.bitmap.close();
    this.#render();
  }

  #describe({ tracker, streaming, load, counters: { frames, dropped, errors, failovers } }) {
    const state = streaming ? "streaming" : "no stream open";
    const counts = `${frames} frames, ${dropped} dropped, ${errors} errors, ${failovers} failovers`;
    setText(this.#parts.facts, [tracker, state, `${percent(load)} of a core`, counts].join(" · "));
  }

  #choose(choice) {
    this.#choice = choice;
    this.#render();
  }

  #retarget(mark) {
    const id = this.#chosen === NEW ? freeId(targetIds(this.#lanes)) : this.#chosen;
    this.#choice = id;
    this.#change("PUT", targetPath(this.session.id, id), { ...mark, frame: this.#picture.frame });
  }

  #change(method, path, body) {
    clearNotice();
    this.#api.call(method, path, { body }).catch(showError);
  }

  #render() {
    const chosen = this.#chosen;
    const action = chosen === NEW ? "start a target" : `move “${chosen}” there`;
    const trouble = this.#trouble && `${this.#trouble.title}. ${this.#trouble.advice}`;
    this.#targets.show(this.#lanes, chosen);
    markPressed([this.#parts.add], () => chosen === NEW);
    setText(this.#parts.hint, trouble ?? (this.#picture ? `Drag a box to ${action}.` : "Fetching the picture…"));
    setText(this.#stage.caption, this.#picture ? `frame ${this.#picture.frame}` : "");
  }
}
