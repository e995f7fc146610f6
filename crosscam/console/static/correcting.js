// Corrections, each followed by an offer to undo it.

import { post } from "./api.js";
import { notify } from "./notices.js";
import { button, refresh } from "./widgets.js";

/** The corrections made in this tab, whose events need not be announced as new activity. */
export const ownCorrections = new Set();

async function correct(action, body) {
  const done = await post(`corrections/${action}`, body);
  ownCorrections.add(done.correction);
  return done;
}

export async function undo(...corrections) {
  for (const number of corrections) await correct(`${number}/undo`);
  notify("Undone.");
  refresh();
}

function report(text, ...steps) {
  notify(
    text,
    button("Undo", () => undo(...steps.map((step) => step.correction).reverse()), "bare"),
  );
  refresh();
}

export async function confirm(sighting) {
  report(`Confirmed as person ${sighting.identity}.`, await correct("confirm", { sighting: sighting.id }));
}

export async function merge(...identities) {
  const done = await correct("merge", { identities });
  report(`Merged into person ${done.identity}.`, done);
}

export async function split(identity, sightings) {
  const done = await correct("split", { identity, sightings });
  report(`Split off as person ${done.identity}.`, done);
}

/** Moves a sighting to another person, as a split and a merge. If the merge is refused, the split is taken back. */
export async function move(sighting, destination) {
  const parted = await correct("split", { identity: sighting.identity, sightings: [sighting.id] });
  try {
    const joined = await correct("merge", { identities: [parted.identity, destination] });
    report(`Moved to person ${joined.identity}.`, parted, joined);
  } catch (error) {
    await correct(`${parted.correction}/undo`);
    throw error;
  }
}
