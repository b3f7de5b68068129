// Writes the README's picture of the memory map.

import { join } from "node:path";

import { drawn, launch, mapOf, open, root } from "./harness.js";

const browser = await launch();
const { page } = await open(browser, mapOf("tests/models/mobilenet_v2.onnx", "--pipeline", "smallest"));
await drawn(page);
await page.screenshot({ path: join(root, "docs/memory-map.png") });
await browser.close();
