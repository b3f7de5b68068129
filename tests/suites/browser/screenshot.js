// Writes the README's picture of the memory map.

import { join } from "node:path";

import { launch, mapOf, open, root } from "./harness.js";

const browser = await launch();
const { page } = await open(browser, mapOf("tests/models/mobilenet_v2.onnx", "--pipeline", "smallest"));
const path = join(root, "docs/shipping/memory-map.png");
await page.screenshot({ path, clip: { x: 0, y: 0, width: 1360, height: 750 } });
await browser.close();
