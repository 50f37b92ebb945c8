// The page's whole state is its address, such as #list?user=42&add=7&boost=2:0&open=31.
// It follows the "#", so that the ids in it reach no server's log.

export const LARGEST_BOOST = 4;
const VIEWS = ["list", "map", "aspects", "model"];

// `user` is "" for a visitor, and null until one has been chosen. `added` is oldest first.
export function readState() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/);
  const given = new URLSearchParams(query);
  const boosts = given.getAll("boost").filter((text) => /^\d+:\d(\.\d\d?)?$/.test(text));
  const pairs = boosts.map((text) => text.split(":").map(Number));
  return {
    view: VIEWS.includes(view) ? view : "list",
    user: given.get("user"),
    added: given.getAll("add").filter(Boolean),
    boosts: Object.fromEntries(pairs.map(([aspect, factor]) => [aspect, Math.min(factor, LARGEST_BOOST)])),
    open: given.getAll("open"),
  };
}

export const boostOptions = (boosts, aspectCount = Infinity) =>
  Object.entries(boosts)
    .filter(([aspect, factor]) => aspect < aspectCount && factor !== 1)
    .map((pair) => pair.join(":"));

export function addressWith(changes) {
  const { view, user, added, boosts, open } = { ...readState(), ...changes };
  const values = { user: user === null ? [] : [user], add: added, boost: boostOptions(boosts), open };
  const pairs = Object.entries(values).flatMap(([name, each]) => each.map((value) => [name, value]));
  const query = `${new URLSearchParams(pairs)}`.replaceAll("%3A", ":");
  return new URL(`#${view}?${query}`, location.href).href;
}

// Changes in a row with the same `gesture`, such as the drag of one slider, are one step for Back.
export function go(changes, gesture = null) {
  const address = addressWith(changes);
  const sameStep = address === location.href || (gesture !== null && gesture === history.state);
  history[sameStep ? "replaceState" : "pushState"](gesture, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export const without = (ids, id) => ids.filter((other) => other !== id);
