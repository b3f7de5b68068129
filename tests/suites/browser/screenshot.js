// Writes the README's picture of the memory map.

import { join } from "node:path";

import { launch, mapOf, open, root } from "./harness.js";

const browser = await launch();
const { page } = await open(browser, mapOf("tests/models/mobilenet_v2.onnx", "--pipeline", "smallest"));
await page.screenshot({ path: join(root, "docs/memory-map.png"), clip: { x: 0, y: 0, width: 1360, height: 750 } });
await browser.close();
