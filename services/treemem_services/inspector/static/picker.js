// The box that picks a space by the start of its name, since a tenant may have too many spaces to list.

import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { el, setChildren } from "./dom.js";

const MAX_OPTIONS = 50;

/** Returns a cursor just before the names that start with `prefix`. The API sorts names by code point. */
function cursorBefore(prefix) {
  const characters = [...prefix];
  if (!characters.length) return null;
  const previousCharacter = String.fromCodePoint(Math.max(0, characters.pop().codePointAt(0) - 1));
  // A cursor has to be a valid name, so before a control character or a surrogate it starts further back.
  if (/[\p{Cc}\p{Cs}]/u.test(previousCharacter)) return characters.join("") || null;
  return [...characters, previousCharacter, "\u{10ffff}"].slice(0, 512).join("");
}

/** Pages through the spaces until it has more names than can be shown, or has passed the prefix. */
async function namesWithPrefix(call, prefix) {
  const names = [];
  let cursor = cursorBefore(prefix);
  do {
    const page = await call("spaces", { ...WITHOUT_WAITING, cursor });
    names.push(...page.items.filter((name) => name.startsWith(prefix)));
    cursor = page.cursor;
  } while (cursor && names.length <= MAX_OPTIONS && (cursor < prefix || cursor.startsWith(prefix)));
  return names;
}

/** Sets up the box as an ARIA combobox. `onPick(name)` is called when the user chooses a space. */
export function addPicker({ name: input, popup, options, hint }, call, onPick) {
  let openSpaceName = "";
  let prefix = "";
  let names = [];
  let highlighted = -1;

  const loadNames = oneAtATime(async (isOutdated) => {
    let note = "";
    try {
      names = await namesWithPrefix(call, prefix);
      if (names.length > MAX_OPTIONS)
        note = `The first ${MAX_OPTIONS}. Type more of the name to narrow them.`;
      if (!names.length)
        note = prefix ? "No space's name starts like that." : "This token can read no space yet.";
    } catch (error) {
      [names, note] = [[], error.message];
    }
    if (isOutdated()) names = [];
    else hint.textContent = note;
    [names, highlighted] = [names.slice(0, MAX_OPTIONS), -1];
    draw();
  });

  function draw() {
    const option = (name, index) =>
      el(
        "li.clipped",
        {
          id: `space-${index}`,
          role: "option",
          "aria-selected": index === highlighted,
          onclick: () => pick(name),
        },
        name,
      );
    setChildren(options, names.map(option));
    input.setAttribute("aria-activedescendant", highlighted < 0 ? "" : `space-${highlighted}`);
    options.children[highlighted]?.scrollIntoView({ block: "nearest" });
  }

  function open(typed) {
    [prefix, highlighted] = [typed, -1];
    popup.hidden = false;
    input.setAttribute("aria-expanded", true);
    loadNames();
  }

  function close() {
    popup.hidden = true;
    input.setAttribute("aria-expanded", false);
    input.value = openSpaceName;
  }

  function pick(name) {
    openSpaceName = name;
    close();
    onPick(name);
  }

  input.onfocus = () => {
    input.select();
    open("");
  };
  input.onclick = () => popup.hidden && open("");
  input.oninput = () => open(input.value);
  input.onblur = close;
  popup.onmousedown = (event) => event.preventDefault(); // or the input would blur before the click lands
  input.onkeydown = (event) => {
    if (event.isComposing) return; // these keys also choose among an input method's candidates
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && popup.hidden) open("");
    else if (step) {
      highlighted = Math.min(names.length - 1, Math.max(0, highlighted + step));
      draw();
    } else if (event.key === "Escape") close();
    else if (event.key === "Enter" && !popup.hidden) {
      const matches = names.filter((name) => name.startsWith(input.value));
      const name = names[highlighted] ?? (matches.length === 1 ? matches[0] : input.value);
      if (name) pick(name);
    } else return;
    event.preventDefault();
  };

  return {
    reload: () => popup.hidden || loadNames(),
    show(space) {
      openSpaceName = input.value = space ?? "";
      if (!space) input.focus();
    },
  };
}
