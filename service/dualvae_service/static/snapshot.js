// Everything that one drawing of the page shows, from one model and one history.

import { connect } from "./api.js";
import * as views from "./views.js";

const ATTEMPTS = 4;
const PAUSE_MS = 200; // About how long the workers take to agree on a new model.

// What every answer depends on. While the event log is down, the service reveals no history.
async function readBasis(api, userId) {
  const [model, { aspects }, { status }] = await Promise.all(["model", "aspects", "health/ready"].map((path) => api.ask(path)));
  const outage = status === "stale";
  const user = userId && !outage ? await api.lookUp("users", userId) : null;
  return { model, aspects, outage, history: user?.history ?? [], unknownUser: Boolean(userId) && !outage && !user };
}

async function firstUser(api) {
  const { status } = await api.ask("health/ready");
  return status === "stale" ? "" : ((await api.search("users", "", 1)).users[0] ?? "");
}

// A view takes several requests. If the basis changes between them, it is read again.
export async function snapshot(given, signal) {
  const state = { ...given, user: given.user ?? (await firstUser(connect(signal))) };
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const api = connect(signal);
    const [basis, ...addedItems] = await Promise.all([
      readBasis(api, state.user),
      ...state.added.map(async (item) => (await api.lookUp("items", item)) ?? { item, aspects: [] }),
    ]);
    const page = { ...state, ...basis, addedItems };
    const nodes = await views[state.view](page, api);
    const unchanged = JSON.stringify(await readBasis(api, state.user)) === JSON.stringify(basis);
    if (unchanged && api.versions.size === 1) return { ...page, nodes };
    await new Promise((resume) => setTimeout(resume, attempt * PAUSE_MS));
  }
  throw new Error("The model or this user's history kept changing while the page read it.");
}
