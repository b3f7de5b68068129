// Holds the selection, and joins the parts of the page.

import { Chart } from "./chart.js";
import { attachControls } from "./controls.js";
import { showOverview } from "./overview.js";
import { Reasons } from "./reasons.js";
import { attachSearch } from "./search.js";
import { hull, Timeline, withParts } from "./tensors.js";
import { byId, element, grouped, size } from "./text.js";

const data = JSON.parse(byId("data").textContent);
const timelines = data.memories.map((memory) => new Timeline(memory, data.steps.length));
const chart = new Chart(byId("chart"), data.tensors, describeView);
const reasons = new Reasons(data, reveal);
const chooser = byId("memory");
/** The tensor that is explained, or nothing for the peak. */
let selected;

function describeView() {
  const { x, y, timeline } = chart;
  const steps = [Math.floor(x.start), Math.min(Math.ceil(x.end), x.length) - 1].map((column) => timeline.when(column));
  const bytes = [y.start, Math.min(y.end, timeline.bytes)].map((address) => grouped(Math.round(address)));
  byId("shown").textContent = `From ${steps.join(" to ")}, bytes ${bytes.join(" to ")}`;
}

const rectanglesOf = (tensor, timeline) => (tensor === undefined ? [] : timeline.of(withParts(data.tensors, tensor)));

function showMemory(index) {
  chooser.selectedIndex = index;
  chart.show(timelines[index]);
  chart.marked = rectanglesOf(selected, chart.timeline);
}

function select(tensor) {
  selected = tensor;
  chart.marked = rectanglesOf(tensor, chart.timeline);
  chart.redraw();
  reasons.show(tensor);
}

/** Selects a tensor and brings it into sight, in whichever memory it lies. */
function reveal(tensor) {
  select(tensor);
  if (chart.marked.length === 0) {
    const home = timelines.findIndex((timeline) => rectanglesOf(tensor, timeline).length > 0);
    if (home < 0) return;
    showMemory(home);
  }
  chart.x.reveal(chart.marked[0].columns);
  chart.y.reveal(chart.marked[0].bytes);
}

/** Closes in on the selection. */
function closeIn() {
  if (chart.marked.length === 0) return;
  chart.x.frame(hull(chart.marked.map(({ columns }) => columns)));
  chart.y.frame(hull(chart.marked.map(({ bytes }) => bytes)));
}

function showPeak() {
  const { peakColumn } = chart.timeline;
  select();
  chart.x.frame({ start: peakColumn - 4, end: peakColumn + 5 });
  chart.y.fit();
}

/** Selects the rectangle at a point, or on the curve the result of that step. */
function pick({ x, y }) {
  select(chart.rectangleAt(x, y)?.tensor ?? data.steps[chart.columnAt(x, y) - 1]);
}

/** Says what is at a point, or without one stops saying it. */
function hover(point) {
  const [tooltip, { timeline }] = [byId("tooltip"), chart];
  const [rectangle, column] = point ? [chart.rectangleAt(point.x, point.y), chart.columnAt(point.x, point.y)] : [];
  if (rectangle !== chart.hovered) Object.assign(chart, { hovered: rectangle }).redraw();
  tooltip.hidden = !rectangle && column === undefined;
  if (tooltip.hidden) return;
  const lines = rectangle
    ? [data.tensors[rectangle.tensor].title, `from ${timeline.when(rectangle.columns.start)} to ${timeline.when(rectangle.columns.end - 1)}`]
    : [`${size(timeline.live[column])} alive at ${timeline.when(column)}`, data.tensors[data.steps[column - 1]]?.title ?? ""];
  tooltip.replaceChildren(...lines.map((line) => reasons.sentence(line)));
  const { clientWidth, clientHeight } = chart.canvas;
  const fitsBelow = point.y + 16 + tooltip.offsetHeight < clientHeight;
  tooltip.style.left = `${Math.max(0, Math.min(point.x + 12, clientWidth - tooltip.offsetWidth))}px`;
  tooltip.style.top = `${fitsBelow ? point.y + 16 : point.y - 10 - tooltip.offsetHeight}px`;
}

chooser.append(...data.memories.map(({ name, bytes }) => element("option", {}, [`${name} (${size(bytes)})`])));
chooser.hidden = timelines.length < 2;
chooser.addEventListener("change", () => showMemory(chooser.selectedIndex));
attachControls(chart, {
  select,
  pick,
  hover,
  closeIn,
  showPeak,
  advance: (direction) => reveal(chart.timeline.neighbour(selected, direction)),
});
attachSearch(data.tensors, (tensor) => {
  reveal(tensor);
  closeIn();
});
showOverview(data);
showMemory(0);
select();
