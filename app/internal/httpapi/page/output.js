// Shows one run in a job's view, with its whole error and what it printed.
// A read of output can take 10 s, so it goes on beside the view's refreshes.

import { actionButton } from "actions.js";
import { get, jobPath } from "api.js";
import { byId, html, isHeld, show } from "dom.js";
import { fullError, outcomeBadge, replicaName, small } from "parts.js";
import { SECOND, tickClock } from "time.js";
import { OUTPUT_MARK, dotted, plain, remark, took } from "words.js";

const WHY_MISSING = new Map([
  ["none", "No output: the run printed nothing, its output is not to be kept, or its leader crashed."],
  ["running", "The output is stored when the run ends. Until then, read the leader's log."],
  ["pending", "The leader has yet to write the output."],
  ["dropped", "The output was dropped, to make room for newer output."],
]);
const RETRY_PAUSE = 2 * SECOND;

// shown is the run on the page: its job, id and result, and the logs or the fault of
// the latest read. readAfter is when to read its output again, in performance.now()'s terms.
let shown = null;

// pickRun returns the ID that the address named, or else the job's last run. It does not
// go on to a newer run while the reader has the focus or selected text in this one.
function pickRun({ name, chosenRun, job, history }) {
  if (chosenRun) return chosenRun;
  const isBeingRead = isHeld(byId("output-run")) || isHeld(byId("output"));
  if (shown?.job === name && isBeingRead) return shown.id;
  return job?.last?.id ?? history.results.find(result => result.id)?.id;
}

// findResult prefers the history's, since the ledger keeps less of a long error.
function findResult(id, { job, history }) {
  const known = [...history.results, shown?.result, job?.last].filter(result => result?.id === id);
  const newest = Math.max(...known.map(result => result.started));
  return known.find(result => result.started === newest);
}

async function readOutput(run, role) {
  run.readAfter = Infinity;
  try {
    run.logs = await get(jobPath(run.job, "logs"), { id: run.id, role });
    run.fault = null;
  } catch (fault) {
    run.fault = fault;
  }
  const mayChange = run.fault ? run.fault.status !== 400 : ["running", "pending"].includes(run.logs.missing);
  if (mayChange) run.readAfter = performance.now() + RETRY_PAUSE;
  if (run === shown) drawRun();
}

function drawText() {
  const { id, logs, fault } = shown;
  if (!logs?.text) {
    let why = logs ? WHY_MISSING.get(logs.missing) ?? "No output." : "Reading the output…";
    if (fault) why = `The output cannot be read: ${fault.message}`;
    show(byId("output"), small(why));
    return;
  }
  const isNew = byId("output").querySelector("pre")?.dataset.key !== id;
  show(byId("output"),
    small(logs.truncated ? "Output, of which the beginning was not kept" : "Output"),
    html("pre", { class: "error", "data-key": id, tabindex: 0, role: "region", "aria-label": "Output" }, plain(logs.text)));
  if (isNew) { // the cause of a failure is most often at the end
    const text = byId("output").querySelector("pre");
    text.scrollTop = text.scrollHeight;
  }
}

function describeRun({ id, result, logs }) {
  if (!result) return [logs?.outcome && outcomeBadge(logs.outcome), small(id)];
  // An error need not repeat the output below it.
  const error = logs?.text && !logs.truncated ? result.error?.split(OUTPUT_MARK)[0] : result.error;
  return [
    outcomeBadge(result.outcome), dotted(`tick ${tickClock(result.tick)}`, took(result), remark(result)), " · ", replicaName(result.identity),
    small(id), fullError(error),
  ];
}

function drawRun() {
  show(byId("output-run"), html("div", { "data-key": shown.id }, describeRun(shown)));
  drawText();
}

// drawOutput returns the ID of the run that it shows, if the job has one.
export function drawOutput(data) {
  const id = pickRun(data);
  byId("output-card").hidden = !id;
  if (!id) return undefined;

  const result = findResult(id, data);
  const hasRunAgain = shown?.result && result?.key !== shown.result.key;
  if (shown?.id !== id || shown.job !== data.name || hasRunAgain) shown = { job: data.name, id, readAfter: 0 };
  shown.result = result;
  if (performance.now() >= shown.readAfter) readOutput(shown, data.role.role);

  const mayRunAgain = result && data.job && !data.job.disabled;
  show(byId("output-title"), data.chosenRun ? "Run" : "Last run");
  show(byId("output-buttons"), mayRunAgain && actionButton("run", "Run this tick again", { ...data, tick: result.tick }));
  drawRun();
  return id;
}
