// The top of the overview: the roles, the notices and the three tiles.

import { addressOf, roleChoice } from "address.js";
import { byId, html, show } from "dom.js";
import { fullError, icon, notice, replicaName, shortError } from "parts.js";
import { ago, clock, dueIn, tickClock } from "time.js";
import { count, dotted, firstNames, number, plain } from "words.js";

// MAX_ERRORS bounds the notices about jobs that fail on this replica.
const MAX_ERRORS = 3;

function tile(title, headline, text, { alarm = false } = {}) {
  return html("div", { class: alarm ? "tile alarm" : "tile" },
    html("h2", {}, title), html("strong", {}, alarm && icon("warning"), headline), html("p", {}, text));
}

function leaderTile({ role, terms, electionDisabled }) {
  const alarm = { alarm: true };
  if (role.error) return tile("Leader", "Not known", "The role cannot be read", alarm);
  if (role.foreign) return tile("Leader", replicaName(role.leader), "Not a leadcron replica, so no leader-only job runs here", alarm);
  if (role.leader) {
    const began = role.since && `began ${ago(Date.parse(role.since))}`;
    return tile("Leader", replicaName(role.leader), dotted(`Term ${role.term}`, began, `${role.backend} backend`));
  }
  if (electionDisabled) return tile("Leader", "Election off", "This replica has leader.enabled: false");
  if (terms.length > 0) return tile("Leader", "No leader", ["The last was ", replicaName(terms[0].identity), `, in term ${terms[0].term}`], alarm);
  return tile("Leader", "No leader", "No leader-only job runs", alarm);
}

// countNamedInNotices counts the jobs in trouble that have no row in the table.
function countNamedInNotices({ unknownToLeader = [], everyReplicaTroubles = [], everyReplicaFailures = [] }) {
  return new Set([...unknownToLeader, ...[...everyReplicaTroubles, ...everyReplicaFailures].map(job => job.name)]).size;
}

export const countTroubles = data => (data.totals?.attention ?? 0) + countNamedInNotices(data);

function jobsTile(data) {
  if (data.role.error) return tile("Jobs", "Not known", "The role cannot be read");
  const { totals } = data;
  const named = countNamedInNotices(data);
  const counts = ["failing", "failed", "blocked", "overdue", "stuck", "running", "retrying", "backfilling", "queued", "paused", "disabled"]
    .filter(state => totals[state] > 0 && (state !== "failing" || totals.attention > 0))
    .map(state => `${number(totals[state])}\u00a0${state}`);
  const text = dotted(count(totals.all, "job"), ...counts, named > 0 && `${named} more named above`);
  const troubles = countTroubles(data);
  if (troubles > 0) return tile("Jobs", `${number(troubles)} ${troubles === 1 ? "needs" : "need"} attention`, text, { alarm: true });
  return tile("Jobs", totals.all > 0 ? [icon("succeeded"), "None needs attention"] : "None", text);
}

function nextTickTile({ soonest }) {
  if (!soonest) return tile("Next tick", "None", "No job is waiting for a time");
  const next = Date.parse(soonest.next);
  return tile("Next tick", dueIn(next), dotted(soonest.name, tickClock(next)));
}

function pauseNotice({ task, exceptTasks, until, reason = "" }) {
  const covered = task ? `The task ${task} is paused` : "All jobs are paused";
  const end = until ? `until ${clock(Date.parse(until))}` : "until resumed";
  return notice(`pause ${task ?? ""}`, dotted(`${covered} ${end}, also for jobs that are added`, exceptTasks && `not the tasks ${exceptTasks.join(", ")}`, plain(reason)));
}

// notices say what keeps jobs from running and has no row in the table.
function notices(data) {
  const { role, unknownToLeader, everyReplicaTroubles = [], everyReplicaFailures = [] } = data;
  const { identity } = data.replica;
  const writeFault = new Map(Object.entries(data.writeFaults ?? {})).get(role.role);
  const stuck = everyReplicaTroubles.filter(job => job.stuck);
  const broken = everyReplicaTroubles.filter(job => job.scheduleError);
  const moreFailures = everyReplicaFailures.slice(MAX_ERRORS);
  const names = jobs => firstNames(jobs.map(job => job.name));
  const whyUnknown = data.electionDisabled
    ? `The election is disabled, so ${identity} does not run`
    : `No leader knows these jobs of ${identity}, so they do not run`;
  return [
    role.error && notice("role", "This role's lock or ledger cannot be read.", fullError(role.error)),
    role.lost?.damage && notice("damage", "The ledger has been damaged, so stored jobs and pauses may be lost or out of date.", fullError(role.lost.damage)),
    (role.lost?.removedRoles ?? []).map(removed => removed.error
      ? notice(`removed ${removed.role}`, `The role ${removed.role} was removed, and may have stored jobs that do not run.`, fullError(removed.error))
      : notice(`removed ${removed.role}`, `The role ${removed.role} was removed, and nobody runs its ${removed.owedJobs
        ? count(removed.storedJobs + removed.owedJobs, "job") : count(removed.storedJobs, "stored job")}.`)),
    role.missingRight && notice("right", `${identity} lacks a right, and does not campaign until it is granted.`, fullError(role.missingRight)),
    writeFault && notice("write", `The writes of ${identity} to the ledger keep failing, and no tick starts without one.`, fullError(writeFault)),
    data.pauses?.map(pauseNotice),
    data.logDropped && notice("log", `${identity} drops log lines, because its log is not being read.`),
    data.configRefused && notice("config", `${identity} refuses its config file, and runs the last good one. Its log names the cause.`),
    unknownToLeader && notice("unknown", `${whyUnknown}: ${firstNames(unknownToLeader)}`),
    stuck.length > 0 && notice("stuck", `Stuck on ${identity}: ${names(stuck)}`),
    broken.length > 0 && notice("broken", `Schedule broken on ${identity}: ${names(broken)}`, shortError(broken[0].scheduleError)),
    everyReplicaFailures.slice(0, MAX_ERRORS).map(job =>
      notice(`failing ${job.name}`, `Failing on ${identity}: ${job.name}, which runs on every replica.`, fullError(job.error))),
    moreFailures.length > 0 && notice("failing", `Also failing on ${identity}: ${names(moreFailures)}`),
  ];
}

function roleLink({ role, leader, foreign, error }, data) {
  const attention = data.attentionByRole?.[role];
  const inTrouble = !leader || foreign || attention > 0;
  return html("a", { href: addressOf({ role: roleChoice(role) }), "data-role": role, "aria-current": role === data.role.role },
    inTrouble && icon("warning"),
    `${role} · `, error ? "cannot be read" : replicaName(leader || "no leader"), attention > 0 && ` · ${attention} in trouble`);
}

export function drawSummary(data) {
  byId("roles").hidden = data.roles.length < 2;
  show(byId("roles"), data.roles.map(role => roleLink(role, data)));
  show(byId("notices"), notices(data));
  show(byId("summary"), leaderTile(data), jobsTile(data), nextTickTile(data));
}
