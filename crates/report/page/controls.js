// Turns the pointer, the wheel, the buttons and the keys into changes of view and of selection.

import { byId } from "./text.js";

const ZOOM = 1.6;
const PAN = 0.15;
/** How far the pointer may slip, in pixels, in what is still a click. */
const SLIP = 4;

/** `page` has `select`, `pick`, `hover`, `advance`, `closeIn` and `showPeak`. */
export function attachControls(chart, page) {
  const { canvas } = chart;
  const both = (change) => [chart.x, chart.y].forEach(change);
  const zoomIn = () => both((axis) => axis.zoom(ZOOM));
  const zoomOut = () => both((axis) => axis.zoom(1 / ZOOM));
  const fit = () => both((axis) => axis.fit());
  const perform = (action) => {
    page.hover();
    action();
    chart.redraw();
  };

  const buttons = { "zoom-in": zoomIn, "zoom-out": zoomOut, fit, "to-peak": page.showPeak };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", () => perform(action));

  const keys = new Map(Object.entries({
    ArrowLeft: () => chart.x.pan(-PAN),
    ArrowRight: () => chart.x.pan(PAN),
    ArrowDown: () => chart.y.pan(-PAN),
    ArrowUp: () => chart.y.pan(PAN),
    "Shift+ArrowLeft": () => chart.x.zoom(1 / ZOOM),
    "Shift+ArrowRight": () => chart.x.zoom(ZOOM),
    "Shift+ArrowDown": () => chart.y.zoom(1 / ZOOM),
    "Shift+ArrowUp": () => chart.y.zoom(ZOOM),
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: fit,
    n: () => page.advance(1),
    p: () => page.advance(-1),
    Enter: page.closeIn,
    Escape: () => page.select(),
  }));
  canvas.addEventListener("keydown", (event) => {
    // Which characters need Shift depends on the keyboard.
    const key = event.key.length === 1 ? event.key.toLowerCase() : (event.shiftKey ? "Shift+" : "") + event.key;
    if (!keys.has(key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    perform(keys.get(key));
  });

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    // Shift turns a vertical wheel into a horizontal one.
    const [across, along] = event.shiftKey ? [0, event.deltaY || event.deltaX] : [event.deltaX, event.deltaY];
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const factor = ZOOM ** ((-along * pixels) / 200);
    perform(() => {
      chart.x.pan((across * pixels) / chart.x.pixels);
      if (!event.altKey) chart.x.zoom(factor, chart.x.toUnit(event.offsetX));
      if (!event.shiftKey) chart.y.zoom(factor, chart.y.toUnit(event.offsetY));
    });
  }, { passive: false });

  let press;
  canvas.addEventListener("pointerdown", ({ button, pointerId, offsetX: x, offsetY: y }) => {
    if (button !== 0) return;
    canvas.setPointerCapture(pointerId);
    press = { x, y, isDrag: false };
  });
  canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => {
    if (!press) return page.hover({ x, y });
    if (!press.isDrag && Math.hypot(x - press.x, y - press.y) < SLIP) return;
    perform(() => {
      chart.x.pan((press.x - x) / chart.x.pixels);
      chart.y.pan((press.y - y) / chart.y.pixels);
    });
    press = { x, y, isDrag: true };
  });
  canvas.addEventListener("pointerup", () => {
    if (press && !press.isDrag) page.pick(press);
  });
  canvas.addEventListener("lostpointercapture", () => (press = undefined));
  canvas.addEventListener("pointerleave", () => page.hover());
  canvas.addEventListener("dblclick", () => perform(page.closeIn));
}
