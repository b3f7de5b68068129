// Draws a memory on the canvas: the curve of live bytes above, and steps against addresses below.

import { grouped, size, unitOf, withoutSuffix } from "./text.js";
import { Axis } from "./viewport.js";

const MARGIN = { leastLeft: 66, right: 6, top: 22, between: 26, bottom: 24 };
/** The pixels between the labels of an upright axis and its panel. */
const LABEL_GAP = 7;
const COLOURS = [
  "plot",
  "line",
  "ink",
  "faint",
  "accent",
  "peak",
  "input",
  "fresh",
  "in-place",
  "output",
  "state",
  "weight",
  "on-fill",
];

/** The least of 1, 2, 5, 10, 20, 50 and so on that is no less than `least`. */
const roundDecimal = (least) => {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((digit) => digit * power >= least) * power;
};
const roundBinary = (least) => 2 ** Math.ceil(Math.log2(least));

export class Chart {
  /** The rectangles that are selected. */
  marked = [];
  /** The rectangle under the pointer. */
  hovered;
  #isDue = false;

  /** `onDraw` is called after each frame. */
  constructor(canvas, tensors, onDraw) {
    Object.assign(this, { canvas, tensors, onDraw, pen: canvas.getContext("2d") });
    new ResizeObserver(() => this.#draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  /** Shows all of a timeline. */
  show(timeline) {
    this.timeline = timeline;
    this.x = new Axis(timeline.columns, 4);
    this.y = new Axis(timeline.bytes, 16);
    this.#layOut();
    this.redraw();
  }

  /** Draws at the next frame, once however often it is asked. */
  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => this.#draw());
  }

  /** The column at a point, if the point is on the curve's panel. */
  columnAt(x, y) {
    return contains(this.curve, x, y) ? Math.floor(this.x.toUnit(x)) : undefined;
  }

  /** The rectangle at a point, or else the nearest within 3 pixels, since many are very thin. */
  rectangleAt(x, y) {
    if (!contains(this.plot, x, y)) return undefined;
    let nearest;
    let least = 3;
    for (const rectangle of this.timeline.rectangles) {
      const distance = distanceTo(this.#box(rectangle), x, y);
      if (distance < least) {
        nearest = rectangle;
        least = distance;
      }
    }
    return nearest;
  }

  /** Whether any of a rectangle is in view. */
  shows({ columns, bytes }) {
    return this.x.meets(columns) && this.y.meets(bytes);
  }

  /**
   * The point to zoom in about, in columns and bytes. It is on the selection, or else on whatever
   * is nearest to the middle of the view, since the middle itself is often empty.
   */
  focus() {
    const middle = { x: this.x.middle, y: this.y.middle };
    const isShown = (rectangle) => this.shows(rectangle);
    const selected = this.marked.filter(isShown);
    const candidates = selected.length > 0 ? selected : this.timeline.rectangles.filter(isShown);
    if (candidates.length === 0) return middle;

    const distance = (rectangle) =>
      distanceTo(this.#box(rectangle), this.x.toPixel(middle.x), this.y.toPixel(middle.y));
    const { columns, bytes } = candidates.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    return { x: this.x.focusWithin(columns), y: this.y.focusWithin(bytes) };
  }

  /** Room for the widest label that any view of this timeline can have. */
  #leftMargin() {
    const { pen, timeline } = this;
    pen.font = `11px ${getComputedStyle(this.canvas).fontFamily}`;
    const labels = [grouped(timeline.bytes), size(timeline.peak)];
    const widest = Math.max(...labels.map((label) => pen.measureText(label).width));
    return Math.max(MARGIN.leastLeft, Math.ceil(widest) + LABEL_GAP + 2);
  }

  #layOut() {
    const { clientWidth, clientHeight } = this.canvas;
    const left = this.#leftMargin();
    const across = { x: left, width: Math.max(1, clientWidth - left - MARGIN.right) };
    this.curve = { ...across, y: MARGIN.top, height: Math.round(clientHeight * 0.15) };
    const y = this.curve.y + this.curve.height + MARGIN.between;
    this.plot = { ...across, y, height: Math.max(1, clientHeight - y - MARGIN.bottom) };
    this.x.place(this.plot.x, this.plot.width);
    // Addresses rise up the page, against the direction of pixels.
    this.y.place(this.plot.y + this.plot.height, -this.plot.height);
  }

  #draw() {
    const { canvas, pen } = this;
    this.#isDue = false;
    this.#layOut();

    const width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = Math.round(canvas.clientHeight * devicePixelRatio);
    // Setting a canvas's size reallocates it, even if the size is the same.
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);

    // The style sheet owns the colours, so that they follow the light or dark theme.
    const style = getComputedStyle(canvas);
    this.colours = Object.fromEntries(
      COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]),
    );
    this.fonts = {
      plain: `11px ${style.fontFamily}`,
      mono: `11px ${style.getPropertyValue("--mono")}`,
    };
    Object.assign(pen, { font: this.fonts.plain, textBaseline: "middle" });

    this.#drawAxes();
    this.#within(this.curve, () => this.#drawCurve());
    this.#within(this.plot, () => this.#drawRectangles());
    // The selection goes over the peak's line, which would hide a thin one.
    this.#drawPeak();
    this.#within(this.plot, () => this.#drawRaised());
    this.onDraw();
  }

  #within({ x, y, width, height }, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(x, y, width, height);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  #fill(colour, { x, y, width, height }) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillRect(x, y, width, height);
  }

  #write(colour, textAlign, text, x, y) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.textAlign = textAlign;
    this.pen.fillText(text, x, y);
  }

  /** A rectangle's pixels, cut off just outside the plot. */
  #box({ columns, bytes }) {
    const { plot } = this;
    const x = Math.max(this.x.toPixel(columns.start), plot.x - 12);
    const y = Math.max(this.y.toPixel(bytes.end), plot.y - 4);
    const right = Math.min(this.x.toPixel(columns.end), plot.x + plot.width + 4);
    const bottom = Math.min(this.y.toPixel(bytes.start), plot.y + plot.height + 4);
    return { x, y, width: right - x, height: bottom - y };
  }

  #drawAxes() {
    const { curve, plot, timeline } = this;
    this.#fill("plot", curve);
    this.#fill("plot", plot);
    const addresses = this.y.ticks(44, roundBinary);
    // In a larger unit, the ticks of a close view would all read the same.
    const { unit, scale } = unitOf(Math.min(this.y.end, this.y.span * 4));
    for (const address of addresses.filter((tick) => tick >= this.y.start)) {
      const y = Math.round(this.y.toPixel(address));
      this.#fill("line", { ...plot, y, height: 1 });
      this.#write("faint", "right", grouped(address / scale), plot.x - LABEL_GAP, y);
    }
    for (const column of this.x.ticks(64, roundDecimal)) {
      const x = Math.round(this.x.toPixel(column + 0.5));
      const label = timeline.columnName(column);
      const right = x + this.pen.measureText(label).width / 2;
      if (x < plot.x || x > plot.x + plot.width || right > this.canvas.clientWidth) continue;
      this.#fill("faint", { x, y: plot.y + plot.height, width: 1, height: 4 });
      this.#write("faint", "center", label, x, plot.y + plot.height + 15);
    }
    this.#write("faint", "right", size(timeline.peak), curve.x - LABEL_GAP, curve.y + 4);
    this.#write("faint", "right", "0", curve.x - LABEL_GAP, curve.y + curve.height - 4);
    this.#write("ink", "left", "Alive", 2, curve.y - 12);
    this.#write("ink", "left", `Address, ${unit}`, 2, plot.y - 12);
    this.#write("ink", "left", "Step", 2, plot.y + plot.height + 15);
  }

  /** Where several steps share a pixel, it shows the highest. */
  #drawCurve() {
    const { pen, curve } = this;
    const { live, peak } = this.timeline;
    const floor = curve.y + curve.height;
    const stride = Math.max(1, Math.floor(this.x.span / curve.width));
    pen.beginPath();
    pen.moveTo(curve.x - 2, floor + 2);
    const first = Math.floor(this.x.start / stride) * stride;
    for (let column = first; column < this.x.end; column += stride) {
      const highest = Math.max(...live.slice(column, column + stride));
      const y = floor - (highest / (peak || 1)) * (curve.height - 4);
      pen.lineTo(this.x.toPixel(column), y);
      pen.lineTo(this.x.toPixel(column + stride), y);
    }
    pen.lineTo(curve.x + curve.width + 2, floor + 2);
    Object.assign(pen, { fillStyle: this.colours.fresh, globalAlpha: 0.3 }).fill();
    Object.assign(pen, { strokeStyle: this.colours.accent, globalAlpha: 1 }).stroke();
  }

  #drawRectangles() {
    const { pen, marked } = this;
    pen.font = this.fonts.mono;
    this.letterWidth = pen.measureText("m").width;
    const isDimmed = marked.length > 0;
    for (const rectangle of this.timeline.rectangles) {
      if (this.shows(rectangle)) this.#drawRectangle(rectangle, isDimmed);
    }
  }

  /** Draws the selection, and what is under the pointer, again with a rim. */
  #drawRaised() {
    const { pen, marked, hovered } = this;
    pen.font = this.fonts.mono;
    // Rims go under all the fills, so that a run of thin pieces has one outline and keeps its
    // colour.
    const raised = [...marked, ...(hovered ? [hovered] : [])].filter((it) => this.shows(it));
    for (const { x, y, width, height } of raised.map((rectangle) => this.#box(rectangle))) {
      this.#fill("ink", { x: x - 1.5, y: y - 1.5, width: width + 3, height: height + 3 });
    }
    for (const rectangle of raised) this.#drawRectangle(rectangle);
  }

  #drawRectangle(rectangle, isDimmed = false) {
    const { pen } = this;
    // A dimmed rectangle is nearly the background, so its label needs the colour of plain text.
    const ink = this.colours[isDimmed ? "ink" : "on-fill"];
    const { role, inPlace, tensor } = rectangle;
    const box = this.#box(rectangle);
    const least = role === "output" ? 3 : 0.75;
    const { start: x, length: width } = spaced(box.x, box.width, least);
    const { start: y, length: height } = spaced(box.y, box.height, least);
    pen.globalAlpha = isDimmed ? 0.45 : 1;
    this.#fill(colourOf(rectangle), { x, y, width, height });
    Object.assign(pen, { globalAlpha: 1, fillStyle: ink });
    const middle = y + height / 2;
    // A wedge leads from the operand that was written over, so that colour is not the only sign.
    if (inPlace && width >= 9 && height >= 12) {
      pen.beginPath();
      pen.lineTo(x, middle - 5);
      pen.lineTo(x + 5, middle);
      pen.lineTo(x, middle + 5);
      pen.fill();
    }
    if (width >= 14 && height >= 13) {
      this.#drawLabel(this.tensors[tensor].name, { x, y, width, height }, inPlace ? 8 : 5);
    }
  }

  /** Writes a name across a box, or up it if more of the name fits that way. */
  #drawLabel(name, { x, y, width, height }, indent) {
    const { pen } = this;
    const left = Math.max(x, this.plot.x) + indent;
    const across = x + width - left - 3;
    const up = height - 10;
    const isUpright = across < name.length * this.letterWidth && up > across && across >= 9;
    const room = isUpright ? up : across;
    const label = shortened(name, Math.floor(room / this.letterWidth));
    if (label === "") return;
    pen.save();
    pen.translate(isUpright ? left + across / 2 : left, y + height / 2);
    if (isUpright) pen.rotate(-Math.PI / 2);
    pen.textAlign = isUpright ? "center" : "left";
    pen.fillText(label, 0, 0.5, room);
    pen.restore();
  }

  #drawPeak() {
    const { pen, curve, plot, timeline } = this;
    const x = this.x.toPixel(timeline.peakColumn + 0.5);
    if (timeline.peak === 0 || x < plot.x || x > plot.x + plot.width) return;
    pen.beginPath();
    for (const panel of [curve, plot]) {
      pen.moveTo(x, panel.y);
      pen.lineTo(x, panel.y + panel.height);
    }
    // The dashes lie on a strip of the background, so that they show over any fill.
    Object.assign(pen, { strokeStyle: this.colours.plot, lineWidth: 3.25 }).stroke();
    pen.setLineDash([4, 3]);
    Object.assign(pen, { strokeStyle: this.colours.peak, lineWidth: 1.5 }).stroke();
    pen.fillStyle = this.colours.peak;
    pen.beginPath();
    pen.arc(x, curve.y + 4, 3.5, 0, 2 * Math.PI);
    pen.fill();
    pen.font = `600 ${this.fonts.plain}`;
    const label = `peak ${size(timeline.peak)} at ${timeline.when(timeline.peakColumn)}`;
    const half = pen.measureText(label).width / 2;
    const centre = Math.min(Math.max(x, plot.x + half), this.canvas.clientWidth - half);
    this.#write("peak", "center", label, centre, curve.y - 12);
  }
}

const contains = (box, x, y) =>
  x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height;

/** How far a point lies outside a box, along the axis where that is further. */
function distanceTo(box, x, y) {
  return Math.max(box.x - x, x - box.x - box.width, box.y - y, y - box.y - box.height, 0);
}

function colourOf({ role, inPlace }) {
  if (role !== "intermediate") return role;
  return inPlace ? "in-place" : "fresh";
}

/**
 * One side of a rectangle, as it is drawn. A long side leaves a pixel's gap before its neighbour,
 * and a short one grows to `least` pixels so that it can be seen.
 */
function spaced(start, length, least) {
  if (length >= 4) {
    const rounded = Math.round(start);
    return { start: rounded, length: Math.round(start + length) - rounded - 1 };
  }
  if (length < least) return { start: start + (length - least) / 2, length: least };
  return { start, length };
}

/** A name in at most `room` letters, or nothing if too little of it would be left. */
function shortened(name, room) {
  if (name.length <= room) return name;
  const letters = Array.from(withoutSuffix(name));
  if (letters.length <= room) return letters.join("");
  return room < 9 ? "" : `…${letters.slice(1 - room).join("")}`;
}
