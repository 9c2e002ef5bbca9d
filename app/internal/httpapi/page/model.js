// Turns the API's jobs and history into what the views draw. Times become numbers, and absent ones NaN.

import { get } from "api.js";

export const FAILURES = ["failed", "timed-out", "interrupted"];

export function toResult(raw) {
  const tick = Date.parse(raw.tick);
  const started = Date.parse(raw.started);
  const lastTick = Date.parse(raw.lastTick);
  const duration = (raw.durationNanos ?? 0) / 1e6;
  // A run that is started again has several results with one ID, and skipped ticks have none.
  const key = [raw.job, raw.id ?? raw.tick, raw.term, raw.started].join(" ");
  return { ...raw, key, tick, started, lastTick, duration, end: started + duration || lastTick || tick };
}

export function toJob(raw) {
  return {
    ...raw,
    next: Date.parse(raw.next),
    lastSuccess: Date.parse(raw.lastSuccess),
    pausedUntil: Date.parse(raw.pausedUntil),
    last: raw.last && toResult(raw.last),
    running: (raw.running ?? []).map(run => ({ ...toResult({ ...run, job: raw.name }), outcome: "running" })),
    retrying: (raw.retrying ?? []).map(run => ({ ...run, tick: Date.parse(run.tick), next: Date.parse(run.next) })),
    failed: (raw.failed ?? []).map(work => ({ ...work, tick: Date.parse(work.tick), lastTick: Date.parse(work.lastTick), ended: Date.parse(work.ended) })),
  };
}

// loadHistory does not fail: a history that cannot be read is empty, and has a fault.
// If there are more results than were asked for, unreadUntil is the time of the oldest that was read.
export async function loadHistory(parameters) {
  let page;
  try {
    page = await get("history/page", parameters);
  } catch (fault) {
    return { results: [], terms: [], gaps: [], fault };
  }
  const results = page.results.map(toResult);
  const oldest = results.at(-1);
  return {
    results,
    terms: page.terms,
    gaps: (page.gaps ?? []).map(gap => ({ ...gap, from: Date.parse(gap.from), to: Date.parse(gap.to) })),
    unreadUntil: page.next && (oldest.started || oldest.end),
  };
}

// toTerms gives each term two ends. It lasted at least until sureEnd, and at most until latestEnd.
// They differ if its leader crashed, and so recorded no end.
export function toTerms(history, role, now) {
  const lastRunEnds = new Map();
  for (const { term, end } of history.results) {
    lastRunEnds.set(term, Math.max(lastRunEnds.get(term) ?? 0, end));
  }
  return history.terms.map((term, i) => {
    const start = Date.parse(term.start);
    const current = term.term === role.term && term.identity === role.leader && !role.foreign && !term.end;
    const end = current ? now : Date.parse(term.end);
    const nextStart = i > 0 ? Date.parse(history.terms[i - 1].start) : now;
    const lastSign = Math.min(nextStart, Math.max(start, lastRunEnds.get(term.term) ?? 0));
    return { ...term, start, end, current, sureEnd: end || lastSign, latestEnd: end || nextStart };
  });
}
