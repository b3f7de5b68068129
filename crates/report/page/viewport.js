// The part of one axis that is shown, and where on the canvas.

export class Axis {
  /** It runs from 0 to `length`, and shows no fewer than `least` units. */
  constructor(length, least) {
    this.length = Math.max(length, 1);
    this.least = Math.min(least, this.length);
    this.fit();
  }

  get end() {
    return this.start + this.span;
  }

  get middle() {
    return this.start + this.span / 2;
  }

  /** The middle of the view if a range holds it, or else the middle of the range's shown part. */
  focusWithin({ start, end }) {
    if (start <= this.middle && this.middle < end) return this.middle;
    return (Math.max(start, this.start) + Math.min(end, this.end)) / 2;
  }

  /** Puts `start` at the pixel `origin`, and `end` this many pixels further on. */
  place(origin, pixels) {
    Object.assign(this, { origin, pixels });
  }

  toPixel(unit) {
    return this.origin + ((unit - this.start) / this.span) * this.pixels;
  }

  toUnit(pixel) {
    return this.start + ((pixel - this.origin) / this.pixels) * this.span;
  }

  fit() {
    this.#show(0, this.length, 0);
  }

  /** Moves by a share of what is shown. */
  pan(share) {
    this.#show(this.start + share * this.span, this.span, 0);
  }

  /** Magnifies about a unit, which stays where it is. */
  zoom(factor, about = this.middle) {
    this.#show(about, this.span / factor, (about - this.start) / this.span);
  }

  /** Closes in on a range, with some room around it. */
  frame({ start, end }) {
    this.#show((start + end) / 2, Math.max((end - start) * 3, this.least * 4), 0.5);
  }

  /** Brings a range into sight, unless some of it already is. */
  reveal(range) {
    if (!this.meets(range)) this.#show((range.start + range.end) / 2, this.span, 0.5);
  }

  meets({ start, end }) {
    return start < this.end && this.start < end;
  }

  /**
   * The multiples of a round interval that are shown, some `spacing` pixels apart. `round` rounds
   * an interval up.
   */
  ticks(spacing, round) {
    const interval = round(Math.max(1, (this.span * spacing) / Math.abs(this.pixels)));
    const ticks = [];
    const first = Math.floor(this.start / interval) * interval;
    for (let tick = first; tick <= this.end; tick += interval) ticks.push(tick);
    return ticks;
  }

  /** Shows `span` units, with `anchor` at this share of the way along, if the ends allow. */
  #show(anchor, span, share) {
    this.span = Math.min(Math.max(span, this.least), this.length);
    this.start = Math.min(Math.max(anchor - share * this.span, 0), this.length - this.span);
  }
}
