// What follows from the data: where each tensor lies, and how much is alive.

import { grouped } from "./text.js";

/** A tensor, and all those whose bytes are its own. */
export function withParts(tensors, tensor) {
  const found = new Set([tensor]);
  // A set's iterator also visits what is added on the way, so this finds the parts of parts.
  for (const each of found) {
    for (const part of tensors[each].parts ?? []) found.add(part);
  }
  return found;
}

/** The range that holds all of these. */
export const hull = (ranges) =>
  ranges.reduce((a, b) => ({ start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) }));

/**
 * One memory over the run. Column 0 is before the run, step n is column n, and the last column is
 * after the run.
 */
export class Timeline {
  constructor({ bytes, rectangles }, steps) {
    Object.assign(this, { bytes, rectangles, columns: steps + 2 });
    const changes = new Array(this.columns + 1).fill(0);
    for (const { columns, bytes } of rectangles) {
      changes[columns.start] += bytes.end - bytes.start;
      changes[columns.end] -= bytes.end - bytes.start;
    }

    /** The bytes that are alive in each column. */
    this.live = [];
    let sum = 0;
    for (const change of changes.slice(0, -1)) {
      sum += change;
      this.live.push(sum);
    }

    this.peak = this.live.reduce((a, b) => Math.max(a, b));
    // Where a step ties with an end of the run, the step is the better place to point at.
    const atStep = this.live.slice(1, -1).indexOf(this.peak);
    this.peakColumn = atStep >= 0 ? atStep + 1 : this.live.indexOf(this.peak);
  }

  /** The rectangles of a set of tensors. */
  of(tensors) {
    return this.rectangles.filter(({ tensor }) => tensors.has(tensor));
  }

  /** The tensors that have bytes in a column, largest first. */
  aliveAt(column) {
    const isAlive = ({ columns }) => columns.start <= column && column < columns.end;
    const byTensor = Map.groupBy(this.rectangles.filter(isAlive), ({ tensor }) => tensor);
    const alive = Array.from(byTensor, ([tensor, rectangles]) => ({
      tensor,
      bytes: rectangles.reduce((sum, { bytes }) => sum + bytes.end - bytes.start, 0),
      lastColumn: hull(rectangles.map(({ columns }) => columns)).end - 1,
    }));
    return alive.sort((a, b) => b.bytes - a.bytes);
  }

  /** The next tensor, or with a direction of -1 the previous one. The ends join up. */
  neighbour(tensor, direction) {
    const { rectangles } = this;
    if (direction > 0) {
      const later = rectangles.find((other) => other.tensor > (tensor ?? -1));
      return (later ?? rectangles[0])?.tensor;
    }
    const earlier = rectangles.findLast((other) => other.tensor < (tensor ?? 0));
    return (earlier ?? rectangles.at(-1))?.tensor;
  }

  /** A column's label on the axis. */
  columnName(column) {
    if (column === 0) return "start";
    if (column === this.columns - 1) return "end";
    return grouped(column);
  }

  /** A column in a sentence: "the start", "step 3" or "the end". */
  when(column) {
    const isStep = column !== 0 && column !== this.columns - 1;
    return `${isStep ? "step" : "the"} ${this.columnName(column)}`;
  }
}
