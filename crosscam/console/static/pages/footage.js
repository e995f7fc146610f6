// One sighting's frame, video and crops.

import { blobUrl, get } from "../api.js";
import { fill, html } from "../dom.js";
import { period } from "../format.js";
import { notify } from "../notices.js";
import { frame, jpegUrl } from "../pictures.js";
import { button } from "../widgets.js";

const CLIP_SECONDS = 4;

/** Plays a sighting clip after clip, fetching each while the one before runs. */
async function play(sighting, screen, signal) {
  const video = html("video", { "aria-label": `Footage from ${sighting.camera}` });
  const clip = (since) => blobUrl(`sightings/${sighting.id}/clip`, { since }, { signal });
  const loadFrom = async (since, loading) => {
    URL.revokeObjectURL(video.src);
    Object.assign(video, { src: await loading, muted: true, controls: true, autoplay: true, playsInline: true });
    const later = since + CLIP_SECONDS;
    const next = later < sighting.end && clip(later).catch(() => null);
    const playNext = async () =>
      (await next) ? loadFrom(later, next) : notify("The rest cannot be played.", null, "failed");
    video.onended = next ? playNext : null;
  };
  await loadFrom(sighting.start, clip(sighting.start));
  signal.addEventListener("abort", () => URL.revokeObjectURL(video.src));
  fill(screen, video);
}

export function footagePanel(pageSignal) {
  const element = html("section.card.footage", { "aria-label": "Footage" });
  let showing = new AbortController();

  async function show(sighting) {
    showing.abort();
    showing = new AbortController();
    const signal = AbortSignal.any([pageSignal, showing.signal]);
    const [screen, tools, strip] = [html("div.screen"), html("span"), html("div.crops")];
    const when = html("p.quiet.small", {}, period(sighting.start, sighting.end));
    const title = html("div.lines", {}, html("h2.cut", {}, sighting.camera), when);
    fill(element, html("div.spread", {}, title, tools), screen, strip);
    try {
      const read = (part) => get(`sightings/${sighting.id}/${part}`, {}, { signal });
      const [picture, crops] = await Promise.all([read("frame"), read("crops")]);
      fill(
        strip,
        crops.map((crop) => html("img", { src: jpegUrl(crop), alt: "A stored crop" })),
      );
      fill(screen, picture ? frame(picture, `A frame from ${sighting.camera}`) : "No recording is at hand.");
      screen.classList.toggle("absent", !picture);
      fill(tools, picture && button("Play", () => play(sighting, screen, signal)));
    } catch (error) {
      fill(screen, error.message);
      screen.classList.add("absent");
    }
  }
  return { element, show };
}
