/** Gathers a streamed reply while it passes through. */

import type { Content, StreamPart } from "./messages.js";

/**
 * Returns a stream of the same parts, which calls `observe` once with the reply when it ends.
 *
 * A stream that is cancelled, aborted or broken gives what it had until then. If that is nothing, the call
 * has failed, and `observe` is not called.
 */
export function observedStream(
  stream: ReadableStream<StreamPart>,
  observe: (reply: Content[]) => Promise<void>,
  signal: AbortSignal | undefined,
): ReadableStream<StreamPart> {
  const reader = stream.getReader();
  const reply = new StreamedReply();
  let observing: Promise<void> | undefined;
  let isCancelled = false;

  function end(): Promise<void> {
    signal?.removeEventListener("abort", end);
    return (observing ??=
      reply.content.length > 0 || reply.isWhole ? observe(reply.content) : Promise.resolve());
  }
  signal?.addEventListener("abort", end);

  return new ReadableStream(
    {
      async pull(controller) {
        const next = await reader.read().catch(async (error) => {
          await end();
          throw error;
        });
        if (!next.done) {
          reply.add(next.value);
          return controller.enqueue(next.value);
        }
        await end();
        if (!isCancelled) controller.close();
      },
      async cancel(reason) {
        isCancelled = true;
        await Promise.all([reader.cancel(reason), end()]);
      },
    },
    { highWaterMark: 0 },
  );
}

/** The content of a reply so far. A tool call counts only once it is complete. */
class StreamedReply {
  readonly content: Content[] = [];
  /** Whether the model has finished, and not with an error. */
  isWhole = false;
  readonly #openTexts = new Map<string, { type: "text"; text: string }>();

  add(part: StreamPart): void {
    switch (part.type) {
      case "text-delta":
        return this.#addText(part.id, part.delta);
      case "text-end":
        this.#openTexts.delete(part.id);
        return;
      case "tool-call":
      case "tool-result":
      case "file":
        this.content.push(part);
        return;
      case "finish":
        this.isWhole = part.finishReason.unified !== "error";
    }
  }

  #addText(id: string, delta: string): void {
    const open = this.#openTexts.get(id);
    if (open) {
      open.text += delta;
    } else if (delta) {
      const text = { type: "text" as const, text: delta };
      this.#openTexts.set(id, text);
      this.content.push(text);
    }
  }
}
