/** How targets carry over into a new session, after a change of tracker or the end of the old session. */

const LEAST_SIDE_PX = 4;

/**
 * The pictures to send, as `[shot, targets]` in order, ending with the `shown` one. A target in view starts from its
 * box there. A lost one starts on the picture where the user marked it, so that the new tracker can search for it.
 * `marks` holds `{ shot, mark }` by id.
 */
export function seedsFor(targets, shown, marks) {
  if (!targets.length) return [];
  const byShot = new Map([[shown, []]]);
  for (const { id, box } of targets) {
    const marked = marks.get(id);
    const inView = box && Math.min(box.width, box.height) >= LEAST_SIDE_PX;
    const start = inView && marked?.shot !== shown ? { shot: shown, mark: { box } } : marked;
    if (start) byShot.set(start.shot, [...(byShot.get(start.shot) ?? []), { id, ...start.mark }]);
  }
  return [...byShot].sort(([first], [second]) => first.index - second.index);
}
