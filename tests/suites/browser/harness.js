// Runs tuck, and opens the pages that it writes in headless Chromium.

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

export const root = resolve(import.meta.dirname, "../../..");
const binary = resolve(root, process.env.TUCK ?? "target/debug/tuck");
const scratch = mkdtempSync(join(tmpdir(), "tuck-map-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

/** What a command prints. */
export const tuck = (...words) => execFileSync(binary, words, { cwd: root, encoding: "utf8", maxBuffer: Infinity });

/** The path of a new scratch file. */
export function save(name, text) {
  writeFileSync(join(scratch, name), text);
  return join(scratch, name);
}

let maps = 0;

/** The path of a model's memory map. */
export function mapOf(...words) {
  const path = join(scratch, `${maps++}.html`);
  tuck("compile", ...words, "--emit", "html", "-o", path);
  return path;
}

/** The path of a copy of a map, whose data `edit` has changed. */
export function edited(path, edit) {
  const rewrite = (_, tag, json) => tag + JSON.stringify(edit(JSON.parse(json)));
  return save(`${maps++}.html`, readFileSync(path, "utf8").replace(/(<script id="data".*?>)([^<]*)/, rewrite));
}

export function launch() {
  const folders = process.env.PATH.split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const executablePath = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!executablePath) throw new Error(`none of ${names.join(", ")} is on PATH`);
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until what was asked for has been drawn. */
export const drawn = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

/** Opens a map. `faults` gathers its errors, and any request but the one for the file itself. */
export async function open(browser, path, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 760 }, offline: true, ...options });
  const [url, faults] = [pathToFileURL(path).href, []];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.url().split("#")[0] === url || faults.push(`a request for ${request.url()}`));
  await page.goto(url);
  await drawn(page);
  return { page, faults };
}
