// Elements and numbers. Names reach the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

/** An element with these properties. A child that is a string becomes text. */
export function element(tag, properties, children = []) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child);
  return made;
}

export const grouped = (number) => number.toLocaleString("en-US");

const UNITS = [
  { unit: "GiB", scale: 2 ** 30 },
  { unit: "MiB", scale: 2 ** 20 },
  { unit: "KiB", scale: 2 ** 10 },
];

/** The largest unit that is no more than `bytes`, and its size. */
export const unitOf = (bytes) =>
  UNITS.find(({ scale }) => bytes >= scale) ?? { unit: "B", scale: 1 };

/** Bytes as tuck prints them. */
export function size(bytes) {
  const { unit, scale } = unitOf(bytes);
  const digits = scale > 1 ? 2 : 0;
  // Rust rounds a tie to even, and the page must show the same figures as the terminal.
  const style = {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    roundingMode: "halfEven",
    useGrouping: false,
  };
  return `${(bytes / scale).toLocaleString("en-US", style)} ${unit}`;
}

/** A name as the chart draws it. Exporters end most names alike, and that tells none apart. */
export const withoutSuffix = (name) => name.replace(/_output_0\b/, "");
