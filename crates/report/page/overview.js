// What never changes: the heading, the headline figures and the table of passes.

import { byId, element, size } from "./text.js";

export function showOverview({ model, pipeline, figures, passes }) {
  const file = model.split(/[/\\]/).at(-1);
  document.title = `${file}: memory map`;
  Object.assign(byId("model"), { textContent: file, title: model });
  byId("pipeline").textContent = pipeline;
  byId("figures").append(...figures.map(headline));

  const highestPeak = Math.max(1, ...passes.map(({ peak }) => peak));
  const rows = passes.map((pass) => passRow(pass, highestPeak));
  byId("passes")
    .querySelector("tbody")
    .append(...rows);
}

function headline({ label, figure, remark }) {
  const term = element("dt", {}, [label]);
  const value = element("dd", {}, [figure, element("small", {}, [remark])]);
  return element("div", {}, [term, value]);
}

function passRow({ name, gives, steps, arithmetic, peak, change, arena }, highestPeak) {
  const cell = (content, className = "") => element("td", { className }, [content]);
  const bar = element("div", { style: `width: ${(100 * peak) / highestPeak}%` });
  return element("tr", {}, [
    element("th", { scope: "row" }, [name]),
    cell(gives),
    cell(steps),
    cell(arithmetic),
    cell(size(peak)),
    cell(bar, "bar"),
    cell(change ?? "", change?.startsWith("-") ? "lower" : "higher"),
    cell(arena === null ? "" : size(arena)),
  ]);
}
