// The view of one job: loads it, and draws it.

import { actionButton } from "actions.js";
import { addressOf, chosen, chosenAmong, roleChoice } from "address.js";
import { get, jobPath } from "api.js";
import { byId, html, show } from "dom.js";
import { loadHistory, toJob } from "model.js";
import { drawOutput } from "output.js";
import { badge, drawChoices, fullError, jobLink, notice, outcomeBadge, rowLimit, small, time } from "parts.js";
import { drawResults } from "results.js";
import { backfillCounts, jobStates, lastOutcome, nextTry, runAge, runPlace } from "states.js";
import { ago, clock, dueIn, tickClock } from "time.js";
import { count, dotted, plain, scheduleText } from "words.js";

// OUTCOMES has the API's word for each choice of runs.
const OUTCOMES = { All: "", Failed: "failed", "Timed out": "timed-out", Interrupted: "interrupted", Cancelled: "cancelled", Skipped: "skipped" };

// load gives data with no job if the ledger has none of that name. Its history may still have results.
async function load() {
  const name = chosen("job");
  const role = chosen("role");
  // The address may name another job's run while this data is still shown.
  const chosenRun = chosen("run");
  const unknownAsNull = error => error.status === 404 ? null : Promise.reject(error);
  const [detail, history] = await Promise.all([
    get(jobPath(name, "detail"), { role }).catch(unknownAsNull),
    loadHistory({ role, job: name, outcome: OUTCOMES[chosenAmong("outcome", OUTCOMES)], limit: rowLimit("runs") }),
  ]);
  if (detail) return { ...detail, name, chosenRun, history, now: Date.parse(detail.now), job: toJob(detail.job) };
  if (history.fault?.status === 404) history.fault = null;
  const status = await get("status", { role, limit: 1, summary: true });
  const shownRole = status.roles.find(other => other.role === role) ?? status.roles[0];
  return { name, chosenRun, history, now: Date.parse(status.now), replica: status.replica, role: shownRole };
}

const fact = (name, ...content) => html("div", { "data-key": name }, html("dt", {}, name), html("dd", {}, content));
const item = (key, ...content) => html("li", { "data-key": key }, content);

function facts(job) {
  const { last, lastSuccess } = job;
  return [
    fact("State", jobStates(job)),
    fact("Last run", last ? [lastOutcome(job), time(last.end, ago(last.end))] : "never"),
    fact("Last success", lastSuccess ? [time(lastSuccess, ago(lastSuccess)), small(clock(lastSuccess))] : "never"),
    fact("Schedule", html("code", {}, scheduleText(job))),
    job.task && fact("Task", job.task),
    job.payload && fact("Payload", html("pre", { class: "error" }, plain(job.payload))),
  ];
}

function buttons({ job, readOnly }) {
  const button = (action, label, more) => actionButton(action, label, { job, readOnly, ...more });
  const hasWork = job.running.length > 0 || job.waiting > 0 || (job.backfill && !job.backfill.ended);
  return [
    !job.disabled && button("run", "Run now"),
    job.paused ? button("resume", "Resume", { key: "pause" }) : button("pause", "Pause"),
    hasWork && button("cancel", "Cancel all"),
    job.failed.length > 0 && [button("retry", "Retry failed work"), button("discard", "Discard failed work")],
  ];
}

function runInFlight(run, data) {
  const cancel = actionButton("cancel", "Cancel run", { ...data, id: run.id });
  return item(run.id,
    html("div", {},
      badge("running", run.cancelled ? "being cancelled" : "running"), `for ${runAge(run)} `, runPlace(run),
      small(dotted(`tick ${tickClock(run.tick)}`, `started ${clock(run.started)}`, run.triggered && "triggered",
        run.attempt > 1 && `attempt ${run.attempt}`, run.reruns && `started again ${count(run.reruns, "time")}`)),
      fullError(run.lastError)),
    !run.cancelled && cancel);
}

const runButtons = (...buttons) => html("div", { class: "buttons" }, buttons);

function waitingRetry(run, data) {
  const ofRun = { ...data, id: run.id };
  return item(run.id,
    html("div", {}, badge("waiting", "retrying"), nextTry(run), small(dotted(`tick ${tickClock(run.tick)}`, `at ${clock(run.next)}`)), fullError(run.error)),
    runButtons(actionButton("retry", "Try now", ofRun), actionButton("cancel", "Cancel run", ofRun)));
}

// failedWork has buttons only for a single run, since the ID of several names just their first.
function failedWork(work, data) {
  const ofRun = { ...data, id: work.id };
  const ticks = work.count > 1 ? `${count(work.count, "tick")} from ${tickClock(work.tick)} to ${tickClock(work.lastTick)}` : `tick ${tickClock(work.tick)}`;
  return item(work.id,
    html("div", {},
      outcomeBadge(work.outcome), `${ago(work.ended)}, and kept`, small(dotted(ticks, work.attempt && `attempt ${work.attempt}`)), fullError(work.error)),
    work.count === 1 && runButtons(actionButton("retry", "Retry", ofRun), actionButton("discard", "Discard", ofRun)));
}

function backfillProgress(backfill, data) {
  const { id, first, last, done, total, ended, stopped } = backfill;
  const range = `from ${tickClock(Date.parse(first))} to ${tickClock(Date.parse(last))}`;
  return item(id,
    html("div", {},
      ended ? badge("other", stopped ? "backfill stopped" : "backfill ended") : badge("running", "backfilling"), backfillCounts(backfill),
      html("progress", { max: total, value: done, "aria-label": "Backfill" }),
      small(dotted(range, stopped))),
    !ended && actionButton("cancel", "Cancel backfill", { ...data, id, backfill: true }));
}

// checkpointText shows bytes that are not UTF-8 as Base64.
function checkpointText(base64) {
  const bytes = Uint8Array.from(atob(base64), character => character.charCodeAt(0));
  try {
    return plain(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch {
    return `Base64: ${base64}`;
  }
}

function checkpoint({ id, saved, data }) {
  return item(`checkpoint ${id}`, html("div", { class: "checkpoint" },
    html("strong", {}, "Checkpoint"), ` saved ${ago(Date.parse(saved))}`, small(id),
    html("pre", { class: "error" }, checkpointText(data))));
}

function drawProgress(data) {
  const { job, checkpoints = [] } = data;
  const items = [
    ...job.running.map(run => runInFlight(run, data)),
    ...job.retrying.map(run => waitingRetry(run, data)),
    ...job.failed.map(work => failedWork(work, data)),
    ...checkpoints.map(checkpoint),
    job.backfill && backfillProgress(job.backfill, data),
  ].filter(Boolean);
  show(byId("progress"), items.length > 0 ? items : item("none", small("No run is going, so there is no checkpoint.")));
}

function whyNoTick(job) {
  if (job.deleted) return "None, since it is deleted.";
  if (job.paused) return "None while it is paused.";
  if (job.disabled) return "None while it is disabled.";
  if (job.after) return `It runs after each success of ${job.after}.`;
  if (job.excluded) return "Its bounds or calendars allow no further tick.";
  if (job.schedule === "-") return "It runs only when triggered.";
  return job.running.length > 0 ? "None is known until this run has ended." : "None is coming.";
}

function drawComing({ job, coming = [] }) {
  const ticks = coming.map(Date.parse).map(tick => item(tick, time(tick, tickClock(tick)), small(dueIn(tick))));
  show(byId("coming"), ticks.length > 0 ? ticks : item("none", small(whyNoTick(job))));
}

function follower(job) {
  return item(job.name,
    html("div", {}, "Followed by ", jobLink(job.name, job.role), job.last && small(lastOutcome(job), ago(job.last.end))),
    html("div", {}, jobStates(job)));
}

function drawFollowUps({ job, followers = [], moreFollowers, followUps = [], onFailure, onRecovery, onSuccess }) {
  const waiting = followUps.length > 0 && `${count(followUps.length, "follow-up")} waiting, the oldest for the tick ${tickClock(Date.parse(followUps[0]))}`;
  const notification = (event, task) => task && item(`on ${event}`, html("div", {}, `On ${event}, notifies the task `, html("code", {}, task)));
  const items = [
    job.after && item("comes after", html("div", {}, "Comes after ", jobLink(job.after, job.role), small(waiting))),
    ...followers.map(toJob).map(follower),
    moreFollowers && item("more followers", small(`and by ${count(moreFollowers, "further job")}`)),
    notification("failure", onFailure),
    notification("recovery", onRecovery),
    notification("success", onSuccess),
  ].filter(Boolean);
  show(byId("follow-ups"), items.length > 0 ? items : item("none", small("Nothing follows this job.")));
}

function notices({ name, job, role }) {
  if (!job) {
    const search = addressOf({ role: roleChoice(role.role), search: name });
    return notice("unknown", "The ledger has no job of this name. It may have been removed, be a one-off that has run, or run on every replica. ",
      html("a", { href: search }, "Search for it"));
  }
  return (!role.leader || role.foreign) && notice("leader", `No leadcron replica leads ${role.role}, so this job does not run. A request is kept for the next leader.`);
}

function draw(data) {
  const { name, job, role, history } = data;
  byId("back").href = addressOf({ role: roleChoice(role.role) });
  show(byId("job-name"), name);
  show(byId("job-notices"), notices(data));
  show(byId("buttons"), job && buttons(data));
  byId("read-only").hidden = !data.readOnly;
  byId("facts").hidden = !job;
  byId("job-cards").hidden = !job;
  if (job) {
    show(byId("facts"), facts(job));
    drawProgress(data);
    drawComing(data);
    drawFollowUps(data);
  } else {
    show(byId("progress"), []); // its buttons are for runs that are gone
  }
  const shownRun = drawOutput(data);
  drawChoices("outcomes", "outcome", OUTCOMES);
  drawResults("runs", history.results, { history, role: role.role, total: history.unreadUntil ? Infinity : undefined, ofOneJob: true, shownRun });
}

export const jobView = { id: "job", load, draw, title: data => `${data.name} · ${data.role.role}`, notes: () => [] };
