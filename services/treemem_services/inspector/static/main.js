// The page's entry point. It signs in with a token, and opens the space that the URL's fragment names.

import { readAddress, updateAddress } from "./address.js";
import { connect } from "./api.js";
import { mount, onSubmit } from "./dom.js";
import { showConnection } from "./health.js";
import { addPicker } from "./picker.js";
import { openSpace } from "./space.js";

const TOKEN_STORAGE_KEY = "treemem-token";
const app = document.getElementById("app");
let session = null;

/** Calls `use(sessionStorage)`. If the browser forbids storage, the token lasts only until the page is reloaded. */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

/** Forgets the token, and shows the sign-in form with the `cause`, if there is one. */
function signOut(cause = "") {
  session?.close();
  session = null;
  withStorage((storage) => storage.removeItem(TOKEN_STORAGE_KEY));
  document.title = "treemem inspector";
  const parts = mount(app, "signed-out");
  parts.problem.textContent = cause;
  parts.token.focus();
  onSubmit(parts.form, () => signIn(parts.token.value));
}

/** Starts a session. `pasted` is a token, which may come with `Bearer ` or `export TREEMEM_TOKEN=` before it. */
function signIn(pasted) {
  const token = /^\s*(?:Bearer |(?:export )?TREEMEM_TOKEN=)?["']?([\w.-]+)["']?\s*$/.exec(pasted)?.[1];
  if (!token)
    return signOut("That is not a token: one has only letters, digits, dots, hyphens and underscores");
  session?.close();
  withStorage((storage) => storage.setItem(TOKEN_STORAGE_KEY, token));
  const parts = mount(app, "signed-in");
  const onRefused = (cause) => session === newSession && signOut(cause);
  const call = connect(token, {}, onRefused);
  const picker = addPicker(parts, call, (space) => (location.hash = new URLSearchParams({ space })));
  let view = null; // aborts whatever the open space, or the lack of one, keeps running
  const newSession = {
    close: () => view?.abort(),
    show(space) {
      newSession.close();
      const { signal } = (view = new AbortController());
      document.title = space ? `${space} · treemem inspector` : "treemem inspector";
      picker.show(space);
      if (space) openSpace(parts, connect(token, { space }, onRefused), signal);
      else showConnection({ slot: parts.lagSlot, call, signal, onRecovered: picker.reload });
    },
  };
  session = newSession;
  parts.signOut.onclick = () => signOut();
  newSession.show(readAddress().get("space"));
}

/** Acts on `#token=…&space=…`. A token is taken out of the URL at once, so the address bar does not keep it. */
function applyFragment() {
  const params = readAddress();
  const tokenInUrl = params.get("token");
  updateAddress({ token: null });
  if (session && !tokenInUrl && params.get("space")) return session.show(params.get("space"));
  const token = tokenInUrl || withStorage((storage) => storage.getItem(TOKEN_STORAGE_KEY));
  return token ? signIn(token) : signOut();
}

addEventListener("hashchange", applyFragment);
// The key "/" moves to the search box, unless the user is typing.
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, input:not([type=range])");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping) return;
  event.preventDefault();
  document.querySelector("input[type=search]")?.focus();
});
applyFragment();
