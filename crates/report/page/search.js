// The search box, which finds a tensor by any part of any name that it has had.

import { opener } from "./sentences.js";
import { byId, element, grouped, withoutSuffix } from "./text.js";

const MAX_MATCHES = 50;

/** Calls `choose` with the tensor that the user picks. */
export function attachSearch(tensors, choose) {
  const box = byId("search");
  const results = byId("results");
  const list = byId("matches");
  const tally = byId("tally");
  const names = tensors.map(({ name }) => name.toLowerCase());
  const drawnNames = names.map(withoutSuffix);
  /** How many matches may be listed. */
  let most = MAX_MATCHES;
  /** The tensors that are listed. */
  let matches = [];
  /** The position among them of the one that Enter would pick. */
  let active = 0;

  function setOpen(isOpen) {
    results.hidden = !isOpen;
    box.ariaExpanded = isOpen;
    box.removeAttribute("aria-activedescendant");
  }

  function activate(index) {
    active = (index + matches.length) % matches.length;
    for (const [at, option] of Array.from(list.children).entries()) {
      option.ariaSelected = at === active;
    }
    box.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function pick(tensor) {
    choose(tensor);
    byId("chart").focus({ preventScroll: true });
  }

  function listItem(tensor, at) {
    const properties = { id: `match-${at}`, role: "option", onclick: () => pick(tensor) };
    return element("li", properties, [tensors[tensor].name]);
  }

  function update() {
    // The chart starts a name that it has cut short with an ellipsis.
    const query = box.value.trim().replace(/^(…|\.\.\.)/, "");
    const lower = query.toLowerCase();
    // The shortest names come first, which puts a whole before its pieces.
    const rank = (tensor) => (tensors[tensor].name === query ? 0 : drawnNames[tensor].length);
    const isMatch = (tensor) => names[tensor].includes(lower) || drawnNames[tensor].includes(lower);
    const all = Array.from(names.keys()).filter(isMatch);
    matches = all.sort((a, b) => rank(a) - rank(b)).slice(0, most);

    list.replaceChildren(...matches.map(listItem));
    const shown = all.length > matches.length ? `The first ${matches.length} of ` : "";
    tally.textContent = `${shown}${grouped(all.length)} ${all.length === 1 ? "match" : "matches"}`;
    if (all.length > matches.length) tally.append(opener(" Show all", showAll));
    setOpen(query !== "");
    if (query !== "" && matches.length > 0) activate(0);
  }

  function showAll() {
    most = Infinity;
    update();
    return [];
  }

  function updateFirstFew() {
    most = MAX_MATCHES;
    update();
  }

  const keys = new Map(
    Object.entries({
      ArrowDown: () => activate(active + 1),
      ArrowUp: () => activate(active - 1),
      Enter: () => pick(matches[active]),
    }),
  );
  box.addEventListener("keydown", (event) => {
    if (!keys.has(event.key) || event.isComposing || results.hidden || matches.length === 0) return;
    event.preventDefault();
    keys.get(event.key)();
  });
  box.addEventListener("input", updateFirstFew);
  box.addEventListener("focus", updateFirstFew);
  box.addEventListener("blur", () => setOpen(false));
  // A press on the list must leave the focus in the box, or the list would close before the click.
  results.addEventListener("mousedown", (event) => event.preventDefault());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === box || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    box.focus();
    box.select();
  });
}
