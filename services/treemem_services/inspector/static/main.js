// The token and the address.

import { connect } from "./api.js";
import { mount, onSubmit } from "./dom.js";
import { addPicker } from "./picker.js";
import { openSpace } from "./space.js";

const KEY = "treemem-token";
const app = document.getElementById("app");
let session = null;

const inAddress = () => new URLSearchParams(location.hash.slice(1));

/** A browser may forbid storage. The token then lasts until the page is reloaded. */
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function signOut(cause = "") {
  session?.close();
  session = null;
  stored((storage) => storage.removeItem(KEY));
  document.title = "treemem inspector";
  const parts = mount(app, "signed-out");
  parts.problem.textContent = cause;
  parts.token.focus();
  onSubmit(parts.form, () => signIn(parts.token.value));
}

function signIn(pasted) {
  const token = /^\s*(?:Bearer |(?:export )?TREEMEM_TOKEN=)?["']?([\w.-]+)["']?\s*$/.exec(pasted)?.[1];
  if (!token)
    return signOut("That is not a token: one has only letters, digits, dots, hyphens and underscores");
  session?.close();
  stored((storage) => storage.setItem(KEY, token));
  const parts = mount(app, "signed-in");
  const call = connect(token, (cause) => session === own && signOut(cause));
  const picker = addPicker(parts, call, (space) => (location.hash = new URLSearchParams({ space })));
  const own = {
    close() {},
    show(space) {
      own.close();
      document.title = space ? `${space} · treemem inspector` : "treemem inspector";
      picker.show(space);
      if (space) own.close = openSpace(parts, (route, body) => call(route, { space, ...body }));
    },
  };
  session = own;
  parts.signOut.onclick = () => signOut();
  own.show(inAddress().get("space"));
}

function followAddress() {
  const address = inAddress();
  const given = address.get("token");
  if (given !== null) {
    address.delete("token");
    history.replaceState(null, "", location.pathname + (address.size ? `#${address}` : ""));
  }
  if (session && !given && address.get("space")) return session.show(address.get("space"));
  const token = given || stored((storage) => storage.getItem(KEY));
  return token ? signIn(token) : signOut();
}

addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input:not([type=range])"))
    return;
  event.preventDefault();
  document.querySelector("input[type=search]")?.focus();
});
followAddress();
