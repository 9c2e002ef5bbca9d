// The table of results, which both views have.

import { drawTable, jobLink, outcomeBadge, replicaName, runLink, shortError, small, time } from "parts.js";
import { tickClock } from "time.js";
import { dotted, late, remark, took } from "words.js";

// whyEmpty does not say that nothing ran unless the history is whole.
function whyEmpty(history) {
  if (history.fault) return "Not known, since the history cannot be read.";
  if (history.gaps.length > 0 || history.unreadUntil) return "None here, but the history is not whole: see the foot of the page.";
  return "Nothing is recorded.";
}

// drawResults has a column for the job, unless the table is about one job. Each run then links to its output.
export function drawResults(id, results, { history, role, total, ofOneJob, shownRun }) {
  drawTable(id, results, {
    total,
    ifEmpty: whyEmpty(history),
    row: result => ({ "data-key": result.key, "data-lasting": true, class: result.id && result.id === shownRun ? "shown" : undefined }),
    columns: {
      ...(!ofOneJob && { Job: result => jobLink(result.job, role) }),
      Outcome: result => [
        outcomeBadge(result.outcome), small(remark(result)), shortError(result.error),
        !ofOneJob && result.error && runLink(result, role),
      ],
      Tick: result => time(result.tick, tickClock(result.tick)),
      Started: result => result.started && [time(result.started), small(dotted(late(result), took(result)))],
      Replica: result => [replicaName(result.identity), small(`term ${result.term}`)],
      ...(ofOneJob && { Output: result => runLink(result, role) }),
    },
  });
}
