// The panel that shows what `tuck explain` says.

import { firstFew, opener } from "./sentences.js";
import { byId, element } from "./text.js";

/** How many rows, splits and decisions of one kind show before their list is opened. */
const MAX_ROWS = 24;
const MAX_SPLITS = 2;
const MAX_DECISIONS = 12;

export class Reasons {
  constructor({ tensors, decisions }, sentences) {
    Object.assign(this, { tensors, decisions, sentences, panel: byId("reasons") });
  }

  /** Shows an answer, which is a tensor or else the peak of a memory. */
  show(heading, answer) {
    const { title, splits, rows, sections } = answer;
    const row = ([label, ...cells]) => [
      element("dt", {}, [label]),
      element(
        "dd",
        {},
        cells.map((cell) => this.#cell(cell, answer)),
      ),
    ];
    // The link that was followed is about to go, and would take the focus with it.
    if (this.panel.contains(document.activeElement)) this.panel.focus({ preventScroll: true });
    this.panel.replaceChildren(
      element("h2", {}, [heading]),
      Object.assign(this.sentences.paragraph(title), { className: "title" }),
      ...(splits ? this.#section("How it was made to fit:", splits, MAX_SPLITS) : []),
      element("dl", {}, firstFew(rows, MAX_ROWS, row)),
      ...sections.flatMap(({ heading, decisions }) => this.#section(heading, decisions)),
    );
    this.panel.scrollTop = 0;
    byId("announcement").textContent = title;
  }

  /** Scrolls to the panel if it lies under the map, as it does in a narrow window. */
  bringIntoView() {
    const isUnderMap = this.panel.offsetTop > byId("map").offsetTop;
    if (isUnderMap) this.panel.scrollIntoView({ block: "nearest" });
  }

  #section(heading, decisions, most = MAX_DECISIONS) {
    const show = (decision) => this.#decision(this.decisions[decision]);
    return [element("h3", {}, [heading]), ...firstFew(decisions, most, show)];
  }

  /** A line of a tensor's history has two columns, with a run of spaces between them. */
  #cell(text, answer) {
    const [pass] = text.match(/^[^`]*? {2,}/) ?? [""];
    const paragraph = this.sentences.paragraph(text.slice(pass.length));
    if (pass) paragraph.prepend(element("b", {}, [pass]));
    if (answer.place) this.#makeSharersOpen(paragraph, answer);
    return paragraph;
  }

  /**
   * The data has every list whole, except those of the tensors that share bytes, which would grow
   * with the square of the program. Those are worked out here when they are opened.
   */
  #makeSharersOpen(paragraph, tensor) {
    const texts = Array.from(paragraph.childNodes).filter((node) => node instanceof Text);
    for (const text of texts) {
      const [, label, following] = text.data.match(/^( and \d+ more)(, .*)$/) ?? [];
      if (!label) continue;
      const open = () => {
        const links = Array.from(paragraph.querySelectorAll("a"));
        const shown = new Set(links.map((link) => link.textContent));
        const names = this.#sharers(tensor, following.startsWith(", in the same buffer"));
        const rest = names.filter((name) => !shown.has(name));
        return rest.flatMap((name) => [", ", ...this.sentences.list([name])]);
      };
      text.replaceWith(opener(label, open), following);
    }
  }

  /** The names of the others in a tensor's bytes, either in its own buffer or in other ones. */
  #sharers(tensor, isInSameBuffer) {
    const { memory, buffer, bytes } = tensor.place;
    const shares = ({ place }) =>
      place?.memory === memory &&
      (place.buffer === buffer) === isInSameBuffer &&
      Math.max(place.bytes.start, bytes.start) < Math.min(place.bytes.end, bytes.end);
    return this.tensors.filter((other) => other !== tensor && shares(other)).map(({ name }) => name);
  }

  #decision({ message, places, help }) {
    const place = ([text, group]) => {
      const names = this.sentences.list(group.map(({ name }) => name));
      return element("p", {}, [`${text}: `, ...names]);
    };
    return element("div", { className: "decision" }, [
      this.sentences.paragraph(message),
      ...Array.from(
        Map.groupBy(places, ({ text }) => text),
        place,
      ),
      ...(help ? [this.sentences.paragraph(`help: ${help}`)] : []),
    ]);
  }
}
