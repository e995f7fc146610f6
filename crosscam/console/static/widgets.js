// The parts that several pages share.

import { get, withQuery } from "./api.js";
import { fill, html } from "./dom.js";
import { isDated, isDoubtful, percent } from "./format.js";
import { busy } from "./notices.js";

export const refresh = () => dispatchEvent(new Event("refresh"));

export function go(path, query) {
  const hash = `#/${withQuery(path, query)}`;
  if (location.hash === hash) refresh();
  else location.hash = hash;
}

export const personLink = (identity) => html("a", { href: `#/people/${identity}` }, `Person ${identity}`);

export const heading = (title, ...tools) => html("header.heading", {}, html("h1", {}, title), tools);

export const empty = (title, advice) => html("div.empty", {}, html("h2", {}, title), advice && html("p", {}, advice));

export const field = (label, control) => html("label.field", {}, html("span", {}, label), control);

/** A button that runs `work`. It looks busy and ignores presses meanwhile, and reports a failure. */
export function button(label, work, kind = "plain", attributes = {}) {
  const element = html(`button.${kind}`, { type: "button", ...attributes, onclick: () => busy(element, work) }, label);
  return element;
}

export function select(name, options, chosen) {
  const items = options.map(([value, label]) => html("option", { value, selected: value === chosen }, label));
  return html("select", { name }, items);
}

export function sureness(link) {
  if (!link) return null;
  if (link.correction) return html("span.badge", {}, link.probability === null ? "Corrected" : "Confirmed");
  return html(isDoubtful(link) ? "span.badge.warning" : "span.badge.good", {}, percent(link.probability));
}

export const tableRow = (cells, tag = "td") =>
  html(
    "tr",
    {},
    cells.map((cell) => html(tag, {}, cell)),
  );

export function table(columns, body) {
  const head = html("thead", {}, tableRow(columns, "th"));
  return html("div.card.scrolls", { tabindex: 0 }, html("table", {}, head, body));
}

/** A button that fetches the pages after `first`. `add` gets each page's items, the first's too. */
export function pager(first, path, query, add) {
  const holder = html("div.more");
  const show = (page) => {
    add(page.items);
    cursor = page.next;
    if (!cursor) fill(holder);
  };
  let cursor;
  fill(
    holder,
    button("Show more", async () => show(await get(path, { ...query, after: cursor }))),
  );
  show(first);
  return holder;
}

/** Turns the filter fields into a query. A time into undated files may be typed as it is shown: 0:01:30. */
export function filterQuery({ camera, since, until }) {
  const isClock = (text) => /^\d+(:\d+){1,2}(\.\d+)?$/.test(text);
  const seconds = (text) => (isClock(text) ? text.split(":").reduce((sum, part) => 60 * sum + Number(part), 0) : text);
  return { camera, since: seconds(since?.trim()), until: seconds(until?.trim()) };
}

export function cameraField(cameras, values) {
  const options = [["", "All cameras"], ...cameras.map(({ name }) => [name, name])];
  return field("Camera", select("camera", options, values.camera));
}

export function timeField(label, name, dated, values) {
  const kind = dated ? { type: "datetime-local" } : { placeholder: "0:00:00", size: 9 };
  return field(label, html("input", { name, value: values[name], ...kind }));
}

export function periodFields(cameras, values) {
  const dated = !cameras.length || cameras.some((camera) => isDated(camera.last_time));
  return [timeField("From", "since", dated, values), timeField("To", "until", dated, values)];
}

export function form(fields, label, submit) {
  const send = html("button.plain", {}, label);
  const onsubmit = (event) => {
    event.preventDefault();
    busy(send, () => submit(Object.fromEntries(new FormData(event.target))));
  };
  return html("form.fields", { onsubmit }, fields, send);
}
