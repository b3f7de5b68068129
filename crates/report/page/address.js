// Keeps the selection in the page's address, so that Back, reload and a copied link restore it.

export class Address {
  /** `restore` is called with a memory and a tensor whenever the browser changes the address. */
  constructor({ memories, tensors }, restore) {
    Object.assign(this, { memories, tensors });
    this.restore = () => {
      const fields = new URLSearchParams(location.hash.slice(1));
      const memory = memories.findIndex(({ name }) => name === fields.get("memory"));
      const tensor = tensors.findIndex(({ name }) => name === fields.get("tensor"));
      restore(Math.max(memory, 0), tensor < 0 ? undefined : tensor);
    };
    addEventListener("hashchange", this.restore);
  }

  /** The address of a selection. The first memory and the peak are left out, being the default. */
  of(memory, tensor) {
    const fields = new URLSearchParams();
    if (memory > 0) fields.set("memory", this.memories[memory].name);
    if (tensor !== undefined) fields.set("tensor", this.tensors[tensor].name);
    const url = new URL(location.href);
    url.hash = fields.toString();
    return url.href;
  }

  /** Makes a selection the newest entry of the browser's history, unless it is already. */
  visit(memory, tensor) {
    const url = this.of(memory, tensor);
    if (url !== location.href) history.pushState(null, "", url);
  }
}
