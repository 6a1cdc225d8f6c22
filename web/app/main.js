import { onCallerChange, signedIn } from "./api/caller.js";
import { App } from "./layout/app.js";
import { SignIn } from "./layout/sign_in.js";
import { h, mount, redraw } from "./ui/html.js";

onCallerChange(redraw);
addEventListener("hashchange", redraw);
mount(/** @type {Element} */ (document.getElementById("app")), () =>
  signedIn() ? h(App, {}) : h(SignIn, {}),
);
