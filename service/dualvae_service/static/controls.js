// The side panel: the user, the search, the history and the sliders.

import { connect, latest } from "./api.js";
import { byId, count, element, isRejected, label, named, quiet, REJECTED, tag } from "./parts.js";
import { go, LARGEST_BOOST, readState, without } from "./state.js";

const HISTORY_ROWS = 100;

const button = (text, properties) =>
  element("li", {}, element("button", { type: "button", className: "plain", ...properties }, text));

export function drawHistory({ addedItems, history }) {
  const chip = (item) => {
    const onclick = () => {
      byId("search").focus();
      go({ added: without(readState().added, item.item) });
    };
    const text = `${label(item)}${item.aspects.length ? "" : " (not in this model)"}`;
    return button(`${text} ×`, { ariaLabel: `Remove ${text}`, onclick });
  };
  const row = (past) =>
    element("li", { className: isRejected(past) ? "rejected" : "" }, element("span", {}, label(past)), tag(isRejected(past) ? REJECTED : past.type));
  const rejected = history.filter(isRejected).length;
  const older = history.length - HISTORY_ROWS;
  byId("added").replaceChildren(...addedItems.map(chip));
  byId("history").hidden = !history.length;
  byId("history-size").textContent = `${count(history.length, "item")} in the history${rejected ? `, ${rejected} ${REJECTED}` : ""}`;
  byId("past").replaceChildren(...history.slice(0, HISTORY_ROWS).map(row), older > 0 ? element("li", {}, quiet(`And ${older} more.`)) : "");
  if (rejected && rejected === history.length) byId("history").open = true;
}

// The inputs outlive a drawing, since one of them may be in the middle of a drag.
export function drawSliders({ aspects, boosts }) {
  const slider = ({ aspect }) => {
    const id = `slider-${aspect}`;
    const oninput = ({ target }) => go({ boosts: { ...readState().boosts, [aspect]: target.valueAsNumber } }, id);
    const input = element("input", { id, type: "range", min: 0, max: LARGEST_BOOST, step: 0.25, oninput });
    return element("label", {}, element("span"), element("span", { className: "number quiet" }), input);
  };
  const sliders = byId("sliders");
  if (sliders.children.length !== aspects.length) sliders.replaceChildren(...aspects.map(slider));
  for (const aspect of aspects) {
    const [name, shown, input] = sliders.children[aspect.aspect].children;
    const factor = boosts[aspect.aspect] ?? 1;
    name.replaceChildren(named(aspect));
    shown.textContent = factor ? `×${factor}` : "muted";
    Object.assign(input, { value: factor, ariaLabel: aspect.name });
  }
}

const suggestUsers = latest(
  (signal) => connect(signal).search("users", byId("user").value, 12),
  ({ users }) => byId("users").replaceChildren(...users.map((value) => element("option", { value }))),
  () => byId("users").replaceChildren(),
);

const sayInSearch = (text) => byId("found").replaceChildren(element("li", {}, quiet(text)));

const findItems = latest(
  (signal) => (byId("search").value.trim() ? connect(signal).search("items", byId("search").value.trim(), 8) : null),
  (answer) => {
    const choice = (item) => button(label(item), { ariaLabel: `Add ${label(item)}`, onclick: () => add(item.item) });
    if (answer?.items.length === 0) sayInSearch("No title matches.");
    else byId("found").replaceChildren(...(answer?.items ?? []).map(choice));
  },
  (error) => sayInSearch(`${error.message} Press Enter to try again.`),
);

function add(id) {
  clearSearch();
  go({ added: [...without(readState().added, id), id] });
}

function clearSearch() {
  byId("search").value = "";
  byId("search").focus();
  findItems();
}

// Down and Up walk through the results. In the box, keys wait for the results of what is typed.
async function onSearchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const inBox = event.target === byId("search");
  if (event.key === "Escape") return clearSearch();
  if (event.isComposing || !(step || (inBox && event.key === "Enter"))) return;
  event.preventDefault();
  if (inBox) await (step ? searching : findItems());
  const stops = [byId("search"), ...byId("found").querySelectorAll("button")];
  if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
  else stops[1]?.click();
}

let searching;
byId("search").oninput = () => (searching = findItems());
byId("search").onkeydown = byId("found").onkeydown = onSearchKey;
byId("user").oninput = suggestUsers;
byId("user-form").onsubmit = (event) => {
  event.preventDefault();
  go({ user: byId("user").value, open: [] });
};
byId("no-user").onclick = () => go({ user: "", open: [] });
byId("reset").onclick = () => go({ boosts: {} });
