// Picks a space by the start of its name. A tenant may have too many to list.

import { AS_IT_IS, oneAtATime } from "./api.js";
import { el, fill } from "./dom.js";

const SHOWN = 50;

/** A cursor just before the names that start with `prefix`. The API sorts them by code point. */
function cursorBefore(prefix) {
  const points = [...prefix];
  if (!points.length) return null;
  const lower = String.fromCodePoint(Math.max(0, points.pop().codePointAt(0) - 1));
  // A cursor has to be a valid name, so in these cases it starts further back.
  if (/[\p{Cc}\p{Cs}]/u.test(lower)) return points.join("") || null;
  return [...points, lower, "\u{10ffff}"].slice(0, 512).join("");
}

async function namesStarting(call, prefix) {
  const names = [];
  let cursor = cursorBefore(prefix);
  do {
    const page = await call("spaces", { ...AS_IT_IS, cursor });
    names.push(...page.items.filter((name) => name.startsWith(prefix)));
    cursor = page.cursor;
  } while (cursor && names.length <= SHOWN && (cursor < prefix || cursor.startsWith(prefix)));
  return names;
}

export function addPicker({ name: input, popup, options, hint }, call, onPick) {
  let current = "";
  let prefix = "";
  let names = [];
  let active = -1;

  const look = oneAtATime(async (outrun) => {
    let note = "";
    try {
      names = await namesStarting(call, prefix);
      if (names.length > SHOWN) note = `The first ${SHOWN}. Type more of the name to narrow them.`;
      if (!names.length)
        note = prefix ? "No space's name starts like that." : "This token can read no space yet.";
    } catch (error) {
      [names, note] = [[], error.message];
    }
    if (outrun()) names = [];
    else hint.textContent = note;
    [names, active] = [names.slice(0, SHOWN), -1];
    draw();
  });

  function draw() {
    const option = (name, index) =>
      el(
        "li.clipped",
        {
          id: `space-${index}`,
          role: "option",
          "aria-selected": index === active,
          onclick: () => pick(name),
        },
        name,
      );
    fill(options, names.map(option));
    input.setAttribute("aria-activedescendant", active < 0 ? "" : `space-${active}`);
    options.children[active]?.scrollIntoView({ block: "nearest" });
  }

  function open(typed) {
    [prefix, active] = [typed, -1];
    popup.hidden = false;
    input.setAttribute("aria-expanded", true);
    look();
  }

  function close() {
    popup.hidden = true;
    input.setAttribute("aria-expanded", false);
    input.value = current;
  }

  function pick(name) {
    current = name;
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
      active = Math.min(names.length - 1, Math.max(0, active + step));
      draw();
    } else if (event.key === "Escape") close();
    else if (event.key === "Enter" && !popup.hidden) {
      const matches = names.filter((name) => name.startsWith(input.value));
      const name = names[active] ?? (matches.length === 1 ? matches[0] : input.value);
      if (name) pick(name);
    } else return;
    event.preventDefault();
  };

  return {
    show(space) {
      current = input.value = space ?? "";
      if (!space) input.focus();
    },
  };
}
