import { get, may } from "../api.js";
import { confirm, merge, move, split, undo } from "../correcting.js";
import { html } from "../dom.js";
import { counted, moment, percent, reasons } from "../format.js";
import { thumbnail } from "../pictures.js";
import { button, empty, heading, pager, personLink, sureness, table, tableRow } from "../widgets.js";

const PAGE = { limit: 20 };

function figure(sighting, title, signal) {
  const lines = [sighting.camera, moment(sighting.start)].map((line) =>
    html("span.quiet.small.cut", { title: line }, line),
  );
  return html(
    "figure",
    {},
    thumbnail(sighting.id, signal),
    html("figcaption.lines", {}, html("strong", {}, title), lines),
  );
}

function choices(sighting, rival) {
  const { identity } = sighting;
  return html(
    "div.actions",
    {},
    button("Confirm", () => confirm(sighting), "primary"),
    button("Split off", () => split(identity, [sighting.id])),
    rival && button(`Move to ${rival.identity}`, () => move(sighting, rival.identity)),
    rival && button(`Merge ${identity} and ${rival.identity}`, () => merge(identity, rival.identity)),
  );
}

function doubtCard({ sighting, earlier, runner_up: rival }, signal) {
  const { identity, link } = sighting;
  const chance = rival && html("span.quiet.small", {}, ` ${percent(link.runner_up_probability)}`);
  const figures = [
    figure(sighting, "This one", signal),
    earlier && figure(earlier, personLink(identity), signal),
    rival && figure(rival, [personLink(rival.identity), chance], signal),
  ];
  return html(
    "article.card.doubt",
    { "data-place": true, tabindex: -1 },
    html("div.spread", {}, html("h2", {}, `Is this person ${identity}?`), sureness(link)),
    html("div.figures", {}, figures),
    html(
      "div.lines.quiet.small",
      {},
      reasons(link).map((reason) => html("span", {}, reason)),
    ),
    may("correct") && choices(sighting, rival),
  );
}

function correctionRow({ number, action, identity, origins, tracks, time, actor, state }) {
  const what = {
    confirm: "Confirmed a sighting of ",
    merge: `Merged ${origins.join(", ")} into `,
    split: `Split ${counted(tracks, "sighting")} off ${origins.join(", ")} as `,
  }[action];
  const standing =
    may("correct") && button("Undo", () => undo(number), "plain", { "aria-label": `Undo correction ${number}` });
  const status = state === "standing" ? standing : html("span.badge", {}, state === "undone" ? "Undone" : "Lapsed");
  return tableRow([number, [what, personLink(identity)], actor, moment(time), status]);
}

export async function reviewPage({ signal }) {
  const [doubts, corrections] = await Promise.all([get("doubts", PAGE), get("corrections", PAGE)]);
  const [grid, rows] = [html("div.doubts"), html("tbody")];
  const open = [
    grid,
    pager(doubts, "doubts", PAGE, (items) => grid.append(...items.map((each) => doubtCard(each, signal)))),
  ];
  return [
    heading("Review", doubts.total > 0 && html("p.quiet", {}, `${counted(doubts.total, "link")} less than 90% sure`)),
    doubts.items.length ? open : empty("Nothing to review", "Links that are less than 90% sure appear here."),
    corrections.items.length > 0 && [
      html("h2.section", {}, "Corrections"),
      table(["No.", "What", "By", "When", "State"], rows),
      pager(corrections, "corrections", PAGE, (items) => rows.append(...items.map(correctionRow))),
    ],
  ];
}
