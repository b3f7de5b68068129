// Text in which each name is a link to its tensor, and each long list can be opened.

import { element, grouped } from "./text.js";

/** The most names that a list shows before it is opened. `tuck explain` prints as many. */
const MAX_NAMED = 6;

/** The items, with a new separator between each two. */
function interleaved(items, separator) {
  return items.flatMap((item, index) => (index === 0 ? [item] : [separator(), item]));
}

/** A button that gives way to the nodes that `open` makes. */
export function opener(label, open) {
  const onclick = () => {
    // The button is about to go, and would take the focus with it.
    button.closest("[tabindex]")?.focus({ preventScroll: true });
    const opened = document.createDocumentFragment();
    for (const node of open()) opened.append(node);
    button.replaceWith(opened);
  };
  const button = element("button", { className: "more", onclick }, [label]);
  return button;
}

/** The first `most` items as `show` makes them, and a button for the rest. */
export function firstFew(items, most, show) {
  const shown = items.slice(0, most).flatMap(show);
  const rest = items.slice(most);
  if (rest.length === 0) return shown;
  return [...shown, opener(`and ${grouped(rest.length)} more`, () => rest.flatMap(show))];
}

export class Sentences {
  /** `follow` is called with the tensor of a link, and `addressOf` gives that link's address. */
  constructor(tensors, follow, addressOf) {
    Object.assign(this, { follow, addressOf });
    this.byName = new Map(tensors.map(({ name }, tensor) => [name, tensor]));
    this.mostBackticks = 0;
    for (const { name } of tensors) {
      this.mostBackticks = Math.max(this.mostBackticks, name.split("`").length - 1);
    }
  }

  /** A paragraph of a text in which names stand in backticks. */
  paragraph(text) {
    const [first, ...parts] = text.split("`");
    const children = [first];
    let list = [];
    let at = 0;
    while (at < parts.length - 1) {
      const length = this.#partsInName(parts, at);
      list.push(parts.slice(at, at + length).join("`"));
      const following = parts[at + length];
      at += length + 1;
      if (following !== ", " || at >= parts.length - 1) {
        children.push(...this.list(list), following);
        list = [];
      }
    }
    const unpaired = parts.slice(at).map((part) => `\`${part}`);
    return element("p", {}, [...children, ...unpaired]);
  }

  /** Names with commas between them. */
  list(names) {
    const links = (some) => some.flatMap((name) => [", ", this.#link(name)]);
    const shown = links(names.slice(0, MAX_NAMED)).slice(1);
    const rest = names.slice(MAX_NAMED);
    if (rest.length === 0) return shown;
    return [...shown, opener(` and ${rest.length} more`, () => links(rest))];
  }

  /** A name may hold backticks too, so the longest run of parts that is a name wins. */
  #partsInName(parts, start) {
    let length = Math.min(this.mostBackticks + 1, parts.length - start - 1);
    while (length > 1 && !this.byName.has(parts.slice(start, start + length).join("`"))) {
      length -= 1;
    }
    return length;
  }

  #link(name) {
    const tensor = this.byName.get(name);
    // In a box of its own, a name that changes the direction of text can't reorder its sentence.
    const className = /\p{Bidi_Control}/u.test(name) ? "name boxed" : "name";
    // A path breaks best after a slash.
    const children = interleaved(name.split(/(?<=.\/)/), () => element("wbr"));
    if (tensor === undefined) return element("code", { className }, children);
    const onclick = (event) => {
      // With a modifier, the browser opens the link elsewhere.
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.follow(tensor);
    };
    return element("a", { className, href: this.addressOf(tensor), onclick }, children);
  }
}
