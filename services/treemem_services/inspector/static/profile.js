// The profile panel. It shows what `profile` tells an agent about the user today, with a link to each memory.

import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { el, setChildren } from "./dom.js";
import { badge, capitalise, formatCount, isProbablyChanged, textOf } from "./format.js";

/** Sets up the panel. `select(id)` is called when a memory is clicked. */
export function addProfile({ profile: body, profileBudget, profileSize }, call, select) {
  let drawnReply = "";

  const entry = (node) =>
    el(
      "li",
      {},
      el(
        "button.reference",
        { dir: "auto", onclick: () => select(node.id) },
        textOf(node),
        node.type === "constraint" && [" ", badge("constraint")],
        node.pinned && [" ", badge("pinned")],
        isProbablyChanged(node) && [" ", el("span.badge.pending", {}, "probably changed")],
      ),
    );

  function draw({ text, nodes, tokens, notices }) {
    const byCategory = Map.groupBy(nodes, (node) => capitalise(node.category ?? "other"));
    const wasOpen = body.querySelector("details")?.open ? "" : null;
    profileSize.textContent = nodes.length ? formatCount(tokens, "token") : "";
    setChildren(
      body,
      notices.map((notice) => el("p.note", {}, capitalise(notice))),
      !nodes.length && el("p.empty.muted", {}, "Nothing is known about the user yet."),
      [...byCategory].map(([name, memories]) => [
        el("h2", {}, name),
        el("ol", { "aria-label": name }, memories.map(entry)),
      ]),
      text && el("details", { open: wasOpen }, el("summary", {}, "As an agent gets it"), el("p.prose", {}, text)),
    );
  }

  const refresh = oneAtATime(async () => {
    try {
      const reply = await call("profile", { ...WITHOUT_WAITING, budget: Number(profileBudget.value) });
      // Drawing the same again would take the focus from a keyboard user.
      const summary = JSON.stringify([reply.text, reply.notices, reply.nodes.map((node) => node.position)]);
      if (summary !== drawnReply) draw(reply);
      drawnReply = summary;
    } catch (error) {
      drawnReply = profileSize.textContent = "";
      setChildren(body, el("p.problem", {}, `The profile could not be read. ${error.message}.`));
    }
  });

  profileBudget.onchange = refresh;
  return { refresh };
}
