// Describes a job's state and its last run, for the table of jobs and for the job's own view.

import { html } from "dom.js";
import { FAILURES } from "model.js";
import { badge, icon, outcomeBadge, replicaName, runLink, shapeOf, shortError, small, time } from "parts.js";
import { SECOND, ago, clock, dueIn, now, span } from "time.js";
import { count, dotted, number, plain, took } from "words.js";

// state is a badge with its explanation.
function state(shape, name, ...explanation) {
  return html("div", { class: "state", "data-key": name }, badge(shape, name), explanation.some(Boolean) && small(explanation));
}

export const runAge = run => span(Math.max(now() - run.started, SECOND));

// runPlace says where a run is going. A Kubernetes Job has no leader until one adopts it.
export const runPlace = run => run.identity ? ["on ", replicaName(run.identity)] : "waiting for a leader to adopt it";

function runningState({ running }) {
  const oldest = running.reduce((a, b) => b.started < a.started ? b : a);
  return state("running", "running",
    running.length > 1 && `${count(running.length, "run")}, the oldest `,
    `for ${runAge(oldest)}, since ${clock(oldest.started)} `, runPlace(oldest),
    oldest.attempt > 1 && `, attempt ${oldest.attempt}`);
}

export const nextTry = ({ attempt, next }) => `attempt ${attempt} failed · next try ${dueIn(next)}`;

function retryingState({ retrying }) {
  const soonest = retrying.reduce((a, b) => b.next < a.next ? b : a);
  return state("waiting", "retrying", dotted(retrying.length > 1 && count(retrying.length, "run"), nextTry(soonest)));
}

function failedState({ failed }) {
  const runs = failed.reduce((sum, work) => sum + work.count, 0);
  return state("warning", "failed work", `${count(runs, "run")} kept until retried or discarded`);
}

const PAUSED_WITH = new Map([["all", "with all jobs"], ["task", "with its task"]]);

function pausedState({ pausedWith, pausedUntil, pauseReason = "" }) {
  const until = pausedUntil ? `until ${clock(pausedUntil)}` : "until it is resumed";
  return state("paused", "paused", dotted(PAUSED_WITH.get(pausedWith), until, plain(pauseReason)));
}

export function backfillCounts({ done, total, failed }) {
  return dotted(`${number(done)} of ${count(total, "tick")} done`, failed > 0 && `${number(failed)} failed`);
}

// jobStates lists all that holds of a job, with what needs attention first.
export function jobStates(job) {
  const states = [
    job.damaged && state("warning", "damaged", plain(job.damaged)),
    job.stuck && state("warning", "stuck", plain(job.stuckReason ?? "")),
    job.overdue && state("warning", "overdue", "a tick should have started over 30s ago"),
    job.scheduleError && state("warning", "schedule broken", plain(job.scheduleError)),
    job.taskMissing && state("warning", "task missing", `waits for a leader that has the task ${job.task}`),
    job.moving && state("warning", "moving", plain(job.moving)),
    job.behindNanos && state("warning", "behind", `by ${span(job.behindNanos / 1e6)}`),
    job.markInFuture && state("warning", "mark in the future", `a clock was wrong; it waits until ${clock(Date.parse(job.mark))}`),
    job.blocked && state("warning", "blocked", plain(job.blocked)),
    job.failed.length > 0 && failedState(job),
    job.paused && pausedState(job),
    job.running.length > 0 && runningState(job),
    job.backfill && !job.backfill.ended && state("running", "backfilling", backfillCounts(job.backfill)),
    job.queuedIn && state("waiting", "queued", job.queuedIn.startsWith("task:") ? `for room in the task ${job.task}` : `for room in the group ${job.queuedIn}`),
    job.retrying.length > 0 && retryingState(job),
    job.waiting > job.retrying.length && state("waiting", "waiting", `${count(job.waiting - job.retrying.length, "run")} yet to start`),
    job.deleted && state("other", "deleted", "it stays only for what it is owed"),
    job.excluded && state("other", "excluded", "its bounds or calendars allow no further tick"),
    job.disabled && state("other", "disabled"),
    job.unknown && state("other", "unknown to leader", "removed, or the leader runs another version"),
  ].filter(Boolean);
  return states.length > 0 ? states : state("other", "idle");
}

// lastOutcome is grey for the failure of a job that is not meant to run, since that needs no attention.
export function lastOutcome(job) {
  const { outcome } = job.last;
  const isAtRest = job.paused || job.disabled || job.unknown;
  if (isAtRest && FAILURES.includes(outcome)) return html("span", { class: "badge muted" }, icon(shapeOf(outcome)), outcome);
  return outcomeBadge(outcome);
}

export function lastRun(job) {
  const { last } = job;
  if (!last) return small("never");
  return [
    lastOutcome(job), time(last.end, ago(last.end)),
    small(replicaName(last.identity), took(last) && ` · ${took(last)}`),
    last.error && [shortError(last.error), runLink(last, job.role)],
  ];
}
