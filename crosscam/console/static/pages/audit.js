import { get } from "../api.js";
import { html } from "../dom.js";
import { moment } from "../format.js";
import { empty, heading, pager, personLink, table, tableRow } from "../widgets.js";

function entryRow({ time, actor, via, action, identities, detail }) {
  const people = identities.map((identity) => [html("a", { href: `#/people/${identity}` }, identity), " "]);
  const badge = html(action === "forget" ? "span.badge.bad" : "span.badge", {}, action);
  return tableRow([moment(time), actor, via, badge, people, detail]);
}

export async function auditPage() {
  const [held, first] = await Promise.all([get("holds"), get("audit")]);
  const holds = held.flatMap(({ identity, holds }) =>
    holds.map(({ reason, actor, time }) => tableRow([personLink(identity), reason, actor, moment(time)])),
  );
  const rows = html("tbody");
  const log = [
    table(["When", "Who", "Through", "Action", "People", "Detail"], rows),
    pager(first, "audit", {}, (items) => rows.append(...items.map(entryRow))),
  ];
  return [
    heading("Audit"),
    html("h2.section", {}, "Holds"),
    holds.length
      ? table(["Who", "Reason", "By", "Since"], html("tbody", {}, holds))
      : html("p.quiet", {}, "Nobody is held."),
    html("h2.section", {}, "Log"),
    first.items.length ? log : empty("Nothing has been logged yet"),
  ];
}
