// The overview of one role: loads it, and draws it. Each role has terms of its own, so one is shown at a time.

import { chosen, chosenAmong, mainRole } from "address.js";
import { get } from "api.js";
import { html } from "dom.js";
import { loadHistory, toJob, toTerms } from "model.js";
import { drawChoices, drawTable, jobLink, replicaName, rowLimit, small, time } from "parts.js";
import { drawResults } from "results.js";
import { jobStates, lastRun } from "states.js";
import { countTroubles, drawSummary } from "summary.js";
import { SECOND, ago, clock, dueIn, span, tickClock } from "time.js";
import { drawTimeline } from "timeline.js";
import { dotted, firstNames, number, plain, scheduleText } from "words.js";

// FILTERS has the API's word for each choice of state.
const FILTERS = { All: "all", "Need attention": "attention", "Failed work": "failed", Running: "running", Paused: "paused" };
const MAX_RESULTS = 2000;
const MAX_PAYLOAD = 80;
// MAX_MATCHING is as far as the API counts the matches of a search in a large store.
const MAX_MATCHING = 1000;

const hasUncounted = (status, search) => Boolean(search && status.omitted) && status.matching.all >= MAX_MATCHING;

// loadStatus reads the first jobs that match, with those that need attention before the rest.
async function loadStatus(query) {
  const status = await get("status", query);
  const { attention } = hasUncounted(status, query.search) ? status.totals : status.matching;
  if (query.state !== FILTERS.All || attention === 0) return status;
  const troubled = (await get("status", { ...query, state: "attention" })).jobs;
  const names = new Set(troubled.map(job => job.name));
  const others = status.jobs.filter(job => !names.has(job.name));
  return { ...status, jobs: [...troubled, ...others].slice(0, query.limit) };
}

// withUnwritten adds recent results that the last load had. A result leaves the
// ledger when the job's next run ends, which may be before it is in the history.
function withUnwritten(results, previous, now) {
  const listed = new Set(results.map(result => result.key));
  const unwritten = previous.filter(result => result.id && now - result.end < 15 * SECOND && !listed.has(result.key));
  return [...results, ...unwritten].sort((a, b) => (b.started || b.end) - (a.started || a.end));
}

// load takes this role's previous data, if it has any.
async function load(previous) {
  const roleName = chosen("role") || mainRole;
  const search = chosen("search").trim();
  const state = FILTERS[chosenAmong("state", FILTERS)];
  const [status, history] = await Promise.all([
    loadStatus({ role: roleName, search, state, limit: rowLimit("jobs") }),
    loadHistory({ role: roleName, limit: MAX_RESULTS }),
  ]);
  const now = Date.parse(status.now);
  const role = status.roles.find(({ role }) => role === roleName);
  const jobs = status.jobs.map(toJob);
  history.results = withUnwritten(history.results, previous?.history.results ?? [], now);
  // The history keeps more of a long error than the ledger does.
  const resultsByKey = new Map(history.results.map(result => [result.key, result]));
  for (const job of jobs) {
    if (job.last) job.last = resultsByKey.get(job.last.key) ?? job.last;
  }

  // Only the jobs on this page are known to be in the chosen state.
  const names = new Set(jobs.map(job => job.name));
  const isWanted = ({ job }) => state === FILTERS.All ? job.toLowerCase().includes(search.toLowerCase()) : names.has(job);
  return {
    ...status, now, role, jobs, history,
    terms: toTerms(history, role, now),
    results: history.results.filter(isWanted),
    matches: Math.max(status.matching[state], jobs.length + (status.next ? 1 : 0)),
    countSuffix: hasUncounted(status, search) ? "+" : "",
  };
}

function taskText({ task, payload = "" }) {
  return dotted(`task ${task}`, plain(payload.length > MAX_PAYLOAD ? `${payload.slice(0, MAX_PAYLOAD)}…` : payload));
}

function whyNoJobs({ role, totals }) {
  if (role.error) return "Not known, since the role cannot be read.";
  return totals.all > 0 ? "No job matches." : "The ledger has no leader-only job.";
}

function drawJobs(data) {
  drawTable("jobs", data.jobs, {
    total: data.matches,
    totalSuffix: data.countSuffix,
    ifEmpty: whyNoJobs(data),
    row: job => ({ "data-key": job.name }),
    columns: {
      Job: job => [jobLink(job.name, job.role), small(html("code", {}, scheduleText(job))), job.task && small(taskText(job))],
      State: jobStates,
      "Last run": lastRun,
      "Next tick": job => job.next ? [time(job.next, dueIn(job.next)), small(tickClock(job.next))] : small("none"),
      "Last success": job => job.lastSuccess ? time(job.lastSuccess, ago(job.lastSuccess)) : small("never"),
    },
  });
}

function whyNoTerms({ history, role, electionDisabled }) {
  if (history.fault) return "Not known, since the history cannot be read.";
  if (electionDisabled) return "Not known here, since this replica takes no part in the election.";
  return role.term > 0 ? "None is recorded yet." : "The role has never had a leadcron leader.";
}

function termEnd({ current, start, end }) {
  if (current) return "still leading";
  return end ? [time(end), small(`after ${span(end - start)}`)] : ["not recorded", small("as after a crash")];
}

function drawTerms(data) {
  drawTable("terms", data.terms, {
    ifEmpty: whyNoTerms(data),
    row: term => ({ "data-key": term.term }),
    columns: { Term: term => String(term.term), Replica: term => replicaName(term.identity), Began: term => time(term.start), Ended: termEnd },
  });
}

function draw(data, freshness) {
  drawSummary(data);
  drawChoices("filters", "state", FILTERS, name => `${name} ${number(data.matching[FILTERS[name]])}${data.countSuffix}`);
  drawJobs(data);
  drawTimeline(data, freshness);
  drawResults("results", data.results, { history: data.history, role: data.role.role });
  drawTerms(data);
}

function title(data) {
  if (!data.role.leader && !data.electionDisabled) return `No leader · ${data.role.role}`;
  const troubles = countTroubles(data);
  return troubles > 0 ? `(${troubles}) ${data.role.role}` : data.role.role;
}

function notes({ history, everyReplicaJobs, replica }) {
  return [
    history.unreadUntil && `Results from before ${clock(history.unreadUntil)} are only in each job's own view.`,
    everyReplicaJobs && `These run on every replica, and show only when they are in trouble on ${replica.identity}: ${firstNames(everyReplicaJobs)}`,
  ];
}

export const overview = { id: "overview", load, draw, title, notes };
