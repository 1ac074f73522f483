/** The frame rate and the latency over the latest frames shown. */

const SAMPLES = 30;

export class Meters {
  #samples = [];

  /** `latencyMs` runs from taking a picture to showing it with its results; it is null when nothing is tracked. */
  add(latencyMs) {
    this.#samples = [...this.#samples.slice(1 - SAMPLES), { atMs: performance.now(), latencyMs }];
  }

  /** Called when frames flow again, so that a pause does not count as slowness. */
  reset() {
    this.#samples = [];
  }

  get fps() {
    const samples = this.#samples;
    return samples.length < 3 ? null : (1000 * (samples.length - 1)) / (samples.at(-1).atMs - samples[0].atMs);
  }

  /** The median. */
  get latencyMs() {
    const latencies = this.#samples.map(({ latencyMs }) => latencyMs).filter((value) => value !== null);
    return latencies.sort((a, b) => a - b)[latencies.length >> 1] ?? null;
  }
}
