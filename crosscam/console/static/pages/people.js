import { get, getFiltered } from "../api.js";
import { html } from "../dom.js";
import { counted, moment } from "../format.js";
import { thumbnail } from "../pictures.js";
import { cameraField, empty, filterQuery, form, go, heading, pager, periodFields } from "../widgets.js";

/** A person's card. `lines` are the small print under their number. */
export function personCard(identity, sighting, lines, signal, mark) {
  const title = html("strong", {}, `Person ${identity}`);
  const print = lines.map((line) => html("span.quiet.small.cut", { title: line }, line));
  const link = { href: `#/people/${identity}` };
  return html("a.card.person", link, thumbnail(sighting, signal), html("span.inside", {}, title, print), mark);
}

export async function peoplePage({ query, signal, watch }) {
  const filters = filterQuery(query);
  const [cameras, first] = await Promise.all([get("cameras"), getFiltered("identities", filters)]);
  watch((event) => !filters.until && (!filters.camera || event.camera === filters.camera));
  const fields = [cameraField(cameras, query), periodFields(cameras, query)];
  const top = heading(
    "People",
    form(fields, "Filter", (values) => go("people", values)),
  );
  if (first.error) return [top, empty(first.error.message)];
  if (!first.items.length && !first.next) {
    if (Object.values(filters).some(Boolean)) return [top, empty("Nobody was seen there and then")];
    return [top, empty("Nobody has been seen yet", "People appear here as Crosscam reads recordings or live cameras.")];
  }
  const grid = html("div.people");
  const card = (person) => {
    const lines = [person.cameras.join(", "), moment(person.end)];
    const mark = html("span.badge", { title: counted(person.tracks, "sighting") }, `${person.tracks}×`);
    return personCard(person.identity, person.thumbnail, lines, signal, mark);
  };
  return [top, grid, pager(first, "identities", filters, (items) => grid.append(...items.map(card)))];
}
