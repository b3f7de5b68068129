// Runs the grammar through the tokenizer that VS Code uses.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

const read = (path) => readFileSync(new URL(path, import.meta.url));
await oniguruma.loadWASM(read("../node_modules/vscode-oniguruma/release/onig.wasm"));
const grammar = await new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(read("../syntaxes/tuck.tmLanguage.json")),
}).loadGrammar("source.tuck");

const cases = {
  "graph main(x: f32[8, 64], w: weight f16[]) {": {
    graph: "storage.type",
    main: "entity.name.function.graph",
    x: "variable.other",
    f32: "support.type",
    64: "constant.numeric",
    weight: "keyword.other",
  },
  "  top, bottom = split(h, split=[4, 4]) # halves": {
    bottom: "variable.other",
    split: "entity.name.function",
    "# halves": "comment.line.number-sign",
  },
  "  y = pool(h.1, mode='max # not a comment', pad=-inf, scale=1e-3)": {
    "h.1": "variable.other",
    mode: "variable.parameter.attribute",
    "'max # not a comment'": "string.quoted.single",
    inf: "constant.language",
    "1e-3": "constant.numeric",
  },
  "  größe = relu(`/conv/out:0`) over x~2 @ h": {
    größe: "variable.other",
    "`/conv/out:0`": "variable.other.quoted",
    over: "keyword.other",
    "x~2": "variable.other",
  },
  "  view = add(overall, f32x)": { view: "variable.other", overall: "variable.other", f32x: "variable.other" },
  "  x~$(i) = cut(x, axis=0, start=$(i))": { axis: "variable.parameter.attribute", start: "variable.parameter.attribute" },
  "  for i in 0:4 {": { for: "keyword.control", in: "keyword.control" },
  "  return y as result": { return: "keyword.control", as: "keyword.control" },
};

for (const [line, expected] of Object.entries(cases)) {
  test(line.trim(), () => {
    const { tokens } = grammar.tokenizeLine(line, textmate.INITIAL);
    for (const [text, scope] of Object.entries(expected)) {
      const token = tokens.find(({ startIndex, endIndex }) => line.slice(startIndex, endIndex) === text);
      assert.equal(token?.scopes.at(-1), `${scope}.tuck`, text);
    }
  });
}
