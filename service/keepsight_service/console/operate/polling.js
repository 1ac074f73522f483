/** Asks again and again, one request at a time, and only while the tab can be seen. */

/** Calls `ask(isCurrent)` every `periodMs`, and returns the function that stops it. `ask` handles its own errors. */
export function poll(periodMs, ask) {
  let current = true;
  (async () => {
    while (current) {
      if (!document.hidden) await ask(() => current);
      await new Promise((resolve) => setTimeout(resolve, periodMs));
    }
  })();
  return () => (current = false);
}
