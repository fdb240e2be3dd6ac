// Follows a space's changes through /v1/watch, which sends them as server-sent events.
//
// A browser opens at most six connections to a host, and a stream keeps one. So a hidden tab closes its stream.

import { WITHOUT_WAITING, pause } from "./api.js";

const SILENCE_MS = 45_000; // three heartbeats
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 15_000;

/** Yields the `name` and `data` of each event in a response. EventSource cannot send a token or a body. */
async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  let fields = {};
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinishedLine + lines[0];
    unfinishedLine = lines.pop();
    for (const line of lines) {
      const [, name, value] = /^(\w+): ?(.*)$/s.exec(line) ?? [];
      if (name) fields[name] = value.trimEnd();
      else if (!line.trim()) {
        if (fields.data) yield { name: fields.event, data: JSON.parse(fields.data) };
        fields = {};
      }
    }
  }
}

/**
 * Follows the space until `signal` aborts.
 *
 * `onChange(change)` is called for each change. `onOpen()` is called whenever a stream has begun: it sends only
 * what happens from then on, so whatever the page loaded earlier must be loaded again.
 */
export function followChanges({ call, signal, onChange, onOpen }) {
  let stream = null; // aborts the current stream, and its retries
  let problem = "";

  async function readStream(ownSignal) {
    const connection = new AbortController();
    const abortIfSilent = () => setTimeout(() => connection.abort(), SILENCE_MS);
    let silence = abortIfSilent();
    let isOpen = false;
    try {
      const response = await call("watch", WITHOUT_WAITING, {
        streamUntil: AbortSignal.any([ownSignal, connection.signal]),
      });
      for await (const { name, data } of readEvents(response)) {
        clearTimeout(silence);
        silence = abortIfSilent();
        if (name === "error") problem = data.message; // if the token is at fault, the next call signs out
        else if (name === "change") onChange(data);
        else if (name === "position" && !isOpen) {
          [isOpen, problem] = [true, ""];
          onOpen();
        }
      }
    } catch (error) {
      if (!ownSignal.aborted) problem = isOpen ? "the connection broke" : error.message;
    }
    clearTimeout(silence);
    return isOpen;
  }

  async function restart() {
    stream?.abort();
    if (signal.aborted || document.hidden) return;
    const ownSignal = (stream = new AbortController()).signal;
    for (let delay = FIRST_RETRY_MS; !ownSignal.aborted; delay = Math.min(2 * delay, LONGEST_RETRY_MS)) {
      if (await readStream(ownSignal)) delay = FIRST_RETRY_MS;
      await pause(delay);
    }
  }

  document.addEventListener("visibilitychange", restart, { signal });
  signal.addEventListener("abort", restart);
  restart();
  return { restart, whyNotFollowing: () => problem && `Not following changes: ${problem}` };
}
