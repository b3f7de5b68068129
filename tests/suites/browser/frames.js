// Measures the memory map of the model that the arguments name, while keys zoom and pan it.

import { statSync } from "node:fs";

import { launch, mapOf, open } from "./harness.js";

const map = mapOf(...process.argv.slice(2));
const browser = await launch();
const { page } = await open(browser, map);

const { opened, frames } = await page.evaluate(async () => {
  const canvas = document.getElementById("chart");
  const keys = ["+", "ArrowLeft", "+", "ArrowUp", "ArrowRight", "-", "-", "0"];
  const frames = [];
  for (let count = 0; count < 400; count++) {
    // Callbacks run in the order that they were asked for, so these two stand either side of the chart's own.
    const start = new Promise((done) => requestAnimationFrame(() => done(performance.now())));
    // The page listens for keys on the document.
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: keys[count % keys.length], bubbles: true }));
    await new Promise(requestAnimationFrame);
    // Reading a pixel makes the canvas paint all that it has put off.
    canvas.getContext("2d").getImageData(0, 0, 1, 1);
    frames.push(performance.now() - (await start));
  }
  return { opened: performance.getEntriesByType("navigation")[0].duration, frames: frames.sort((a, b) => a - b) };
});
await browser.close();

const [median, slow] = [0.5, 0.95].map((share) => frames[Math.floor(share * frames.length)].toFixed(1));
console.log(`${(statSync(map).size / 2 ** 20).toFixed(1)} MiB, opened in ${opened.toFixed(0)} ms`);
console.log(`a frame takes ${median} ms at the median, and ${slow} ms at the 95th percentile`);
