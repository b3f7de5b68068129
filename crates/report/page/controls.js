// Turns the pointer, the wheel, the buttons and the keys into changes of view and of selection.

import { byId } from "./text.js";

const ZOOM = 1.6;
const PAN = 0.15;
/** How far the pointer may slip, in pixels, in what is still a click. */
const SLIP = 4;

/** `page` has `select`, `pick`, `hover`, `advance`, `closeIn` and `showPeak`. */
export function attachControls(chart, page) {
  const onBothAxes = (change) => () => {
    change(chart.x);
    change(chart.y);
  };
  const view = {
    zoomIn() {
      const { x, y } = chart.focus();
      chart.x.zoom(ZOOM, x);
      chart.y.zoom(ZOOM, y);
    },
    zoomOut: onBothAxes((axis) => axis.zoom(1 / ZOOM)),
    fit: onBothAxes((axis) => axis.fit()),
    /** Changes the view. The tooltip goes first, since what it points at is about to move. */
    perform(action) {
      page.hover();
      action();
      chart.redraw();
    },
  };
  attachButtons(chart, page, view);
  attachKeys(chart, page, view);
  attachWheel(chart, view);
  attachPointer(chart, page, view);
}

function attachButtons(chart, page, { zoomIn, zoomOut, fit, perform }) {
  const buttons = { "zoom-in": zoomIn, "zoom-out": zoomOut, fit, "to-peak": page.showPeak };
  for (const [id, action] of Object.entries(buttons)) {
    byId(id).addEventListener("click", (event) => {
      perform(action);
      // After a click with the pointer, Enter belongs to the map and not to this button.
      if (event.detail > 0) chart.canvas.focus({ preventScroll: true });
    });
  }
}

function attachKeys(chart, page, { zoomIn, zoomOut, fit, perform }) {
  const keys = new Map(
    Object.entries({
      ArrowLeft: () => chart.x.pan(-PAN),
      ArrowRight: () => chart.x.pan(PAN),
      ArrowDown: () => chart.y.pan(-PAN),
      ArrowUp: () => chart.y.pan(PAN),
      "Shift+ArrowLeft": () => chart.x.zoom(1 / ZOOM),
      "Shift+ArrowRight": () => chart.x.zoom(ZOOM, chart.focus().x),
      "Shift+ArrowDown": () => chart.y.zoom(1 / ZOOM),
      "Shift+ArrowUp": () => chart.y.zoom(ZOOM, chart.focus().y),
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      0: fit,
      n: () => page.advance(1),
      p: () => page.advance(-1),
      Enter: page.closeIn,
      Escape: () => page.select(),
    }),
  );
  document.addEventListener("keydown", (event) => {
    const key = keyName(event);
    if (!keys.has(key) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (hasOwnUse(event.target, key)) return;
    event.preventDefault();
    perform(keys.get(key));
  });
}

/** Whether the element that has the focus needs a key for itself. */
function hasOwnUse(target, key) {
  if (target.matches("input, select")) return true;
  if (key === "Enter") return target.matches("a, button");
  // Outside the map, the arrows scroll.
  return key.includes("Arrow") && !target.closest("#map");
}

function keyName({ key, shiftKey }) {
  // Which characters need Shift depends on the keyboard, so it counts only with named keys.
  if (key.length === 1) return key.toLowerCase();
  return shiftKey ? `Shift+${key}` : key;
}

function attachWheel(chart, { perform }) {
  const onWheel = (event) => {
    event.preventDefault();
    // With Shift held, browsers report a vertical wheel as a horizontal one.
    const across = event.shiftKey ? 0 : event.deltaX;
    const along = event.shiftKey ? event.deltaY || event.deltaX : event.deltaY;
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const factor = ZOOM ** ((-along * pixels) / 200);
    perform(() => {
      chart.x.pan((across * pixels) / chart.x.pixels);
      if (!event.altKey) chart.x.zoom(factor, chart.x.toUnit(event.offsetX));
      if (!event.shiftKey) chart.y.zoom(factor, chart.y.toUnit(event.offsetY));
    });
  };
  chart.canvas.addEventListener("wheel", onWheel, { passive: false });
}

function attachPointer(chart, page, { perform }) {
  const { canvas } = chart;
  /** While the button is down: where the pointer last was, and whether it has dragged. */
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
