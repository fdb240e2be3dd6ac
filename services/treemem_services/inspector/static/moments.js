// Loads a space's outlines: today's, that of the moment on the screen, and the baseline that it is compared with.

import { WITHOUT_WAITING, oneAtATime } from "./api.js";
import { indexOutline } from "./outline.js";

/**
 * Starts at `firstMoment`. A moment is `{event}`, `{as_of}`, or null for now.
 *
 * `onToday(outline)` is called with each outline of the present, wherever the slider is. `onLoaded(state)` is
 * called after each load, with the outline to be `shown`, the `baseline`, any `error`, and `isLatest`, which is
 * false if the user has asked for another moment since.
 */
export function trackMoments(call, firstMoment, { onToday, onBusy, onLoaded }) {
  let wanted = firstMoment;
  let today = null;
  let shown = null;
  let baseline = null;
  let moved = false; // whether `wanted` has yet to be loaded
  let nextBaseline = null; // takes effect if that load succeeds
  let failedMove = null; // the `moment` that could not be loaded, and the `error`
  let isTodayStale = true;
  let erasures = 0; // how often text may have been erased; an outline fetched at a lower count may still hold it

  async function fetchOutline(moment) {
    const fetchedAt = erasures;
    return { ...indexOutline(await call("outline", { ...WITHOUT_WAITING, ...moment }), moment), fetchedAt };
  }
  const isStale = (outline) => outline.fetchedAt < erasures;
  // The baseline's texts are on the screen only for the nodes that had not been written yet.
  const showsStaleBaseline = () => baseline && isStale(baseline) && !shown.live && baseline.event > shown.event;

  /** Loads the moment that is wanted. If that fails, the page stays where it is, unless that may show erased text. */
  async function loadWanted() {
    const [moment, isMove, movedFrom] = [wanted, moved, nextBaseline];
    moved = false;
    try {
      if (!moment) shown = today;
      else if (isMove || !shown || isStale(shown)) shown = await fetchOutline(moment);
      if (isMove) [baseline, failedMove] = [movedFrom, null];
      if (showsStaleBaseline()) baseline = await fetchOutline({ as_of: baseline.last.position });
    } catch (error) {
      failedMove = { moment, error };
      if (!shown || shown.live || isStale(shown)) shown = today;
      if (showsStaleBaseline()) baseline = null;
      if (!moved) wanted = shown.moment;
    }
  }

  const load = oneAtATime(async () => {
    let error = null;
    if (isTodayStale) {
      isTodayStale = false;
      try {
        const before = today;
        today = await fetchOutline(null);
        // When the whole space is erased, its past goes too.
        if (before && before.erased_at !== today.erased_at) [wanted, baseline, nextBaseline] = [null, today, null];
        else if (before) baseline ??= shown?.live ? before : null;
        // A past outline also describes the slider, which grows.
        if (shown) Object.assign(shown, { events: today.events, snapshots: today.snapshots });
        onToday(today);
      } catch (failure) {
        [error, isTodayStale] = [failure, true];
      }
    }
    if (today) await loadWanted();
    onLoaded({ shown, baseline, error: error ?? failedMove?.error, isLatest: !moved || !today });
  });

  /** Moves to a moment. During a drag, changes are counted from where it began, however many trees it passes. */
  function goTo(moment, midDrag = false) {
    [wanted, moved] = [moment, true];
    if (!midDrag) nextBaseline = shown;
    isTodayStale ||= !moment;
    onBusy();
    return load();
  }

  /** Loads today's outline again and, with `pastToo`, the past ones. The baseline stays at its event. */
  function refresh(pastToo = false) {
    isTodayStale = true;
    if (pastToo) erasures += 1;
    return load();
  }

  return {
    goTo,
    refresh,
    /** Repeats whatever failed last. */
    retry() {
      isTodayStale = true;
      return failedMove ? goTo(failedMove.moment) : refresh();
    },
    /** Loads today's outline again after an outage, and makes the move that it prevented. */
    recover() {
      if (failedMove?.error.isOutage) goTo(failedMove.moment);
      return refresh();
    },
  };
}
