// Messages at the foot of the window, and dialogs.

import { fill, html } from "./dom.js";

const NOTICE_MILLISECONDS = 10_000;

export function notify(text, action, kind = "done") {
  const close = html("button.bare", { "aria-label": "Dismiss", onclick: () => notice.remove() }, "×");
  const notice = html(`div.notice.${kind}`, { role: kind === "failed" && "alert" }, html("p", {}, text), action, close);
  fill(document.getElementById("notices"), notice);
  if (kind === "done")
    setTimeout(() => notice.matches(":hover, :focus-within") || notice.remove(), NOTICE_MILLISECONDS);
}

/** Marks an element as busy while `work` runs. It is not disabled, since that would take the keyboard's focus away. */
export async function busy(element, work) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") notify(error.message, null, "failed");
  } finally {
    element.ariaBusy = null;
  }
}

/** Opens a modal dialog. With an `action`, it stays open until `work` has succeeded on the values of its fields. */
export function dialog(title, content, { action, kind = "primary", work } = {}) {
  const problem = html("p.problem", { role: "alert" });
  const close = html("button.plain", { type: "button", onclick: () => box.close() }, action ? "Cancel" : "Close");
  const send = action && html(`button.${kind}`, {}, action);
  const attempt = async (values) => {
    try {
      await work(values);
      box.close();
    } catch (error) {
      if (!box.open) throw error;
      fill(problem, error.message);
    }
  };
  const onsubmit = (event) => {
    event.preventDefault();
    busy(send, () => attempt(Object.fromEntries(new FormData(event.target))));
  };
  const body = html(
    "form",
    { onsubmit },
    html("h2", {}, title),
    content,
    problem,
    html("div.actions", {}, close, send),
  );
  const box = html("dialog", { "aria-label": title, onclose: () => box.remove() }, body);
  document.body.append(box);
  box.showModal();
}
