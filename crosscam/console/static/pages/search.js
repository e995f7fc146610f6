import { get, session } from "../api.js";
import { fill, html } from "../dom.js";
import { moment } from "../format.js";
import { marked } from "../pictures.js";
import { button, cameraField, empty, filterQuery, form, heading, periodFields } from "../widgets.js";
import { personCard } from "./people.js";

const CANDIDATES = 12;

/** The latest picture, box and filters, so that going back from a candidate finds them. They are never saved. */
let last = {};

export function clearSearch() {
  if (last.url) URL.revokeObjectURL(last.url);
  last = {};
}

export async function searchPage({ signal }) {
  const cameras = await get("cameras");
  const [preview, results] = [html("div.preview"), html("div.results", { "aria-live": "polite" })];
  const upload = (path, query) => get(path, query, { method: "POST", body: last.file, signal });
  let turn = 0;

  /** Shows what `work` returns, unless something newer has begun by then. */
  async function report(waiting, work) {
    const own = ++turn;
    fill(results, html("div.empty", { "aria-busy": "true" }, html("p", {}, waiting)));
    const content = await work(() => own === turn).catch((error) => empty(error.message));
    if (own === turn) fill(results, content);
  }

  function candidateCard({ identity, sighting, similarity }) {
    const mark = html("span.badge", { title: "Similarity" }, similarity.toFixed(2));
    return personCard(identity, sighting.id, [sighting.camera, moment(sighting.start)], signal, mark);
  }

  function searchFor(box) {
    last.box = box;
    preview.querySelectorAll(".box").forEach((each, index) => (each.ariaPressed = last.found.boxes[index] === box));
    return report("Searching", async () => {
      const found = await upload("search", { ...filterQuery(last.filters ?? {}), box: box.join(), limit: CANDIDATES });
      if (!found.length) return empty("Nobody was seen there and then");
      const note = "The most alike come first. They are candidates: the person may not be among them.";
      return [html("p.quiet", {}, note), html("div.people", {}, found.map(candidateCard))];
    });
  }

  function offerChoice() {
    const { width, height, boxes } = last.found;
    const marks = boxes.map((box, index) => {
      const attributes = {
        type: "button",
        "aria-label": `Search for figure ${index + 1}`,
        onclick: () => searchFor(box),
      };
      return [box, html("button.box", attributes, boxes.length > 1 && html("span", {}, index + 1))];
    });
    const picture = marked(last.url, "Your picture", last.found, marks);
    fill(preview, html("div.screen", { style: { "--ratio": width / height } }, picture));
    if (last.box || boxes.length === 1) return void searchFor(last.box ?? boxes[0]);
    if (boxes.length) return empty(`There are ${boxes.length} people in the picture`, "Choose the one to look for.");
    return empty(
      "Nobody was found in the picture",
      button("Search with all of it", () => searchFor([0, 0, width, height])),
    );
  }

  function take(file) {
    if (!file) return;
    const { filters } = last;
    clearSearch();
    last = { file, filters, url: URL.createObjectURL(file) };
    input.value = ""; // So that the same file can be chosen again.
    fill(preview);
    report("Looking for people", async (isLatest) => {
      if (file.size > session.upload_bytes)
        return empty(`That file is over the limit of ${session.upload_bytes / 1e6} MB.`);
      const found = await upload("search/people");
      if (!isLatest()) return null;
      last.found = found;
      return offerChoice();
    });
  }

  function onDrop(event) {
    event.preventDefault();
    take(event.dataTransfer.files[0]);
  }

  addEventListener("dragover", (event) => event.preventDefault(), { signal });
  addEventListener("drop", onDrop, { signal });
  addEventListener("paste", (event) => take(event.clipboardData.files[0]), { signal });

  function applyFilters(values) {
    last.filters = values;
    return last.box && searchFor(last.box);
  }

  const input = html("input", { type: "file", accept: "image/*", onchange: () => take(input.files[0]) });
  const words = [
    html("strong", {}, "Choose a picture"),
    html("span.quiet.small", {}, "or drop or paste one. It is not kept."),
  ];
  const fields = [cameraField(cameras, last.filters ?? {}), periodFields(cameras, last.filters ?? {})];
  const first = last.found
    ? offerChoice()
    : empty("Who looks like this?", "Search compares clothing and build, not faces.");
  if (first) fill(results, first);
  return [
    heading("Search", form(fields, "Filter", applyFilters)),
    html("div.search", {}, html("div", {}, html("label.drop", {}, input, words), preview), results),
  ];
}
