// The panel that shows what `tuck explain` says, with each name as a link to its tensor.

import { byId, element } from "./text.js";

/** The most names that one of a decision's places lists. */
const MAX_PLACES = 8;

/** The items, with a new separator between each two. */
function interleaved(items, separator) {
  return items.flatMap((item, index) => (index === 0 ? [item] : [separator(), item]));
}

export class Reasons {
  constructor({ tensors, decisions, peak }, select) {
    Object.assign(this, { tensors, decisions, peak, select, panel: byId("reasons") });
    this.byName = new Map(tensors.map(({ name }, tensor) => [name, tensor]));
    this.mostBackticks = 0;
    for (const { name } of tensors) {
      this.mostBackticks = Math.max(this.mostBackticks, name.split("`").length - 1);
    }
  }

  /** Explains a tensor, or without one the peak. */
  show(tensor) {
    const { title, rows, sections } = this.tensors[tensor] ?? this.peak;
    const row = ([label, ...cells]) => [
      element("dt", {}, [label]),
      element(
        "dd",
        {},
        cells.map((cell) => this.#cell(cell)),
      ),
    ];
    const section = ({ heading, decisions }) => [
      element("h3", {}, [heading]),
      ...decisions.map((decision) => this.#decision(this.decisions[decision])),
    ];
    // The link that was followed is about to go, and would take the focus with it.
    if (this.panel.contains(document.activeElement)) this.panel.focus({ preventScroll: true });
    this.panel.replaceChildren(
      element("h2", {}, [tensor === undefined ? "The peak" : "Tensor"]),
      Object.assign(this.sentence(title), { className: "title" }),
      element("dl", {}, rows.flatMap(row)),
      ...sections.flatMap(section),
    );
    this.panel.scrollTop = 0;
    byId("announcement").textContent = title;
  }

  /** A paragraph of a text in which names stand in backticks. */
  sentence(text) {
    const [first, ...rest] = text.split("`");
    const children = [first];
    while (rest.length > 1) {
      // A name may hold backticks too, so the longest run of parts that is a name wins.
      let length = Math.min(this.mostBackticks + 1, rest.length - 1);
      while (length > 1 && !this.byName.has(rest.slice(0, length).join("`"))) length -= 1;
      const name = rest.splice(0, length).join("`");
      const following = rest.shift();
      children.push(this.#name(name), following);
    }
    return element("p", {}, [...children, ...rest.map((unpaired) => `\`${unpaired}`)]);
  }

  /** A line of a tensor's history has two columns, with a run of spaces between them. */
  #cell(text) {
    const [pass] = text.match(/^[^`]*? {2,}/) ?? [""];
    const paragraph = this.sentence(text.slice(pass.length));
    if (pass) paragraph.prepend(element("b", {}, [pass]));
    return paragraph;
  }

  #name(name) {
    const tensor = this.byName.get(name);
    // In a box of its own, a name that changes the direction of text can't reorder its sentence.
    const className = /\p{Bidi_Control}/u.test(name) ? "name boxed" : "name";
    // A path breaks best after a slash.
    const children = interleaved(name.split(/(?<=.\/)/), () => element("wbr"));
    if (tensor === undefined) return element("code", { className }, children);
    const onclick = (event) => {
      event.preventDefault();
      this.select(tensor);
    };
    return element("a", { className, href: "#", onclick }, children);
  }

  #decision({ message, places, help }) {
    const place = ([text, group]) => {
      const links = group.slice(0, MAX_PLACES).map(({ name }) => this.#name(name));
      const names = interleaved(links, () => ", ");
      const more = group.length > MAX_PLACES ? ` and ${group.length - MAX_PLACES} more` : "";
      return element("p", {}, [`${text}: `, ...names, more]);
    };
    return element("div", { className: "decision" }, [
      this.sentence(message),
      ...Array.from(
        Map.groupBy(places, ({ text }) => text),
        place,
      ),
      ...(help ? [this.sentence(`help: ${help}`)] : []),
    ]);
  }
}
