import { download, get, getFiltered, may, post } from "../api.js";
import { confirm, merge, split } from "../correcting.js";
import { fill, html } from "../dom.js";
import { counted, duration, isDated, isDoubtful, moment, period, reasons } from "../format.js";
import { dialog, notify } from "../notices.js";
import { thumbnail } from "../pictures.js";
import { button, empty, field, filterQuery, form, go, pager, refresh, sureness, timeField } from "../widgets.js";
import { footagePanel } from "./footage.js";
import { timelines } from "./timeline.js";

function askToMerge({ identity }) {
  const input = html("input", { name: "other", type: "number", min: 1, required: true });
  const content = [
    html("p", {}, "They become one person, under the older number."),
    field("The other person's number", input),
  ];
  dialog(`Merge person ${identity}`, content, { action: "Merge", work: ({ other }) => merge(identity, Number(other)) });
}

/** After a refusal the page is drawn afresh, so that the next attempt is about the person as they now are. */
function showAfresh(error) {
  refresh();
  throw error;
}

function askForReason({ identity, etag }, action, text) {
  const input = html("input", { name: "reason", required: action === "Hold", maxlength: 1000 });
  const work = async ({ reason }) => {
    await post(`identities/${identity}/${action.toLowerCase()}`, { reason, etag }).catch(showAfresh);
    refresh();
  };
  dialog(`${action} person ${identity}`, [html("p", {}, text), field("Reason, for the audit log", input)], {
    action,
    work,
  });
}

const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

function askToErase({ identity, tracks, etag }) {
  const list = (lines) =>
    html(
      "ul",
      {},
      lines.map((line) => html("li", {}, withCode(line))),
    );
  const work = async () => {
    const done = await get(`identities/${identity}`, { etag }, { method: "DELETE" }).catch(showAfresh);
    go("people");
    const summary = html("p", {}, [`Erased with ${counted(done.tracks, "sighting")}.`, ...done.disks].join(" "));
    dialog(`Person ${done.identity} is erased`, [
      summary,
      html("h3", {}, "What remains elsewhere"),
      list(done.elsewhere),
    ]);
  };
  const text = `This erases ${counted(tracks, "sighting")}, with every picture and vector. Nothing undoes it.`;
  dialog(`Erase person ${identity}?`, html("p", {}, text), { action: "Erase for good", kind: "danger", work });
}

async function exportPerson({ identity }) {
  await download(`person-${identity}.zip`, `identities/${identity}/export`, {}, { method: "POST" });
  notify("Exported. A wrong link shows a stranger, so watch the videos before you hand them over.");
}

function tools(person) {
  const held = person.holds.length > 0;
  const [action, effect] = held
    ? ["Release", "What is past its retention is then erased."]
    : ["Hold", "Retention passes over a held person, and they cannot be erased."];
  return html(
    "div.actions",
    {},
    may("correct") && button("Merge with…", () => askToMerge(person)),
    may("manage") && [
      button("Export", () => exportPerson(person)),
      button(`${action}…`, () => askForReason(person, action, effect)),
      !held && button("Erase…", () => askToErase(person), "plain.risky"),
    ],
  );
}

function sightingRow(sighting, signal, choose, tickable) {
  const where = `${sighting.camera}, ${moment(sighting.start)}`;
  const length = sighting.in_view ? "in view now" : duration(sighting.end - sighting.start);
  const name = sighting.track !== sighting.id && ` · track ${sighting.track}`;
  const summary = html(
    "button.summary",
    { type: "button", onclick: choose },
    thumbnail(sighting.id, signal),
    html(
      "span.lines",
      {},
      html("span.title", {}, html("strong.cut", {}, sighting.camera), sureness(sighting.link)),
      html("span.small", {}, `${moment(sighting.start)} · ${length}`, name),
      reasons(sighting.link).map((reason) => html("span.quiet.small", {}, reason)),
    ),
  );
  const tick = tickable && html("input", { type: "checkbox", value: sighting.id, "aria-label": `Select ${where}` });
  const settle = may("correct") && isDoubtful(sighting.link) && button("Confirm", () => confirm(sighting));
  return html("li", { "data-place": true, tabindex: -1 }, summary, settle, tick);
}

function journey(person, first, filters, signal) {
  if (!first.items?.length) return empty(first.error?.message ?? "They were not seen after that");
  const [chart, title, list, footage] = [html("div"), html("h2"), html("ol.card.sightings"), footagePanel(signal)];
  const [sightings, rows] = [[], new Map()];
  const splittable = may("correct") && person.tracks > 1;
  const ticked = () => [...list.querySelectorAll(":checked")].map((box) => box.value);
  const splitOff = button("Split off the selected", () => split(person.identity, ticked()), "plain", {
    disabled: true,
  });
  list.addEventListener("change", () => (splitOff.disabled = !ticked().length));
  let chosen = first.items[0];

  function mark() {
    for (const [id, row] of rows) row.ariaCurrent = id === chosen.id ? "true" : null;
    for (const bar of chart.querySelectorAll("[data-id]"))
      bar.ariaCurrent = bar.dataset.id === chosen.id ? "true" : null;
  }

  function choose(sighting) {
    footage.show((chosen = sighting));
    mark();
    footage.element.scrollIntoView({ block: "nearest" });
  }

  const more = pager(first, `identities/${person.identity}/sightings`, filters, (items) => {
    sightings.push(...items);
    for (const each of items)
      rows.set(
        each.id,
        sightingRow(each, signal, () => choose(each), splittable),
      );
    // Times compare only within a timeline.
    const groups = [...Map.groupBy(sightings, (each) => each.timeline).values()];
    fill(
      list,
      groups.flat().map((each) => rows.get(each.id)),
    );
    fill(chart, timelines(groups, choose));
    fill(
      title,
      sightings.length < person.tracks ? `${sightings.length} of ${counted(person.tracks, "sighting")}` : "Sightings",
    );
    mark();
  });
  footage.show(chosen);
  const top = html("div.spread.section", {}, title, splittable && splitOff);
  return [chart, top, html("div.journey", {}, html("div", {}, list, more), footage.element)];
}

export async function personPage({ id, query, signal, watch }) {
  const address = `identities/${encodeURIComponent(id)}`;
  const filters = filterQuery(query);
  const person = await get(address); // First, so that its etag is no newer than anything else on the page.
  const first = await getFiltered(`${address}/sightings`, filters);
  const { identity, cameras, holds } = person;
  watch((event) => event.identity === identity || event.previous === identity);
  const facts = `${counted(person.tracks, "sighting")} in ${counted(cameras.length, "camera")}`;
  const title = html(
    "div",
    {},
    html("h1", {}, `Person ${identity}`),
    html("p.quiet", {}, `${facts} · ${period(person.start, person.end)}`),
  );
  const from = timeField("Sightings from", "since", isDated(person.end), query);
  return [
    html("header.heading", {}, html("div.portrait", {}, thumbnail(person.thumbnail, signal), title), tools(person)),
    Number(id) !== identity && html("p.banner", {}, `Person ${id} was merged into person ${identity}.`),
    holds.map((hold) => html("p.banner", {}, `Held by ${hold.actor} since ${moment(hold.time)}: ${hold.reason}`)),
    (first.next || query.since) &&
      html(
        "div.skip",
        {},
        form(from, "Show", (values) => go(`people/${identity}`, values)),
      ),
    journey(person, first, filters, signal),
  ];
}
