// What is said of one memory: its use against its capacity, and its own peak.

import { byId, element, size } from "./text.js";

const usedBytes = ({ contents }) => contents.reduce((sum, { bytes }) => sum + bytes, 0);

/** As in "795.00 KiB of 16.00 MiB", or just the first if the memory has no set size. */
export function useOf(memory) {
  const used = size(usedBytes(memory));
  return memory.capacity === null ? used : `${used} of ${size(memory.capacity)}`;
}

/** As in "tile 0 holds 795.00 KiB of 16.00 MiB: 61.00 KiB of arena, 734.00 KiB of weights". */
function describeUse(memory) {
  const { name, contents, capacity } = memory;
  const share = capacity ? ` (${((100 * usedBytes(memory)) / capacity).toFixed(1)}%)` : "";
  const parts = contents.map(({ what, bytes }) => `${size(bytes)} of ${what}`);
  const detail = parts.length > 1 ? `: ${parts.join(", ")}` : "";
  return `${name} holds ${useOf(memory)}${share}${detail}`;
}

/** Fills in the bar above the chart. A memory with no set size and one kind of content has none. */
export function showGauge(memory) {
  const { contents, capacity } = memory;
  const whole = Math.max(capacity ?? 0, usedBytes(memory), 1);
  const part = ({ bytes, colour }) =>
    element("div", { style: `width: ${(100 * bytes) / whole}%; background: var(--${colour})` });
  byId("gauge").hidden = capacity === null && contents.length < 2;
  byId("gauge-bar").replaceChildren(...contents.map(part));
  byId("gauge-text").textContent = describeUse(memory);
}

/**
 * The panel's answer for a memory's peak. It comes from the rectangles that are drawn, so the
 * panel and the chart can't disagree.
 */
export function explainPeak(memory, timeline, { tensors, steps, peak }) {
  const { peakColumn } = timeline;
  const result = tensors[steps[peakColumn - 1]];
  const when = timeline.when(peakColumn) + (result ? `, \`${result.name}\`` : "");
  const title = `${describeUse(memory)}.\nIts peak is ${size(timeline.peak)}, at ${when}.`;

  const row = ({ tensor, bytes, lastColumn }) => {
    const lastsThroughout = lastColumn === timeline.columns - 1;
    const until = lastsThroughout ? "kept to the end" : `needed until ${timeline.when(lastColumn)}`;
    return [size(bytes), `\`${tensors[tensor].name}\``, until];
  };
  return { title, splits: peak.splits, rows: timeline.aliveAt(peakColumn).map(row), sections: [] };
}
