// What never changes: the heading, the headline figures and the table of passes.

import { byId, element, size } from "./text.js";

export function showOverview({ model, pipeline, figures, passes }) {
  const file = model.split(/[/\\]/).at(-1);
  document.title = `${file}: memory map`;
  Object.assign(byId("model"), { textContent: file, title: model });
  byId("pipeline").textContent = pipeline;
  byId("figures").append(...figures.map(({ label, figure, remark }) =>
    element("div", {}, [element("dt", {}, [label]), element("dd", {}, [figure, element("small", {}, [remark])])])));

  const highest = Math.max(1, ...passes.map(({ peak }) => peak));
  const cell = (content, className = "") => element("td", { className }, [content]);
  byId("passes").querySelector("tbody").append(...passes.map(({ name, gives, steps, arithmetic, peak, change, arena }) =>
    element("tr", {}, [
      element("th", { scope: "row" }, [name]),
      cell(gives),
      cell(steps),
      cell(arithmetic),
      cell(size(peak)),
      cell(element("div", { style: `width: ${(100 * peak) / highest}%` }), "bar"),
      cell(change ?? "", change?.startsWith("-") ? "lower" : "higher"),
      cell(arena === null ? "" : size(arena)),
    ])));
}
