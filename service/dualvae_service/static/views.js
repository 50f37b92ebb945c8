// Each view takes the page's state and basis, asks for what else it needs, and returns its nodes.

import { evidence, factorName } from "./evidence.js";
import { barsFor, count, element, fixed, isRejected, label, named, percent, quiet, REJECTED, section, swatch, table, tag } from "./parts.js";
import { boostOptions, go, readState, without } from "./state.js";

const HEAT_ROWS = 16;
const HIDDEN_IN_OUTAGE = "A user's history is not shown while the event log is down.";

const visitor = ({ user, added }) => ({ user: user || null, history: added });
const heading = (text) => element("h2", {}, text);
const subject = ({ user }) => (user ? `user ${user}` : "this visitor");
const tiles = (...sections) => element("div", { className: "tiles" }, ...sections);
const noSuchUser = ({ user }) => [
  heading("Unknown user"),
  quiet(`Nothing is known of user “${user}”. The id may be mistyped, or the user erased.`),
];

function whyImpersonal({ user, history, outage }) {
  if (!user) return "Pick a user, or add items to the history, to get a personal list.";
  if (history.length) return `User ${user} has only ${REJECTED} items, which say nothing of what they like and are never recommended.`;
  return `${outage ? "For now, nothing" : "Nothing"} that user ${user} has done shows an interest in one of this model's items.`;
}

export async function list(page, api) {
  if (page.unknownUser) return noSuchUser(page);
  const request = { ...visitor(page), boost: boostOptions(page.boosts, page.aspects.length) };
  const { items, source } = await api.ask("recommend", { ...request, breakdown: true });
  const bar = barsFor(items.map((item) => item.aspect_scores), page.aspects);
  const explain = async (item) =>
    page.outage && page.user ? [quiet(HIDDEN_IN_OUTAGE)] : evidence(await api.ask("explain", { ...request, item }));
  const row = async (item, place) => {
    const open = page.open.includes(item.item);
    const onclick = (event) => {
      event.preventDefault();
      const others = without(readState().open, item.item);
      go({ open: open ? others : [...others, item.item] });
    };
    const summary = element(
      "summary",
      { id: `item-${item.item}`, onclick },
      element("span", { className: "quiet number" }, `${place + 1}`),
      element("span", { className: "title" }, label(item), " ", item.new && tag("new")),
      bar(item.aspect_scores),
      element("span", { className: "score number" }, fixed(item.score)),
    );
    const body = open && element("div", { className: "evidence" }, await explain(item.item));
    return element("li", {}, element("details", { className: "item", open }, summary, body));
  };
  const personal = source === "personal";
  const hatched = items.some((item) => item.aspect_scores.some((part) => part < -0.005));
  const guide = `Each bar splits a score by aspect${hatched ? "; hatched parts count against it" : ""}. Open an item for its evidence.`;
  return [
    heading(personal ? `For ${subject(page)}` : "Popular items"),
    !personal && quiet(whyImpersonal(page)),
    quiet(guide),
    items.length ? element("ol", {}, await Promise.all(items.map(row))) : quiet("No item is left to recommend."),
  ];
}

export async function map(page, api) {
  if (page.unknownUser) return noSuchUser(page);
  if (page.outage && page.user) return [heading("Heat map"), quiet(HIDDEN_IN_OUTAGE)];
  const added = page.addedItems.filter((item) => item.aspects.length).toReversed();
  const latest = [...added, ...page.history.filter((row) => !page.added.includes(row.item))].slice(0, HEAT_ROWS);
  if (!latest.length) return [heading("Heat map"), quiet(page.user ? whyImpersonal(page) : "Pick a user, or add items to the history.")];
  const [why, ...items] = await Promise.all([
    api.ask("explain", { ...visitor(page), item: latest[0].item }),
    ...latest.map((row) => api.ask(`items/${encodeURIComponent(row.item)}`)),
  ]);
  const personal = why.source === "personal";
  const own = why.aspects.toSorted((a, b) => a.aspect - b.aspect).map((a) => a.user_probability);
  const rows = items.map((item, place) => ({
    name: [element("span", {}, label(item)), " ", isRejected(latest[place]) && tag(REJECTED)],
    className: isRejected(latest[place]) ? "rejected" : "",
    values: item.aspects.map((a) => a.probability),
  }));
  const top = ({ values }) => values.indexOf(Math.max(...values));
  rows.sort((a, b) => own[top(b)] - own[top(a)]);
  if (personal) rows.unshift({ name: page.user ? `User ${page.user}` : "Visitor", className: "own", values: own });
  const cell = (value) => {
    const lightness = 96 - 68 * value;
    const style = { background: `hsl(205 75% ${lightness}%)`, color: lightness < 44 ? "#fff" : "#000" };
    return element("td", { style }, `${Math.round(100 * value)}`);
  };
  const line = ({ name, className, values }) => element("tr", { className }, element("th", { scope: "row" }, name), values.map(cell));
  const columns = page.aspects.map((a) => element("th", { title: a.name }, swatch(a.aspect)));
  const guide = `Each row is divided among the aspects, in percent: first the person, then their ${count(items.length, "latest item")}.`;
  return [
    heading(`Aspects of ${subject(page)}`),
    quiet(personal ? guide : whyImpersonal(page)),
    element("div", { className: "legend" }, page.aspects.map(named)),
    element(
      "table",
      { className: "heat" },
      element("thead", {}, element("tr", {}, element("th"), columns)),
      element("tbody", {}, rows.map(line)),
    ),
  ];
}

export function aspects(page) {
  const tile = (aspect) =>
    section(
      named(aspect),
      quiet([count(aspect.size, "item"), ...aspect.top_categories].join(" · ")),
      element("ul", {}, aspect.typical_items.map((item) => element("li", {}, label(item)))),
    );
  return [
    heading("Aspects"),
    quiet("Groups of items that the model learned, each named after what sets it apart, with its most typical items."),
    tiles(page.aspects.map(tile)),
  ];
}

const counts = (values) =>
  table(null, Object.entries(values).map(([name, value]) => [name.replaceAll("_", " "), value.toLocaleString("en")]));

// Names and values are exact, as `--set` takes them.
function settings(values) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const row = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, text(value)));
  return section("Settings", element("dl", { className: "settings" }, Object.entries(values).map(row)));
}

function validation(figures) {
  if (!figures) return section("Validation", quiet("There was too little data to hold any out."));
  const beside = (own, popular) =>
    table(["Higher is better", "This model", "Popularity"], Object.keys(own).map((name) => [name, fixed(own[name], 4), fixed(popular[name], 4)]));
  const held = quiet(`Held out ${figures.held_out}, for ${count(figures.users, "user")}.`);
  return [
    section("Validation", beside(figures.model, figures.popularity), held),
    figures.model_with_seen && section("Validation, with items seen before", beside(figures.model_with_seen, figures.popularity_with_seen)),
  ];
}

function reviewModel(reviews) {
  if (!reviews) return [heading("Review model"), quiet("None is serving. ", element("code", {}, "dualvae train-reviews"), " trains one, which predicts ratings.")];
  const errors = Object.entries(reviews.held_out.mse).map(([name, error]) => [name.replaceAll("_", " "), fixed(error, 4)]);
  const factors = reviews.factors.map((factor, number) => [factorName(factor, number), percent(factor.mean_weight)]);
  return [
    heading(`Review model ${reviews.version}`),
    tiles(
      section("Rating error", table(["Lower is better", "Mean squared error"], errors), quiet(`On ${count(reviews.held_out.reviews, "held-out review")}.`)),
      section("Factors", table(["Words", "Mean weight"], factors)),
      section("Data", counts(reviews.counts)),
    ),
    settings(reviews.settings),
  ];
}

export function model({ model }) {
  return [
    heading(`Model ${model.version}`),
    quiet(`Trained ${new Date(model.created).toLocaleString()}`),
    tiles(validation(model.validation), section("Data", counts(model.counts))),
    settings(model.settings),
    ...reviewModel(model.reviews),
  ];
}
