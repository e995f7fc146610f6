import { signIn } from "../api.js";
import { fill, html } from "../dom.js";
import { field, form, refresh } from "../widgets.js";

export function signInPage(problem) {
  const kind = { type: "password", autocomplete: "current-password", required: true };
  const input = html("input", { name: "token", "data-first": true, ...kind });
  const alert = html("p.problem", { role: "alert" }, problem);
  const refused = (error) => {
    fill(alert, error.message);
    input.value = "";
  };
  const submit = ({ token }) => signIn(token.split("#token=").at(-1).trim()).then(refresh, refused);
  return html(
    "section.card.sign-in",
    {},
    html("img", { src: "static/icon.svg", alt: "" }),
    html("h1", {}, "Sign in"),
    html("p.quiet", {}, "Paste your token, or the link that Crosscam printed when it first served this site."),
    form(field("Token", input), "Sign in", submit),
    alert,
    html(
      "p.quiet.small",
      {},
      "No token? Whoever runs this site can make one with ",
      html("code", {}, "crosscam grant"),
      ".",
    ),
  );
}
