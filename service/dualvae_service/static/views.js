// Each view fetches what it needs and returns the nodes to show.

import { call, lookUp } from "./api.js";
import { barsFor, element, fixed, label, named, percent, quiet, swatch, table } from "./parts.js";

const HEAT_ROWS = 16;

const visitor = ({ user, basket }) => ({ user: user?.user, history: [...basket.keys()] });
const heading = (text) => element("h2", {}, text);
const subject = ({ user }) => (user ? `user ${user.user}` : "this visitor");

export async function list(state) {
  const boost = [...state.boosts].map(([aspect, factor]) => `${aspect}:${factor}`);
  const request = { ...visitor(state), boost };
  const answer = await call("recommend", { ...request, breakdown: true });
  if (answer.model !== state.model.version) location.reload();
  const bar = barsFor(answer.items.map((item) => item.aspect_scores), state.aspects);
  const rows = answer.items.map((item, place) => {
    const body = element("div", { className: "evidence" });
    const ontoggle = async ({ target }) => {
      if (!target.open || body.hasChildNodes()) return;
      const asked = call("explain", { ...request, item: item.item });
      body.replaceChildren(...(await asked.then(evidence, (error) => [quiet(error.message)])));
    };
    const summary = element(
      "summary",
      {},
      element("span", { className: "quiet number" }, `${place + 1}`),
      element("span", { className: "title" }, label(item), " ", item.new && element("span", { className: "tag" }, "new")),
      bar(item.aspect_scores),
      element("span", { className: "number" }, fixed(item.score)),
    );
    return element("li", {}, element("details", { className: "item", ontoggle }, summary, body));
  });
  const personal = answer.source === "personal";
  return [
    answer.stale ? quiet("The event log is down, so the latest changes may be missing.") : "",
    heading(personal ? `For ${subject(state)}` : "Popular items"),
    quiet(
      personal
        ? "Each bar splits a score by aspect; hatched parts count against it. Open an item for its evidence."
        : "Pick a user, or add items to the history, to get a personal list.",
    ),
    rows.length ? element("ol", {}, rows) : quiet("No item is left to recommend."),
  ];
}

function evidence(why) {
  const sum = (name) => why.aspects.reduce((total, aspect) => total + aspect[name], 0);
  const numbers = (...values) => values.map((value) => fixed(value, 3));
  const reasons = why.because.map((reason) => [
    named({ aspect: reason.aspect, name: label(reason) }),
    fixed(reason.score, 3),
  ]);
  return [
    element("p", {}, why.summary),
    reasons.length ? table(["Because of", "Adds"], reasons) : "",
    element("p"),
    table(
      ["Aspect", "Latent", "Links", "Score", "Share"],
      [
        ...why.aspects.map((a) => [named(a), ...numbers(a.latent, a.links, a.score), percent(a.share)]),
        [element("b", {}, "Total"), ...numbers(sum("latent"), sum("links"), why.score), ""],
      ],
    ),
    ...(why.review ? review(why.review) : []),
  ];
}

function review({ rating, factors }) {
  const quote = (source) => (said) =>
    element("li", {}, element("q", {}, said.text), " ", element("span", { className: "tag" }, `${source}, rated ${said.rating}`));
  const tile = (factor) =>
    element(
      "section",
      {},
      element("h3", {}, factor.words.slice(0, 4).join(", ") || `Factor ${factor.factor}`),
      quiet(`Rates it ${fixed(factor.rating)}, with ${percent(factor.weight)} of the weight`),
      element("ul", {}, factor.item_quotes.map(quote("on this item")), factor.user_quotes.map(quote("by this user"))),
    );
  return [
    element("h3", {}, `Predicted rating: ${fixed(rating)}`),
    element("div", { className: "tiles" }, factors.map(tile)),
  ];
}

export async function map(state) {
  const liked = (state.user?.history ?? []).filter((row) => row.type !== "rejection");
  const ids = [...new Set([...state.basket.keys(), ...liked.map((row) => row.item)])];
  if (!ids.length) return [heading("Heat map"), quiet("Pick a user, or add items to the history.")];
  const [why, ...items] = await Promise.all([
    call("explain", { ...visitor(state), item: ids[0] }),
    ...ids.slice(0, HEAT_ROWS).map((id) => lookUp("items", id)),
  ]);
  const own = why.aspects.toSorted((a, b) => a.aspect - b.aspect).map((a) => a.user_probability);
  const rows = items.map((item) => [label(item), item.aspects.map((a) => a.probability)]);
  const top = ([, values]) => values.indexOf(Math.max(...values));
  rows.sort((a, b) => own[top(b)] - own[top(a)]);
  const cell = (value) => {
    const lightness = 96 - 68 * value;
    const style = { background: `hsl(205 75% ${lightness}%)`, color: lightness < 44 ? "#fff" : "#000" };
    return element("td", { style }, `${Math.round(100 * value)}`);
  };
  const line = ([name, values]) => element("tr", {}, element("th", { scope: "row" }, name), values.map(cell));
  const columns = state.aspects.map((a) => element("th", { title: a.name }, swatch(a.aspect)));
  return [
    heading(`Aspects of ${subject(state)}`),
    quiet(`Aspect probabilities in percent: the person's own, above those of their ${items.length} latest items.`),
    element("div", { className: "legend" }, state.aspects.map(named)),
    element(
      "table",
      { className: "heat" },
      element("thead", {}, element("tr", {}, element("th"), columns)),
      element("tbody", {}, [[state.user ? `User ${state.user.user}` : "Visitor", own], ...rows].map(line)),
    ),
  ];
}

export function aspects(state) {
  const tile = (aspect) =>
    element(
      "section",
      {},
      element("h3", {}, named(aspect)),
      quiet([`${aspect.size.toLocaleString("en")} items`, ...aspect.top_categories].join(" · ")),
      element("ul", {}, aspect.typical_items.map((item) => element("li", {}, label(item)))),
    );
  return [
    heading("Aspects"),
    quiet("Learned from the interactions alone, then named after what sets their items apart."),
    element("div", { className: "tiles" }, state.aspects.map(tile)),
  ];
}

export function model({ model: { version, created, counts, settings, validation } }) {
  const section = (title, ...body) => element("section", {}, element("h3", {}, title), body);
  const facts = (values) =>
    table(null, Object.entries(values).map(([k, v]) => [k.replaceAll("_", " "), v.toLocaleString("en")]));
  const figures = validation && [
    table(
      ["Metric", "This model", "Popularity"],
      Object.entries(validation.model).map(([name, value]) => [name, fixed(value, 4), fixed(validation.popularity[name], 4)]),
    ),
    element("p"),
    quiet(`Held out ${validation.held_out}, for ${validation.users.toLocaleString("en")} users.`),
  ];
  return [
    heading(`Model ${version}`),
    quiet(`Trained ${new Date(created).toLocaleString()}`),
    element(
      "div",
      { className: "tiles" },
      section("Validation", ...(figures ?? [quiet("There was too little data to hold any out.")])),
      section("Data", facts(counts)),
      section("Settings", facts(settings)),
    ),
  ];
}
