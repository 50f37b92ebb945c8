// Controls change the address, and every change of the address draws the page from a new snapshot.

import { hasKey, keepKey, latest, tryKey } from "./api.js";
import { drawHistory, drawSliders } from "./controls.js";
import { byId } from "./parts.js";
import { snapshot } from "./snapshot.js";
import { addressWith, go, readState } from "./state.js";

let drawn = null; // The last snapshot, against which a new model is noticed.

const render = latest(
  (signal) => {
    byId("view").ariaBusy = "true";
    return snapshot(readState(), signal);
  },
  draw,
  drawFailure,
);

function followAddress() {
  const { view, user } = readState();
  for (const link of document.querySelectorAll("nav [data-view]")) {
    link.href = addressWith({ view: link.dataset.view });
    link.ariaCurrent = link.dataset.view === view ? "page" : null;
  }
  byId("user").value = user ?? "";
}

function draw(page) {
  const focused = document.activeElement.id;
  keepKey();
  if (readState().user === null) {
    history.replaceState(null, "", addressWith({ user: page.user }));
    followAddress();
  }
  byId("key-form").hidden = byId("problem").hidden = true;
  byId("outage").hidden = !page.outage;
  byId("synthetic").hidden = !page.model.synthetic;
  byId("controls").hidden = page.view !== "list" && page.view !== "map";
  byId("steering").hidden = page.view !== "list";
  document.querySelector("main").hidden = byId("view").hidden = false;
  drawHistory(page);
  drawSliders(page);
  byId("view").replaceChildren(...page.nodes.filter(Boolean));
  byId("view").ariaBusy = "false";
  byId(focused)?.focus({ preventScroll: true });
  if (!drawn) {
    byId("steering").open = matchMedia("(min-width: 761px)").matches || Object.keys(page.boosts).length > 0;
    document.querySelector(".item[open]")?.scrollIntoView({ block: "nearest" });
  } else if (drawn.model.version !== page.model.version) {
    announceModel(drawn, page);
  }
  drawn = page;
}

function announceModel(before, { model, aspects, boosts }) {
  const changes = before.aspects
    .filter(({ aspect, name }) => aspect in boosts && name !== aspects[aspect]?.name)
    .map(({ aspect, name }) => `Aspect ${aspect}, which you steer, was “${name}” and is ${aspects[aspect] ? `now “${aspects[aspect].name}”` : "gone"}.`);
  const news = `A new model is serving: ${model.version}. Your choices now apply to it.`;
  byId("notice-text").textContent = [news, ...changes].join(" ");
  byId("notice").hidden = false;
}

// Nothing of the last snapshot stays, as it may belong to another user.
function drawFailure(error) {
  const locked = error.code === "bad_key";
  byId("problem-text").textContent = locked ? "That key was refused." : error.message;
  byId("problem").hidden = locked && !hasKey();
  byId("retry").hidden = locked;
  byId("view").replaceChildren();
  byId("view").ariaBusy = "false";
  byId("view").hidden = byId("history").hidden = byId("outage").hidden = true;
  document.querySelector("main").hidden = locked;
  if (locked) {
    byId("key-form").hidden = false;
    byId("key").select();
  }
}

byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  tryKey(byId("key").value);
  render();
};
byId("retry").onclick = render;
byId("dismiss").onclick = () => (byId("notice").hidden = true);
addEventListener("hashchange", () => {
  followAddress();
  render();
});
document.addEventListener("visibilitychange", () => document.hidden || render());
followAddress();
render();
