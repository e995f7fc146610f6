// A journey as a lane for each camera, with a bar for each sighting and a line for each link.

import { html, svg } from "../dom.js";
import { clock, day, isDated, isDoubtful, moment } from "../format.js";

const LONGEST_DRAWN_SECONDS = 120;

/** Gives each start and end its share of the width. A long stretch is shortened, or a day would hide every bar. */
function axis(sightings) {
  const times = [...new Set(sightings.flatMap((each) => [each.start, each.end]))].sort((a, b) => a - b);
  const offsets = new Map();
  let [total, shortened] = [0, false];
  times.forEach((time, index) => {
    const stretch = index && time - times[index - 1];
    shortened ||= stretch > LONGEST_DRAWN_SECONDS;
    offsets.set(time, (total += Math.min(stretch, LONGEST_DRAWN_SECONDS)));
  });
  return { at: (time) => (100 * offsets.get(time)) / (total || 1), first: times[0], last: times.at(-1), shortened };
}

function timeline(sightings, choose) {
  const cameras = [...new Set(sightings.map((each) => each.camera))];
  const { at, first, last, shortened } = axis(sightings);
  const level = (sighting) => (100 * (cameras.indexOf(sighting.camera) + 0.5)) / cameras.length;
  const links = sightings.slice(1).map((later, index) => {
    const earlier = sightings[index];
    const [from, to] = [at(Math.min(earlier.end, later.start)), at(later.start)];
    const middle = (from + to) / 2;
    const d = `M${from},${level(earlier)} C${middle},${level(earlier)} ${middle},${level(later)} ${to},${level(later)}`;
    return svg("path", { d, class: isDoubtful(later.link) && "doubtful" });
  });
  // The bars are left out of the tab order, because the list below them offers the same actions.
  const bars = sightings.map((each) => {
    const style = { left: `${at(each.start)}%`, width: `${at(each.end) - at(each.start)}%`, top: `${level(each)}%` };
    const title = `${each.camera}, ${moment(each.start)}`;
    const attributes = { style, title, tabindex: -1, "data-id": each.id, onclick: () => choose(each) };
    return html(isDoubtful(each.link) ? "button.doubtful" : "button", attributes);
  });
  const label = isDated(first) && day(first) !== day(last) ? moment : clock;
  return html(
    "figure.card.timeline",
    { "aria-label": "Timeline" },
    html(
      "div.names",
      {},
      cameras.map((name) => html("span.cut", { title: name }, name)),
    ),
    html("div.lanes", {}, svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, links), bars),
    html("div.scale.spread.quiet.small", {}, html("span", {}, label(first)), html("span", {}, label(last))),
    shortened && html("figcaption.quiet.small", {}, "Stretches of over two minutes are drawn shorter."),
  );
}

export const timelines = (groups, choose) => groups.map((sightings) => timeline(sightings, choose));
