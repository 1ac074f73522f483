/** The Track page: joins a Run to the controls, the pictures and the timeline. */

import { KeyedRows, byId, fromTemplate, markPressed, partsOf, setText } from "../view/dom.js";
import { clearNotice, showError } from "../view/notice.js";
import { Stage } from "../view/stage.js";
import { TargetList, freeId, targetIds } from "../view/target_list.js";
import { download, toCsv } from "./csv.js";
import { hintFor } from "./hints.js";
import { Run } from "./run.js";
import { SourcePicker, openDemo } from "./source_picker.js";
import { Timeline, clock } from "./timeline.js";
import { TrackerPicker } from "./tracker_picker.js";

const figure = (value, digits) => value?.toFixed(digits) ?? "–";

export class TrackPage {
  #api;
  #run = null;
  #reopen = null;
  #picks = 0;
  #tool = "box";
  /** The target that the next mark corrects. */
  #chosen = null;
  /** Every id given so far, even those that the server has yet to confirm. */
  #given = [];
  #parts = partsOf(byId("track"));
  #sources = new SourcePicker((open) => this.#start(open));
  #trackers = new TrackerPicker((lane, name) => this.#act((run) => run.setTracker(lane, name)));
  #timeline = new Timeline(this.#parts.timeline);
  #stages = new KeyedRows(this.#parts.stages, () => this.#newStage());
  #downloads = new KeyedRows(this.#parts.downloads, (lane) => this.#newDownload(lane));
  #targets = new TargetList(this.#parts.targets, {
    onCorrect: (id) => this.#choose(id === this.#chosen ? null : id),
    onRemove: (id) => this.#act((run) => run.remove(id)),
  });

  constructor(api) {
    this.#api = api;
    const { play, step, restart, suggest, box, polygon } = this.#parts;
    play.onclick = () => this.#toggle();
    step.onclick = () => this.#act((run) => run.step());
    restart.onclick = () => this.#start(this.#reopen);
    suggest.onclick = () => this.#mark({ box: this.#run.source.suggestion.box }, this.#run.source.suggestion.id);
    for (const button of [box, polygon]) button.onclick = () => this.#setTool(button.dataset.part);
    addEventListener("keydown", (event) => this.#shortcut(event));
    addEventListener("pagehide", () => this.#run?.disconnect());
    // A broken connection brings no frames, and so nothing else that would show it.
    setInterval(() => this.#run && this.#renderControls(this.#run), 500);
  }

  async open() {
    await this.#start(openDemo);
    const name = this.#trackers.offer(await this.#api.call("GET", "/v1/trackers"));
    await this.#run.setTracker(0, name);
  }

  /** The old source and its results stay until the new one has given a picture. */
  async #start(open) {
    const pick = ++this.#picks;
    let source = null;
    clearNotice();
    try {
      source = await open();
      const shot = await source.next();
      if (pick !== this.#picks) return source.close();
      this.#run?.close();
      const listener = { onChange: () => this.#render(), onError: showError };
      this.#run = new Run(this.#api, source, shot, this.#trackers.chosen, listener);
    } catch (error) {
      source?.close();
      return showError(error);
    }
    this.#reopen = open;
    this.#given = [];
    this.#stages.sync([]);
    this.#choose(null);
    if (source.kind === "camera") this.#run.play();
    await this.#sources.show(source);
  }

  #act(action) {
    clearNotice();
    return this.#run && action(this.#run);
  }

  #toggle() {
    this.#act((run) => (run.playing ? run.pause() : run.play()));
  }

  #shortcut(event) {
    if (byId("track").hidden || event.target.closest("button, a, input, select, dialog")) return;
    if (event.key === " ") this.#toggle();
    else if (event.key === ".") this.#parts.step.click();
    else return;
    event.preventDefault();
  }

  #setTool(tool) {
    this.#tool = tool;
    markPressed([this.#parts.box, this.#parts.polygon], (button) => button.dataset.part === tool);
    this.#render();
  }

  #choose(id) {
    this.#chosen = id;
    this.#render();
  }

  async #mark(mark, suggestedId) {
    const run = this.#run;
    const { name } = this.#parts;
    const id = this.#chosen ?? suggestedId ?? (name.value.trim() || freeId([...this.#given, ...targetIds(run.lanes)]));
    const isFirstOfDemo = run.source.kind === "demo" && !run.marks.size;
    if (this.#chosen === null) name.value = "";
    this.#given.push(id);
    this.#chosen = null;
    if ((await this.#act(() => run.mark(id, mark))) && isFirstOfDemo) run.play();
  }

  #newStage() {
    return new Stage({
      tool: () => this.#tool,
      onHold: (held) => this.#run.hold(held),
      onMark: (mark) => this.#mark(mark),
    });
  }

  #newDownload(index) {
    const row = fromTemplate("download-template");
    row.root.onclick = () => {
      const { source, lanes } = this.#run;
      const { history, tracker } = lanes[index];
      download(toCsv(history.records), `${source.name.replace(/\.[^.]*$/, "")}-${tracker}.csv`);
    };
    return row;
  }

  #render() {
    const run = this.#run;
    if (!run) return;
    if (!targetIds(run.lanes).includes(this.#chosen)) this.#chosen = null;
    this.#renderLanes(run);
    this.#renderControls(run);
    this.#targets.show(run.lanes, this.#chosen);
    this.#timeline.show(run);
    if (!run.busy) this.#trackers.show(run.lanes.map((lane) => lane.tracker));
  }

  #renderLanes({ lanes, shown }) {
    const comparing = lanes.length > 1;
    this.#stages.sync([...lanes.keys()]).forEach((stage, index) => {
      stage.show(shown.bitmap, lanes[index].targets);
      setText(stage.caption, comparing ? (lanes[index].tracker ?? "") : "");
    });
    this.#downloads.sync([...lanes.keys()]).forEach(({ root, label }, index) => {
      root.disabled = !lanes[index].history.records.length;
      setText(label, comparing ? `Download CSV of ${lanes[index].tracker}` : "Download CSV");
    });
  }

  #renderControls(run) {
    const hasTargets = targetIds(run.lanes).length > 0;
    const { play, step, suggest, hint, time, frame, fps, latency, cost } = this.#parts;
    play.setAttribute("aria-label", run.playing ? "Pause" : "Play");
    play.disabled = step.disabled = run.ended;
    suggest.hidden = !run.source.suggestion || run.shown.index > 0 || hasTargets || run.busy;
    setText(hint, hintFor(run, { tool: this.#tool, chosen: this.#chosen, hasTargets }));
    setText(time, clock(run.shown.timestamp));
    setText(frame, run.shown.index);
    setText(fps, figure(run.meters.fps, 0));
    setText(latency, figure(run.meters.latencyMs, 0));
    setText(cost, run.lanes.map((lane) => figure(lane.trackMs, 1)).join(" / "));
  }
}
