// Starts the page: picks the view that the address names, refreshes it, and warns when it is stale.
//
// A view has the id of its element, and these functions:
//
//   load(previous)        reads its data, with at least now, replica, role and history
//   draw(data, {stale})   brings its element up to date
//   title(data)           gives the tab's title
//   notes(data)           gives sentences for the foot of the page

import { setUpActions } from "actions.js";
import { addressWith, chosen } from "address.js";
import { byId, html, show } from "dom.js";
import { jobView } from "job.js";
import { overview } from "overview.js";
import { raiseRowLimit, replicaName } from "parts.js";
import { SECOND, ago, clock, setReplicaTime, zoneName } from "time.js";
import { setUpTimeline } from "timeline.js";
import { describeGap } from "words.js";

const LEAST_PAUSE = 2 * SECOND;
const MOST_PAUSE = 15 * SECOND;
// PATIENCE is how long an answer may take before the page warns.
const PATIENCE = 3 * SECOND;

// shown has the view that is drawn, its subject and its data. It is null until a load has succeeded.
let shown = null;
// fault is the error of the latest load, or null.
let fault = null;
// waitingSince is when the oldest unanswered load began, or null.
let waitingSince = null;
// loads numbers them, so that the answer of an earlier one is dropped.
let loads = 0;
let refreshTimer;

// subject tells apart the addresses that need other data than each other: a role's overview, or a job.
const subject = () => JSON.stringify([chosen("role"), chosen("job")]);

// whyStale returns "" while the replica answers.
function whyStale() {
  if (fault) return `The status cannot be read: ${fault.message}.`;
  const isLate = waitingSince !== null && performance.now() - waitingSince > PATIENCE;
  return isLate ? "The replica is slow to answer, or has stopped." : "";
}

function drawWarning() {
  let text = whyStale();
  if (text && shown) text += ` What follows is from ${clock(shown.data.now)}, and may be out of date.`;
  if (!text && shown?.data.history.fault) text = `The history cannot be read: ${shown.data.history.fault.message}`;
  byId("problem").hidden = !text;
  show(byId("problem"), text);
}

function draw() {
  drawWarning();
  if (!shown) return;
  const { view, data } = shown;
  const stale = whyStale() !== "";
  document.body.classList.toggle("stale", stale);
  document.title = `${stale ? "Out of date · " : ""}${view.title(data)} · leadcron`;
  for (const other of [overview, jobView]) byId(other.id).hidden = other !== view;
  show(byId("role"), data.role.role);
  show(byId("served"), "Served by ", replicaName(data.replica.identity), ` · updated ${stale ? ago(data.now) : clock(data.now)} · times in ${zoneName}`);
  view.draw(data, { stale });
  const notes = [...data.history.gaps.slice(0, 5).map(describeGap), ...view.notes(data)];
  show(byId("notes"), notes.filter(Boolean).map(note => html("p", {}, note)));
}

// moveFocus takes the reader to a view or a run that a link has opened, as a new page would.
function moveFocus(previous) {
  const isOtherSubject = previous?.subject !== shown.subject;
  if (shown.run && (isOtherSubject || previous.run !== shown.run)) {
    byId("output-card").focus();
  } else if (previous && isOtherSubject) {
    byId(shown.view.id).focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

// refresh loads and draws what the address names, and then plans the next refresh.
async function refresh() {
  clearTimeout(refreshTimer);
  loads++;
  const load = loads;
  const began = performance.now();
  waitingSince ??= began;

  const previous = shown;
  const next = { view: chosen("job") ? jobView : overview, subject: subject(), run: chosen("run") };
  let error = null;
  try {
    next.data = await next.view.load(previous?.subject === next.subject ? previous.data : null);
  } catch (caught) {
    error = caught;
  }
  if (load !== loads) return;

  waitingSince = null;
  fault = error;
  if (!error) {
    shown = next;
    setReplicaTime(next.data.now);
  }
  // Slow answers are asked for less often.
  const pause = Math.min(Math.max(5 * (performance.now() - began), LEAST_PAUSE), MOST_PAUSE);
  refreshTimer = setTimeout(refreshIfVisible, pause);
  draw();
  if (!error) moveFocus(previous);
}

function refreshIfVisible() {
  if (!document.hidden) refresh();
}

function followAddress() {
  if (byId("search").value !== chosen("search")) byId("search").value = chosen("search");
  refresh();
}

addEventListener("hashchange", followAddress);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", refreshIfVisible);
addEventListener("click", ({ target }) => {
  const table = target.closest("[data-more]")?.dataset.more;
  if (!table) return;
  raiseRowLimit(table);
  refresh();
});
// Typing replaces the address, so that Back does not go through each letter.
byId("search").addEventListener("input", ({ target }) => {
  location.replace(addressWith({ search: target.value }));
});
// Ages go on, and the warning appears, also when no answer comes.
setInterval(() => {
  if (!document.hidden) draw();
}, SECOND);

setUpTimeline();
setUpActions(refresh);
followAddress();
