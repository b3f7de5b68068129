// What follows from the data: where each tensor lies, and how much is alive.

import { grouped } from "./text.js";

/** A tensor, and all those whose bytes are its own. */
export function withParts(tensors, tensor) {
  const found = new Set([tensor]);
  for (const each of found) tensors[each].parts?.forEach((part) => found.add(part));
  return found;
}

/** The range that holds all of these. */
export const hull = (ranges) =>
  ranges.reduce((a, b) => ({ start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) }));

/** One memory over the run. Column 0 is before the run, step n is column n, and the last is after the run. */
export class Timeline {
  constructor({ bytes, rectangles }, steps) {
    Object.assign(this, { bytes, rectangles, columns: steps + 2 });
    const changes = new Array(this.columns + 1).fill(0);
    for (const { columns, bytes } of rectangles) {
      changes[columns.start] += bytes.end - bytes.start;
      changes[columns.end] -= bytes.end - bytes.start;
    }
    let sum = 0;
    this.live = changes.slice(0, -1).map((change) => (sum += change));
    this.peak = this.live.reduce((a, b) => Math.max(a, b));
    const atStep = this.live.slice(1, -1).indexOf(this.peak);
    this.peakColumn = atStep >= 0 ? atStep + 1 : this.live.indexOf(this.peak);
  }

  /** The rectangles of a set of tensors. */
  of(tensors) {
    return this.rectangles.filter(({ tensor }) => tensors.has(tensor));
  }

  /** The first tensor after this one, or with a direction of -1 the last before it. The ends join up. */
  neighbour(tensor, direction) {
    const { rectangles } = this;
    const next = direction > 0
      ? rectangles.find((other) => other.tensor > (tensor ?? -1)) ?? rectangles[0]
      : rectangles.findLast((other) => other.tensor < (tensor ?? 0)) ?? rectangles.at(-1);
    return next?.tensor;
  }

  columnName(column) {
    return column === 0 ? "start" : column === this.columns - 1 ? "end" : grouped(column);
  }

  when(column) {
    return column % (this.columns - 1) === 0 ? `the ${this.columnName(column)}` : `step ${grouped(column)}`;
  }
}
