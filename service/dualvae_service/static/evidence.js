// One item's explanation: the same score split three ways, and any predicted rating.

import { element, fixed, label, named, percent, quiet, section, table, tag } from "./parts.js";

const TERMS = new Map([
  ["dualvae", ["Overall taste", "Fits the tastes that DualVAE reads from the history"]],
  ["links", ["Chosen by the same people", "Those who chose the history's items chose this too"]],
  ["next", ["Often comes next", "People chose it soon after the history's items"]],
  ["previous", ["Often comes before", "People chose it shortly before the history's items"]],
  ["ordered", ["Fits the latest steps", "Predicted from the last items, in their order"]],
  ["text", ["Similar description", "Its title or categories are like a history item's"]],
  ["new_items", ["Similar, and new", "Titles and categories stand in where an item has few interactions"]],
  ["popularity", ["Popularity", "The same for everyone"]],
  ["repeats", ["Chosen before", "It is in the history, and people come back to items"]],
]);

// Rounds to thousandths so that the parts still add up: the largest remainders go up.
export function roundedParts(parts, total) {
  const units = parts.map((part) => Math.floor(1000 * part));
  const missing = Math.round(1000 * fixed(total)) - units.reduce((sum, unit) => sum + unit, 0);
  const remainder = (place) => 1000 * parts[place] - units[place];
  const largestFirst = [...parts.keys()].sort((a, b) => remainder(b) - remainder(a));
  for (const place of largestFirst.slice(0, Math.max(missing, 0))) units[place] += 1;
  return units.map((unit) => unit / 1000);
}

// `rows` are pairs of a name and a part of the score. Those that round to nothing are left out.
function split(title, rows, score) {
  const parts = roundedParts(rows.map(([, part]) => part), score);
  const lines = rows.flatMap(([name], place) => (parts[place] ? [[name, fixed(parts[place])]] : []));
  const node = table([title, "Adds"], [...lines, ["Score", fixed(score)]]);
  node.className = "split";
  return node;
}

function term(name) {
  const [title, meaning] = TERMS.get(name) ?? [name];
  return element("span", { title: name }, title, meaning && element("small", {}, meaning));
}

export function evidence(why) {
  const cited = why.because.map((item) => [label(item), item.score]);
  const others = cited.length ? "The rest of the history, and popularity" : "No item in particular";
  const terms = Object.entries(why.terms).sort((a, b) => b[1] - a[1]);
  return [
    element("p", { className: "summary" }, why.summary),
    quiet("A customer would read: ", element("q", {}, why.reason)),
    element(
      "div",
      { className: "splits" },
      split("By history item", [...cited, [others, why.rest]], why.score),
      split("By aspect", why.aspects.map((aspect) => [named(aspect), aspect.score]), why.score),
      split("By kind of evidence", terms.map(([name, part]) => [term(name), part]), why.score),
    ),
    ...(why.review ? review(why.review) : []),
  ];
}

export const factorName = ({ words }, number) => words.slice(0, 4).join(", ") || `Factor ${number}`;

function review({ rating, factors }) {
  const quote = (source) => (said) => element("li", {}, element("q", {}, said.text), " ", tag(`${source}, rated ${said.rating}`));
  const tile = (factor) =>
    section(
      factorName(factor, factor.factor),
      quiet(`Rates it ${fixed(factor.rating, 2)}, with ${percent(factor.weight)} of the weight`),
      element("ul", {}, factor.item_quotes.map(quote("on this item")), factor.user_quotes.map(quote("by this user"))),
    );
  return [element("h3", {}, `Predicted rating: ${fixed(rating, 2)}`), element("div", { className: "tiles" }, factors.map(tile))];
}
