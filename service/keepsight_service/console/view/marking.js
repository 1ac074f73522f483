/** Turns a mouse, a finger or the keyboard on a picture into a box or a polygon, in the picture's own pixels. */

const LEAST_DRAG_PX = 6;
const CLOSING_REACH_PX = 12;
const KEY_STEPS_ACROSS = 80;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export class Marking {
  /** `{ box }` or `{ polygon, cursor }` while the user draws, else null. */
  draft = null;
  #anchor = null;
  #canvas;
  #picture;
  #repaint;
  #handlers;

  /**
   * `handlers.tool()` is "box" or "polygon". `onHold(held)` asks that the picture stand still while the user draws, and
   * `onMark({ box } | { polygon })` comes before it is let go.
   */
  constructor(canvas, picture, repaint, handlers) {
    this.#canvas = canvas;
    this.#picture = picture;
    this.#repaint = repaint;
    this.#handlers = handlers;
    const listen = (type, listener) => canvas.addEventListener(type, (event) => picture() && listener(event));
    listen("pointerdown", (event) => event.isPrimary && event.button === 0 && this.#press(event));
    listen("pointermove", (event) => event.isPrimary && this.#move(event));
    listen("pointerup", (event) => event.isPrimary && this.#anchor && this.#finish());
    listen("keydown", (event) => this.#key(event) && event.preventDefault());
    for (const type of ["pointercancel", "blur"]) listen(type, () => this.cancel());
  }

  cancel() {
    this.#anchor = null;
    this.#setDraft(null);
  }

  get #scale() {
    return this.#canvas.clientWidth / this.#picture().width;
  }

  #setDraft(draft) {
    const wasHeld = Boolean(this.draft);
    this.draft = draft;
    if (wasHeld !== Boolean(draft)) this.#handlers.onHold(!wasHeld);
    this.#repaint();
  }

  #pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    const picture = this.#picture();
    return [
      clamp((clientX - left) / width, 0, 1) * picture.width,
      clamp((clientY - top) / height, 0, 1) * picture.height,
    ];
  }

  #press(event) {
    this.#canvas.focus({ preventScroll: true });
    const point = this.#pointOf(event);
    if (this.#handlers.tool() === "polygon") return this.#addCorner(point);
    this.#canvas.setPointerCapture(event.pointerId);
    this.#anchor = point;
    this.#move(event);
  }

  #move(event) {
    const [x, y] = this.#pointOf(event);
    if (this.#anchor) {
      const [fromX, fromY] = this.#anchor;
      const [width, height] = [Math.abs(x - fromX), Math.abs(y - fromY)];
      this.#setDraft({ box: { x: Math.min(x, fromX), y: Math.min(y, fromY), width, height } });
    } else if (this.draft?.polygon) {
      this.#setDraft({ ...this.draft, cursor: [x, y] });
    }
  }

  /** A press on the first corner closes the polygon, and so does a second press on the last. */
  #addCorner(point) {
    const polygon = this.draft?.polygon ?? [];
    const isAt = (corner, reachPx) =>
      corner && Math.hypot(corner[0] - point[0], corner[1] - point[1]) * this.#scale < reachPx;
    if (polygon.length >= 3 && (isAt(polygon[0], CLOSING_REACH_PX) || isAt(polygon.at(-1), LEAST_DRAG_PX)))
      this.#finish();
    else this.#setDraft({ polygon: [...polygon, point], cursor: point });
  }

  #finish() {
    const { box, polygon } = this.draft;
    // Anything smaller is a click or a tap, which marks nothing.
    if (box && Math.max(box.width, box.height) * this.#scale >= LEAST_DRAG_PX) this.#handlers.onMark({ box });
    if (polygon?.length >= 3) this.#handlers.onMark({ polygon });
    this.cancel();
  }

  /** Returns whether the key was used. */
  #key({ key, shiftKey, altKey, ctrlKey, metaKey }) {
    if (altKey || ctrlKey || metaKey) return false;
    const arrow = ARROWS[key];
    if (!this.draft && (arrow || key === "Enter")) this.#setDraft({ box: this.#centralBox() });
    else if (!this.draft) return false;
    else if (key === "Enter") this.#finish();
    else if (key === "Escape") this.cancel();
    else if (arrow && this.draft.box) this.#setDraft({ box: this.#nudged(arrow, shiftKey) });
    else return false;
    return true;
  }

  #centralBox() {
    const { width, height } = this.#picture();
    const side = Math.min(width, height) / 6;
    return { x: (width - side) / 2, y: (height - side) / 2, width: side, height: side };
  }

  #nudged(arrow, resizes) {
    const picture = this.#picture();
    const step = picture.width / KEY_STEPS_ACROSS;
    const [across, down] = arrow.map((sign) => sign * step);
    const { x, y, width, height } = this.draft.box;
    return resizes
      ? {
          x,
          y,
          width: clamp(width + across, step, picture.width - x),
          height: clamp(height + down, step, picture.height - y),
        }
      : {
          x: clamp(x + across, 0, picture.width - width),
          y: clamp(y + down, 0, picture.height - height),
          width,
          height,
        };
  }
}
