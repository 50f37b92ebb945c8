// Small pieces of the page. Text only ever enters the document as text nodes.

// Okabe and Ito's colour-blind-safe palette, with a readable ink for each. Numbers back it up.
const COLOURS = [
  ["#0072b2", "#fff"], ["#e69f00", "#000"], ["#009e73", "#000"], ["#cc79a7", "#000"],
  ["#56b4e9", "#000"], ["#d55e00", "#000"], ["#f0e442", "#000"], ["#6b6b6b", "#fff"],
];

export const byId = (id) => document.getElementById(id);

export function element(name, { style = {}, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  for (const [key, value] of Object.entries(style)) node.style.setProperty(key, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export function colourOf(aspect) {
  const [colour, ink] = COLOURS[aspect % COLOURS.length];
  return { "--colour": colour, "--on-colour": ink };
}

export const swatch = (aspect) =>
  element("span", { className: "swatch", style: colourOf(aspect) }, `${aspect}`);
export const named = ({ aspect, name }) => element("span", { className: "named" }, swatch(aspect), name);
export const quiet = (...text) => element("p", { className: "quiet" }, text);
export const tag = (text) => element("span", { className: "tag" }, text);
export const section = (title, ...body) => element("section", {}, element("h3", {}, title), ...body);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const isRejected = (row) => row.type === "rejection";
export const REJECTED = "returned or disliked";
export const label = (item) => item.title ?? `Item ${item.item}`;
export const fixed = (number, digits = 3) => (Number(number.toFixed(digits)) + 0).toFixed(digits);
export const percent = (share) => `${Math.round(100 * share)}%`;

export function table(header, rows) {
  const line = (name, cells) =>
    element("tr", {}, cells.map((cell, i) => element(name, { className: i ? "number" : "" }, cell)));
  return element(
    "table",
    {},
    header && element("thead", {}, line("th", header)),
    element("tbody", {}, rows.map((row) => line("td", row))),
  );
}

// Returns a function that draws any of the given score rows, all on one scale.
export function barsFor(rows, aspects) {
  const reach = (sign) =>
    Math.max(0, ...rows.map((row) => row.reduce((sum, x) => sum + Math.max(0, sign * x), 0)));
  const below = reach(-1);
  const unit = 100 / (below + reach(1) || 1);
  return (scores) => {
    const edges = { positive: below * unit, negative: below * unit };
    const largestFirst = [...scores.entries()].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
    const pieces = largestFirst.map(([aspect, score]) => {
      const width = Math.abs(score) * unit;
      const left = score < 0 ? (edges.negative -= width) : (edges.positive += width) - width;
      const style = { ...colourOf(aspect), left: `${left}%`, width: `${width}%` };
      const title = `${aspects[aspect]?.name}: ${fixed(score)}`;
      const className = score < 0 ? "negative" : "";
      return element("span", { className, style, title }, score > 0 && width > 5 && `${aspect}`);
    });
    const ariaLabel = pieces.slice(0, 2).map((piece) => piece.title).join(", ");
    const zero = element("span", { className: "zero", style: { left: `${below * unit}%` } });
    return element("span", { className: "bar", role: "img", ariaLabel }, pieces, zero);
  };
}
