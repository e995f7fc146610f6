import { get, withQuery } from "../api.js";
import { fill, html } from "../dom.js";
import { counted, duration, moment } from "../format.js";
import { frame } from "../pictures.js";
import { empty, heading, refresh } from "../widgets.js";

const UPDATE_MILLISECONDS = 2000;
const HEALTH = {
  live: ["Live", "good"],
  silent: ["Silent", "bad"],
  reading: ["Reading", "good"],
  unfinished: ["Unfinished", "warning"],
  recorded: ["Recorded", "neutral"],
};

function facts(camera) {
  if (camera.health === "live") return `${duration(camera.delay)} behind · ${camera.in_view} in view`;
  return `${camera.health === "silent" ? "Last heard" : "Up to"} ${moment(camera.last_time)}`;
}

/** A camera's card. `update` takes its status, and fetches a picture if that has changed and the card is in view. */
function cameraCard(name, signal) {
  const [screen, badge, line] = [html("div.screen"), html("span"), html("span.quiet")];
  const link = html("a", { href: `#/${withQuery("people", { camera: name })}` });
  const title = html("div.spread", {}, html("h2.cut", { title: name }, name), badge);
  const element = html(
    "article.card.camera",
    {},
    screen,
    html("div.inside", {}, title, html("p.spread.small", {}, line, link)),
  );
  let [status, shown, inView, loading] = [null, null, false, false];

  async function showPicture() {
    const { health, last_time } = status;
    if (!inView || loading || shown === `${health} ${last_time}`) return;
    loading = true;
    try {
      const picture = await get("cameras/picture", { camera: name }, { signal });
      const absent = { live: "Waiting for a picture", silent: "No signal" }[health] ?? "No recording at hand";
      fill(screen, picture ? frame(picture, `${name} at ${moment(picture.time)}`) : absent);
      shown = `${health} ${last_time}`;
    } catch (error) {
      fill(screen, error.message);
    }
    loading = false;
  }

  const observer = new IntersectionObserver((entries) => {
    inView = entries.at(-1).isIntersecting;
    showPicture();
  });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());

  function update(camera) {
    const [label, tone] = HEALTH[(status = camera).health];
    fill(badge, label).className = `badge ${tone}`;
    fill(line, facts(camera));
    fill(link, counted(camera.sightings, "sighting"));
    showPicture();
  }
  return { element, update };
}

export async function camerasPage({ signal }) {
  const cameras = await get("cameras", {}, { signal });
  const cards = new Map(cameras.map(({ name }) => [name, cameraCard(name, signal)]));
  const update = (latest) => {
    if (latest.every(({ name }) => cards.has(name))) latest.forEach((camera) => cards.get(camera.name).update(camera));
    else refresh();
  };
  update(cameras);
  // A failure needs no message here: the event stream fails too, and the top bar shows that.
  const poll = () => document.hidden || get("cameras", {}, { signal }).then(update, () => {});
  const timer = setInterval(poll, UPDATE_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
  const grid = html(
    "div.cameras",
    {},
    [...cards.values()].map((card) => card.element),
  );
  const none = empty("No cameras yet", "They appear here once Crosscam has read a recording or a live camera.");
  return [heading("Cameras"), cameras.length ? grid : none];
}
