// Holds the selection, and joins the parts of the page.

import { Address } from "./address.js";
import { Chart } from "./chart.js";
import { attachControls } from "./controls.js";
import { explainPeak, showGauge, useOf } from "./memory.js";
import { showOverview } from "./overview.js";
import { Reasons } from "./reasons.js";
import { attachSearch } from "./search.js";
import { Sentences } from "./sentences.js";
import { hull, Timeline, withParts } from "./tensors.js";
import { byId, element, grouped, size } from "./text.js";

const data = JSON.parse(byId("data").textContent);
const timelines = data.memories.map((memory) => new Timeline(memory, data.steps.length));
const chart = new Chart(byId("chart"), data.tensors, describeView);
const chooser = byId("memory");
const address = new Address(data, restore);
const sentences = new Sentences(data.tensors, follow, (it) => address.of(chooser.selectedIndex, it));
const reasons = new Reasons(data, sentences);
/** The tensor that is explained, or nothing for the peak. */
let selected;

/** Says in words which steps and bytes are in view. */
function describeView() {
  const { x, y, timeline } = chart;
  const firstStep = timeline.when(Math.floor(x.start));
  const lastStep = timeline.when(Math.min(Math.ceil(x.end), x.length) - 1);
  const low = grouped(Math.round(y.start));
  const high = grouped(Math.round(Math.min(y.end, timeline.bytes)));
  byId("shown").textContent = `From ${firstStep} to ${lastStep}, bytes ${low} to ${high}`;
}

function rectanglesOf(tensor, timeline) {
  return tensor === undefined ? [] : timeline.of(withParts(data.tensors, tensor));
}

/** Shows a memory, and keeps the view if it is shown already. */
function showMemory(index) {
  chooser.selectedIndex = index;
  if (chart.timeline === timelines[index]) return;
  chart.show(timelines[index]);
  showGauge(data.memories[index]);
  for (const rare of ["weight", "state"]) {
    byId(`${rare}-key`).hidden = !chart.timeline.rectangles.some(({ role }) => role === rare);
  }
}

/** Marks and explains a tensor, or without one the peak of the memory that is shown. */
function showSelection(tensor) {
  selected = tensor;
  chart.marked = rectanglesOf(tensor, chart.timeline);
  chart.redraw();
  const memory = data.memories[chooser.selectedIndex];
  if (tensor !== undefined) reasons.show("Tensor", data.tensors[tensor]);
  else if (memory.isSoleArena) reasons.show("The peak", data.peak);
  else reasons.show(`The peak of ${memory.name}`, explainPeak(memory, chart.timeline, data));
}

/** Brings the selection into sight, unless some of it already is. */
function revealSelection() {
  if (chart.marked.length === 0 || chart.marked.some((it) => chart.shows(it))) return;
  chart.x.reveal(chart.marked[0].columns);
  chart.y.reveal(chart.marked[0].bytes);
}

/** Goes to what the page's address names. */
function restore(memory, tensor) {
  showMemory(memory);
  showSelection(tensor);
  revealSelection();
}

/** A choice of the user's, which Back undoes. */
function select(tensor) {
  showSelection(tensor);
  address.visit(chooser.selectedIndex, tensor);
  if (tensor !== undefined) reasons.bringIntoView();
}

/** Selects a tensor and brings it into sight, in whichever memory it lies. */
function follow(tensor) {
  const holdsIt = (timeline) => rectanglesOf(tensor, timeline).length > 0;
  const home = holdsIt(chart.timeline) ? chooser.selectedIndex : timelines.findIndex(holdsIt);
  if (home >= 0) showMemory(home);
  select(tensor);
  revealSelection();
}

/** Shows another memory. The selection stays only if some of it lies there. */
function chooseMemory() {
  showMemory(chooser.selectedIndex);
  select(rectanglesOf(selected, chart.timeline).length > 0 ? selected : undefined);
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
  const rectangle = point && chart.rectangleAt(point.x, point.y);
  const column = point && chart.columnAt(point.x, point.y);
  if (rectangle !== chart.hovered) {
    chart.hovered = rectangle;
    chart.redraw();
  }

  const tooltip = byId("tooltip");
  tooltip.hidden = !rectangle && column === undefined;
  if (tooltip.hidden) return;
  const lines = rectangle ? describeRectangle(rectangle) : describeColumn(column);
  tooltip.replaceChildren(...lines.map((line) => sentences.paragraph(line)));
  placeTooltip(tooltip, point);
}

function describeRectangle({ tensor, columns }) {
  const from = chart.timeline.when(columns.start);
  const to = chart.timeline.when(columns.end - 1);
  return [data.tensors[tensor].title, `from ${from} to ${to}`];
}

function describeColumn(column) {
  const { timeline } = chart;
  // The first and last columns are no steps, and so have no result.
  const result = data.tensors[data.steps[column - 1]];
  return [`${size(timeline.live[column])} alive at ${timeline.when(column)}`, result?.title ?? ""];
}

/** Puts the tooltip beside the pointer, and within the canvas. */
function placeTooltip(tooltip, point) {
  const { clientWidth, clientHeight } = chart.canvas;
  const fitsBelow = point.y + 16 + tooltip.offsetHeight < clientHeight;
  const left = Math.max(0, Math.min(point.x + 12, clientWidth - tooltip.offsetWidth));
  const top = fitsBelow ? point.y + 16 : point.y - 10 - tooltip.offsetHeight;
  tooltip.style.left = `${left}px`;
  tooltip.style.top = `${top}px`;
}

for (const memory of data.memories) {
  chooser.append(element("option", {}, [`${memory.name} (${useOf(memory)})`]));
}
chooser.hidden = timelines.length < 2;
chooser.addEventListener("change", chooseMemory);
attachControls(chart, {
  select,
  pick,
  hover,
  closeIn,
  showPeak,
  advance: (direction) => follow(chart.timeline.neighbour(selected, direction)),
});
attachSearch(data.tensors, (tensor) => {
  follow(tensor);
  closeIn();
});
showOverview(data);
address.restore();
