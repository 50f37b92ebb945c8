// The page's state and controls.

import { call, lookUp, rememberKey, search } from "./api.js";
import { element, label, named, quiet } from "./parts.js";
import * as views from "./views.js";

const byId = (id) => document.getElementById(id);
const state = { model: null, aspects: [], user: null, basket: new Map(), boosts: new Map() };

function report(error) {
  const locked = error?.status === 401;
  byId("key-form").hidden = !locked;
  byId("problem").hidden = !error || (locked && !byId("key").value);
  byId("problem").textContent = locked ? "That key was refused." : (error?.message ?? "");
  if (locked) byId("key").focus();
}

// Answers may come back out of order, so only the latest request's is shown.
function latest(load, show) {
  let turn = 0;
  return async () => {
    const mine = ++turn;
    try {
      const result = await load();
      if (mine === turn) show(result);
    } catch (error) {
      if (mine === turn) report(error);
    }
  };
}

const render = latest(
  () => {
    const name = location.hash.slice(1) in views ? location.hash.slice(1) : "list";
    for (const link of document.querySelectorAll("nav a")) {
      link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    }
    byId("controls").hidden = name !== "list" && name !== "map";
    byId("steering").hidden = name !== "list";
    byId("view").ariaBusy = "true";
    return views[name](state);
  },
  (nodes) => {
    report(null);
    byId("view").replaceChildren(...nodes);
    byId("view").ariaBusy = "false";
  },
);

const pickUser = latest(
  () => (byId("user").value ? lookUp("users", byId("user").value) : null),
  (user) => {
    state.user = user;
    const past = user?.history ?? [];
    const recent = past.slice(0, 3).map(label).join("; ");
    byId("past").textContent = past.length ? `${past.length} in the history, such as ${recent}.` : "";
    render();
  },
);

const suggestUsers = latest(
  () => search("users", byId("user").value, 12),
  ({ users }) => byId("users").replaceChildren(...users.map((value) => element("option", { value }))),
);

const findItems = latest(
  () => (byId("search").value.trim() ? search("items", byId("search").value, 8) : null),
  (answer) => {
    const rows = answer?.items.map((item) => choice(label(item), "Add", () => state.basket.set(item.item, item)));
    byId("found").replaceChildren(...(rows?.length === 0 ? [element("li", {}, quiet("No title matches."))] : (rows ?? [])));
  },
);

function choice(text, verb, change) {
  const onclick = () => {
    change();
    const chips = [...state.basket.values()].map((item) => choice(label(item), "Remove", () => state.basket.delete(item.item)));
    byId("basket").replaceChildren(...chips);
    byId("search").value = "";
    byId("search").focus();
    findItems();
    render();
  };
  const properties = { type: "button", className: "plain", ariaLabel: `${verb} ${text}`, onclick };
  return element("li", {}, element("button", properties, text, verb === "Remove" && " ×"));
}

function resetSliders() {
  state.boosts.clear();
  const slider = (aspect) => {
    const factor = element("span", { className: "number quiet" }, "×1");
    const oninput = ({ target }) => {
      state.boosts.set(aspect.aspect, target.value);
      factor.textContent = Number(target.value) ? `×${target.value}` : "muted";
      render();
    };
    const range = { type: "range", min: 0, max: 4, step: 0.25, value: 1, ariaLabel: aspect.name };
    const input = element("input", { ...range, oninput });
    return element("label", {}, named(aspect), factor, input);
  };
  byId("sliders").replaceChildren(...state.aspects.map(slider));
}

const start = latest(
  async () => [await call("model"), await call("aspects"), await search("users", "", 1)],
  ([model, { aspects }, { users }]) => {
    Object.assign(state, { model, aspects });
    document.querySelector("main").hidden = false;
    byId("synthetic").hidden = !model.synthetic;
    byId("steering").open = matchMedia("(min-width: 761px)").matches;
    byId("user").value = users[0] ?? "";
    resetSliders();
    pickUser();
  },
);

function on(id, type, action) {
  byId(id).addEventListener(type, (event) => {
    if (type === "submit") event.preventDefault();
    action();
  });
}

on("key-form", "submit", () => {
  rememberKey(byId("key").value);
  start();
});
on("no-user", "click", () => {
  byId("user").value = "";
  pickUser();
});
on("reset", "click", () => {
  resetSliders();
  render();
});
on("user-form", "submit", pickUser);
on("user", "input", suggestUsers);
on("search", "input", findItems);
addEventListener("hashchange", () => state.model && render());
start();
