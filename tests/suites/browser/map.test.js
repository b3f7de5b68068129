// The memory map, as a user meets it in a browser.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { drawn, edited, launch, mapOf, open, save, tuck } from "./harness.js";

const browser = await launch();
after(() => browser.close());

// `hidden` is fused into `a`, `t` is a view, and `s` can't go over `a`, since `p` reads `a` later.
const model = save("m.tuck", `graph main(x: f32[8, 64], w: weight f32[64, 64]) {
  hidden = matmul(x, w)
  a = relu(hidden)
  t = transpose(a, perm=[1, 0])
  s = sigmoid(a)
  p = matmul(s, t)
  q = softmax(p, axis=1)
  y = matmul(q, x)
  return y
}`);
const map = mapOf(model);
const plan = JSON.parse(tuck("compile", model, "--emit", "json"));

/** A test on a page of its own, which must raise no error and make no request. */
function onPage(name, path, run, options) {
  test(name, async () => {
    const { page, faults } = await open(browser, path, options);
    await run(page);
    assert.deepEqual(faults, []);
    await page.close();
  });
}

const title = (page) => page.textContent("#reasons .title");
const focused = (page) => page.evaluate(() => document.activeElement.id);
const words = (text) => text.replaceAll("`", "").split(/\s+/).filter(Boolean).join(" ");

/** The range of addresses that is shown, and the words for the steps. */
async function view(page) {
  await drawn(page);
  const [, steps, ...bytes] = (await page.textContent("#shown")).match(/From (.*), bytes (.*) to (.*)/);
  const [low, high] = bytes.map((number) => Number(number.replaceAll(",", "")));
  return { steps, low, high };
}

/** Where on the page the canvas has the legend's colour for a kind of tensor, if anywhere. */
const pointOf = (page, kind) => page.evaluate((kind) => {
  const colour = getComputedStyle(document.body).getPropertyValue(`--${kind}`);
  const wanted = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const canvas = document.getElementById("chart");
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data, width } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const { left, top } = canvas.getBoundingClientRect();
  for (let at = 0; at < data.length / 4; at++) {
    if (wanted.every((level, channel) => data[4 * at + channel] === level)) {
      return [left + (at % width) + 2, top + Math.floor(at / width) + 2];
    }
  }
}, kind);

async function find(page, text) {
  await page.keyboard.press("/");
  await page.keyboard.insertText(text);
  await page.keyboard.press("Enter");
}

onPage("it opens on the peak, with every pass listed", map, async (page) => {
  assert.ok(words(tuck("explain", model)).startsWith(words(await title(page))));
  const listed = tuck("compile", model, "--emit", "passes").trim().split("\n").slice(2);
  const rows = (await page.locator("#passes tbody tr").allInnerTexts()).slice(1);
  assert.deepEqual(rows.map(words), listed.map((row) => words(row.replace(/^ *\d+|[\d.]+ ms/g, ""))));
  assert.ok(await pointOf(page, "peak"));
  assert.ok(await page.isHidden("#memory"));
});

onPage("a click on a buffer shows what explain says", map, async (page) => {
  for (const [kind, name] of [["input", "x"], ["output", "y"], ["in-place", "q"]]) {
    await page.mouse.click(...(await pointOf(page, kind)));
    const facts = await page.locator("#reasons :is(.title, dt, dd)").allTextContents();
    assert.equal(words(facts.join(" ")), words(tuck("explain", model, name).split("\nDecisions")[0]));
    await page.keyboard.press("Escape");
    await drawn(page);
  }
});

onPage("a refusal gives its reason, and its names are links", map, async (page) => {
  await find(page, "s");
  const decision = page.locator(".decision").first();
  assert.match(await decision.textContent(), /^s is not written over a: .*the read that forbids it: p$/);
  await decision.getByRole("link", { name: "p", exact: true }).first().press("Enter");
  assert.match(await title(page), /^p: f32\[8, 8\]/);
  assert.equal(await focused(page), "reasons");
});

onPage("the pointer names what it is over", map, async (page) => {
  await page.mouse.move(...(await pointOf(page, "input")));
  assert.match(await page.textContent("#tooltip"), /^x: f32\[8, 64\], 2.00 KiB/);
  await page.mouse.move(0, 0);
  assert.ok(await page.isHidden("#tooltip"));
});

onPage("search finds a tensor by part of a source name", map, async (page) => {
  await page.fill("#search", "HIDD");
  await page.getByRole("option", { name: "hidden" }).click();
  assert.match(await title(page), /^hidden is now part of a:/);
  await find(page, "no such name");
  assert.equal(await page.textContent("#tally"), "0 matches");
  assert.match(await title(page), /^hidden/);
});

onPage("the wheel zooms, a drag pans, and the buttons do as they say", map, async (page) => {
  const whole = await view(page);
  assert.deepEqual(whole, { steps: "the start to the end", low: 0, high: plan.arena_bytes });
  await page.mouse.move(500, 450);
  await page.mouse.wheel(0, -400);
  await page.waitForFunction(() => !document.getElementById("shown").textContent.includes("bytes 0 "));
  const zoomed = await view(page);
  assert.ok(zoomed.high < whole.high && zoomed.steps !== whole.steps);

  await page.mouse.down();
  await page.mouse.move(500, 500, { steps: 3 });
  await page.mouse.up();
  const dragged = await view(page);
  assert.ok(dragged.low > zoomed.low && dragged.high > zoomed.high);
  assert.match(await title(page), /^The arena/, "a drag selects nothing");

  await page.getByRole("button", { name: "Fit" }).click();
  assert.deepEqual(await view(page), whole);
  await page.getByRole("button", { name: "Zoom in" }).click();
  assert.ok((await view(page)).low > 0);
  await page.getByRole("button", { name: "Zoom out" }).click();
  assert.deepEqual(await view(page), whole);
});

onPage("the keyboard alone reaches everything, and the focus shows", map, async (page) => {
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    return view(page);
  };
  for (const id of ["search", "zoom-out", "zoom-in", "fit", "to-peak", "chart"]) {
    await press("Tab");
    assert.equal(await focused(page), id);
    assert.equal(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), "solid");
  }
  const [whole, zoomed] = [await press(), await press("+", "+")];
  assert.ok(zoomed.low > 0);
  assert.ok((await press("ArrowUp")).low > zoomed.low);
  assert.match((await press("ArrowLeft", "ArrowLeft", "ArrowLeft")).steps, /^the start/);
  assert.deepEqual(await press("0"), whole);

  for (const name of ["x", ...plan.steps.map((step) => step.name), "x"]) {
    await press("n");
    assert.ok((await page.textContent("#announcement")).startsWith(`\`${name}\`:`), name);
  }
  const closed = await press("p", "p", "Enter");
  assert.match(await title(page), /^q:/);
  assert.ok(closed.high - closed.low < whole.high / 2);
});

const HOSTILE = [
  "</script><script>document.title='run'</script>",
  "<!--<script>",
  `"><img src=x onerror='document.title="run"'>&amp;`,
  "line\u2028separator",
  "right\u202eto\u200fleft\u2069",
  "back`tick\\",
  "{script}$&",
  "__proto__",
];
const written = HOSTILE.map((name) => `\`${name.replace(/[`\\]/g, "\\$&")}\``);
const chain = written.map((name, at) => `${name} = matmul(${written[at - 1] ?? "x"}, x)`).join("\n");
const hostile = save("<b>&amp;.tuck", `graph main(x: f32[8, 8]) {\n${chain}\nreturn ${written.at(-1)}\n}`);

onPage("names stay text", mapOf(hostile), async (page) => {
  for (const name of HOSTILE) {
    await find(page, name);
    assert.equal(await page.textContent("#reasons .title a"), name);
    assert.equal(await title(page), `${name}: f32[8, 8], 256 B`);
  }
  assert.equal(await page.title(), "<b>&amp;.tuck: memory map");
  assert.equal(await page.locator("script, img").count(), 2);
});

test("its policy refuses even an image that needs no network", async () => {
  const { page } = await open(browser, map);
  const refused = await page.evaluate(() => new Promise((done) => {
    document.addEventListener("securitypolicyviolation", (event) => done(event.originalPolicy));
    const src = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>";
    Object.assign(new Image(), { src, onload: () => done("loaded") });
  }));
  assert.match(refused, /^default-src 'none'/);
  await page.close();
});

onPage("it follows the colour scheme, with text that stands out in both", map, async (page) => {
  const cards = [];
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await drawn(page);
    for (const kind of ["input", "fresh", "in-place", "output"]) assert.ok(await pointOf(page, kind), kind);
    const luminance = async (name) => {
      const hex = await page.evaluate((name) => getComputedStyle(document.body).getPropertyValue(`--${name}`), name);
      const [r, g, b] = hex.match(/\w\w/g).map((level) => ((parseInt(level, 16) / 255 + 0.055) / 1.055) ** 2.4);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const onCard = ["ink", "faint", "accent", "peak", "gain"].map((text) => [text, "card"]);
    const onFills = ["input", "fresh", "in-place", "output", "weight"].map((fill) => ["on-fill", fill]);
    for (const pair of [...onCard, ...onFills]) {
      const [a, b] = await Promise.all(pair.map(luminance));
      assert.ok(Math.max(a / b, b / a) >= 4.5, `${pair} in ${colorScheme}`);
    }
    cards.push(await luminance("card"));
  }
  assert.ok(cards[0] < 0.1 && cards[1] > 0.9);
});

onPage("a narrow window needs no sideways scrolling", mapOf("tests/models/resnet18.onnx"), async (page) => {
  await page.fill("#search", "layer");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
}, { viewport: { width: 360, height: 700 } });

const twoMemories = edited(map, (data) => {
  const [arena] = data.memories;
  const half = (isOutput) => arena.rectangles.filter(({ role }) => (role === "output") === isOutput);
  const memories = [
    { ...arena, name: "near", rectangles: half(false) },
    { ...arena, name: "far", bytes: 65536, rectangles: half(true) },
  ];
  return { ...data, memories };
});

onPage("several memories bring a chooser, which follows a search", twoMemories, async (page) => {
  assert.equal(await pointOf(page, "output"), undefined);
  await page.getByRole("combobox", { name: "Memory" }).selectOption({ index: 1 });
  assert.equal((await view(page)).high, 65536);
  assert.ok(await pointOf(page, "output"));
  await find(page, "x");
  assert.match(await page.inputValue("#memory"), /^near/);
});

const tiles = ["tests/models/resnet18.onnx", "--pipeline", "tiled"];

onPage("a tile shows its use, with its weights, against its capacity", mapOf(...tiles), async (page) => {
  await page.getByRole("combobox", { name: "Memory" }).selectOption({ index: 3 });
  const gauge = await page.textContent("#gauge-text");
  const sizes = gauge.match(/^tile 3 holds ([\d.]+) KiB of 16.00 MiB .*: ([\d.]+) KiB of arena, ([\d.]+) KiB of weights$/);
  const [used, arena, weights] = sizes.slice(1).map(Number);
  assert.ok(weights > arena && Math.abs(used - arena - weights) < 0.02, gauge);
  assert.ok(Math.abs((await view(page)).high / 1024 - arena) < 0.01);
  assert.ok((await title(page)).startsWith(gauge));
});

onPage("remote memory has its own peak, and its weights an address", mapOf(model, "--pipeline", "offload"), async (page) => {
  await page.getByRole("combobox", { name: "Memory" }).selectOption({ index: 1 });
  assert.match(await title(page), /^remote memory holds 16.00 KiB.*\nIts peak is 16.00 KiB, at step 1,/);
  await drawn(page);
  await page.mouse.click(...(await pointOf(page, "weight")));
  assert.match(await page.textContent("#reasons"), /bytes 0 to 16,384 of remote memory/);
});

const split = mapOf("tests/models/resnet18.onnx", "--pipeline", "smallest");

onPage("splits come first, a piece links to its layer, and lists open", split, async (page) => {
  assert.match(await page.textContent("#reasons .title + h3 + .decision"), / turns /);
  await find(page, "relu/Relu~1");
  const piece = await page.textContent("#reasons .title a");
  assert.match(await page.textContent("#reasons .title + h3 + .decision"), / turns /);

  const shared = page.locator("#reasons dt:text-is('shared with') + dd");
  const more = shared.getByRole("button").last();
  const hidden = Number((await more.textContent()).match(/\d+/)[0]);
  const listed = await shared.getByRole("link").count();
  await more.click();
  assert.equal(await shared.getByRole("link").count(), listed + hidden);

  await page.click("#reasons dt:text-is('piece of') + dd a");
  assert.ok(piece.startsWith(await page.textContent("#reasons .title a")));

  await page.fill("#search", "~");
  await page.getByRole("button", { name: "Show all" }).click();
  assert.ok((await page.getByRole("option").count()) > 50);
});

onPage("a link keeps a view that shows any of its tensor", split, async (page) => {
  await find(page, "relu/Relu~3");
  const close = await view(page);
  await page.click("#reasons dt:text-is('piece of') + dd a");
  assert.deepEqual(await view(page), close);
});

onPage("search finds a name as it is drawn", split, async (page) => {
  await find(page, "…relu/Relu~1");
  assert.match(await title(page), /relu\/Relu_output_0~1:/);
});

onPage("Back and reload keep the selection", map, async (page) => {
  await find(page, "s");
  await find(page, "q");
  await page.reload();
  assert.match(await title(page), /^q:/);
  await page.goBack();
  await page.waitForFunction(() => document.querySelector("#reasons .title").textContent.startsWith("s:"));
  await page.goBack();
  await page.waitForFunction(() => document.querySelector("#reasons h2").textContent === "The peak");
});

onPage("the keys work after a click on a button, and + closes in on the selection", map, async (page) => {
  await find(page, "y");
  await page.getByRole("button", { name: "Fit" }).click();
  for (let presses = 0; presses < 12; presses++) await page.keyboard.press("+");
  const { low, high } = await view(page);
  const [{ offset, bytes }] = plan.outputs;
  assert.ok(offset <= low && high <= offset + bytes, `${low} to ${high}`);
});

onPage("in a narrow window, a selection brings the panel into view", map, async (page) => {
  await find(page, "q");
  const { y, height } = await page.locator("#reasons .title").boundingBox();
  assert.ok(y >= 0 && y + height <= 700);
}, { viewport: { width: 360, height: 700 } });

const empty = save("empty.tuck", "graph main(x: f32[0]) {\n  return x\n}");

onPage("a program with no steps and no bytes still opens", mapOf(empty), async (page) => {
  await page.click("#chart");
  for (const key of ["+", "n", "Enter"]) await page.keyboard.press(key);
  assert.deepEqual(await view(page), { steps: "the start to the end", low: 0, high: 0 });
});
