"use strict";

// Whatever comes from the API enters the document as a text node or an
// attribute's value, never as markup.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const OUTCOMES = ["succeeded", "failed", "timed-out", "interrupted", "cancelled", "skipped", "running"];
const RANGES = { Auto: 0, "1m": MINUTE, "10m": 10 * MINUTE, "1h": HOUR, "6h": 6 * HOUR, "1d": DAY, "7d": 7 * DAY };
const REASONS = new Map([
  ["missed", "nobody could run it in time"],
  ["catch-up-window", "too old to catch up"],
  ["overlap", "a run was still going"],
  ["paused", "the job was paused"],
  ["disabled", "the job was disabled"],
  ["calendar", "a calendar or a bound excluded them"],
  ["schedule-changed", "the schedule changed"],
  ["foreign-leader", "an elector of another make led"],
]);
// FILTERS has the API's word for each choice of state.
const FILTERS = { All: "all", "Need attention": "attention", Running: "running", Paused: "paused" };
const TIMELINE_JOBS = 10, TIMELINE_REPLICAS = 5, RESULTS = 2000;

// view is what the reader has chosen. It is kept in the address, so that it can be shared.
const view = new URLSearchParams(location.hash.slice(1));
const chosen = (key, choices) => Object.hasOwn(choices, view.get(key)) ? view.get(key) : Object.keys(choices)[0];
const rowLimits = { jobs: 25, results: 15, terms: 5 };
let data, mainRole, loads = 0;

// Elements

const byId = id => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show changes only what differs, so that focus and selected text outlast a refresh.
function show(parent, ...children) {
  const wanted = children.flat().filter(Boolean).map(c => c instanceof Node ? c : new Text(c));
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => {
    const old = present[i];
    if (!old) return parent.append(node);
    if (old.isEqualNode(node)) return;
    if (old.nodeName !== node.nodeName || node instanceof Text) return old.replaceWith(node);
    for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) old.setAttribute(name, value);
    show(old, [...node.childNodes]);
  });
  for (const old of present.slice(wanted.length)) old.remove();
}

const shapeOf = outcome => OUTCOMES.includes(outcome) ? outcome : "other";
const icon = shape => svg("svg", { class: `icon ${shape}`, viewBox: "-7 -7 14 14", "aria-hidden": true }, svg("use", { href: `#${shape}` }));
const badge = (shape, text) => html("span", { class: `badge ${shape}` }, icon(shape), text);
const small = (...text) => html("small", {}, ...text);
const jobButton = name => html("button", { "data-job": name, title: "Show only this job" }, name);
const errorText = result => result.error && html("pre", { class: "error" }, result.error);

// Words

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const dotted = (...parts) => parts.filter(Boolean).join(" · ");
const format = options => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options }).format;
const formats = {
  second: format({ timeStyle: "medium" }), minute: format({ timeStyle: "short" }),
  day: format({ month: "short", day: "numeric" }), full: format({ dateStyle: "medium", timeStyle: "medium" }),
};
const clock = t => (new Date(t).toDateString() === new Date(data.now).toDateString() ? formats.second : formats.full)(t);
const time = (t, text = clock(t)) => html("time", { title: new Date(t).toISOString() }, text);
const relative = t => t > data.now ? `in ${span(Math.max(t - data.now, SECOND))}` : data.now - t < SECOND ? "just now" : `${span(data.now - t)} ago`;

function span(ms) {
  const whole = (unit, name, sub, subName) => {
    const rest = Math.floor(ms % unit / sub);
    return `${Math.floor(ms / unit)}${name}${rest ? ` ${rest}${subName}` : ""}`;
  };
  if (ms >= DAY) return whole(DAY, "d", HOUR, "h");
  if (ms >= HOUR) return whole(HOUR, "h", MINUTE, "m");
  if (ms >= MINUTE) return whole(MINUTE, "m", SECOND, "s");
  return ms >= SECOND ? `${Math.floor(ms / SECOND)}s` : `${Math.ceil(ms)}ms`;
}

const took = r => r.attempt && `took ${r.took >= SECOND && r.took < 10 * SECOND ? `${(r.took / SECOND).toFixed(1)}s` : span(r.took)}`;
const late = r => r.started - r.tick > SECOND && `${span(r.started - r.tick)} late`;
const remark = r => dotted(
  r.triggered && "triggered", r.attempt > 1 && `attempt ${r.attempt}`,
  r.count > 1 && `${count(r.count, "tick")}, up to ${clock(r.lastTick)}`, REASONS.get(r.reason) ?? r.reason);

// Data

// timed turns a result's times into numbers. One that is absent becomes NaN.
function timed(r) {
  const [tick, started, lastTick] = [r.tick, r.started, r.lastTick].map(Date.parse), took = (r.durationNanos ?? 0) / 1e6;
  return { ...r, tick, started, lastTick, took, end: started + took || lastTick || tick };
}

// The address may hold a password, which fetch would refuse, and a mount's prefix.
async function get(path, parameters) {
  const base = location.origin + location.pathname.replace(/\/?$/, "/");
  const response = await fetch(`${base}api/v1/${path}?${new URLSearchParams(parameters)}`, { signal: AbortSignal.timeout(15 * SECOND) });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? `HTTP status ${response.status}`);
  return response.json();
}

// loadJobs reads the first jobs that the view asks for, with those that need attention before the rest.
async function loadJobs(name) {
  const state = FILTERS[chosen("state", FILTERS)], page = state => get("status", { ...name, state, limit: rowLimits.jobs });
  const status = await page(state);
  if (state !== FILTERS.All || !status.matching.attention) return status;
  const first = (await page("attention")).jobs, names = new Set(first.map(job => job.name));
  return { ...status, jobs: [...first, ...status.jobs.filter(job => !names.has(job.name))].slice(0, rowLimits.jobs) };
}

async function load() {
  let historyFault;
  const words = (view.get("job") ?? "").trim(), exact = view.has("exact") ? { job: words } : {};
  // The page shows one role at a time, since each has terms of its own.
  mainRole ??= (await get("status", { limit: 1 })).roles[0].role;
  const shown = { role: view.get("role") ?? mainRole };
  const [status, history] = await Promise.all([
    loadJobs({ ...shown, ...view.has("exact") ? exact : { search: words } }),
    get("history/page", { ...shown, ...exact, limit: RESULTS }).catch(error => { historyFault = error; return { results: [], terms: [] }; }),
  ]);
  const role = status.roles.find(r => r.role === shown.role), now = Date.parse(status.now), results = history.results.map(timed), spans = history.terms;
  // A run leaves the ledger when the next one ends, which may be before it is in the history.
  const key = r => `${r.id} ${r.term}`, listed = new Set(results.map(key));
  const unwritten = data?.results.filter(r => data.role.role === role.role && r.id && now - r.end < 15 * SECOND && !listed.has(key(r))) ?? [];
  results.push(...unwritten);
  results.sort((a, b) => (b.started || b.end) - (a.started || a.end));
  const jobs = status.jobs.map(job => ({ ...job, next: Date.parse(job.next), last: job.last && timed(job.last) }));

  // A leader that crashed recorded no end, so its term is certain only up to its last run.
  const lastSign = new Map();
  for (const r of results) lastSign.set(r.term, Math.max(lastSign.get(r.term) ?? 0, r.end));
  const terms = spans.map((t, i) => {
    const start = Date.parse(t.start), current = t.term === role.term && t.identity === role.leader && !role.foreign && !t.end;
    const end = current ? now : Date.parse(t.end), limit = i ? Date.parse(spans[i - 1].start) : now;
    const sure = end || Math.min(limit, Math.max(start, lastSign.get(t.term) ?? 0));
    return { ...t, start, end, current, sure, until: end || limit };
  });
  const running = jobs.flatMap(job => (job.running ?? []).map(run => ({
    ...timed(run), job: job.name, outcome: "running", end: now, identity: run.identity ?? terms.find(t => t.term === run.term)?.identity,
  })));
  // Only the jobs on this page are known to be in the chosen state.
  const state = FILTERS[chosen("state", FILTERS)], names = new Set(jobs.map(job => job.name));
  const wanted = r => state === FILTERS.All && !exact.job ? r.job.toLowerCase().includes(words.toLowerCase()) : names.has(r.job);
  const gaps = history.gaps ?? [], unread = history.next ? history.results.map(timed).at(-1).end : 0;
  return { ...status, role, now, jobs, terms, results: results.filter(wanted), running, matches: status.matching[state], gaps, unread, historyFault };
}

// Summary and tables

function tile(title, alarm, headline, ...text) {
  return html("div", { class: alarm ? "tile alarm" : "tile" }, html("h2", {}, title), html("strong", {}, headline), html("p", {}, ...text));
}

function leaderTile() {
  const { role, terms } = data;
  if (role.error) return tile("Leader", true, [icon("warning"), "Not known"], "The role cannot be read");
  if (role.foreign) return tile("Leader", true, [icon("warning"), role.leader], "Not a leadcron replica, so no leader-only job runs here");
  if (role.leader) return tile("Leader", false, role.leader, dotted(`Term ${role.term}`, role.since && `began ${relative(Date.parse(role.since))}`, `${role.backend} backend`));
  return tile("Leader", true, [icon("warning"), "No leader"], terms[0] ? `The last was ${terms[0].identity}, in term ${terms[0].term}` : "No leader-only job runs");
}

const firstNames = names => `${names.slice(0, 20).join(", ")}${names.length > 20 ? ", …" : "."}`;

// drawNotices says what keeps jobs from running and has no row in the table.
function drawNotices() {
  const { replica: { identity }, unknownToLeader, everyReplicaTroubles = [] } = data;
  const stuck = everyReplicaTroubles.filter(job => job.stuck).map(job => job.name);
  const broken = everyReplicaTroubles.filter(job => job.scheduleError);
  const notice = (...content) => html("div", { class: "problem" }, ...content);
  show(byId("notices"),
    data.role.error && notice("This role's lock or ledger cannot be read.", errorText(data.role)),
    data.role.missingRight && notice("The ledger works without its base or its mailbox, so it costs more and ticks may start late.", errorText({ error: data.role.missingRight })),
    data.configRefused && notice(`${identity} refuses its config file, and runs the last good one. Its log names the cause.`),
    unknownToLeader && notice(`${data.electionDisabled ? `The election is disabled, so ${identity} does not run` : `No leader knows these jobs of ${identity}, so they do not run`}: ${firstNames(unknownToLeader)}`),
    stuck.length && notice(`Stuck on ${identity}: ${firstNames(stuck)}`),
    broken.length && notice(`Schedule broken on ${identity}: ${firstNames(broken.map(job => job.name))}`, errorText({ error: broken[0].scheduleError })));
}

function drawSummary() {
  const { totals, soonest, unknownToLeader = [], everyReplicaTroubles = [] } = data;
  const inNotices = unknownToLeader.length + everyReplicaTroubles.length, trouble = totals.attention + inNotices;
  const some = state => totals[state] && `${totals[state].toLocaleString("en")} ${state}`, next = Date.parse(soonest?.next);
  show(byId("summary"),
    leaderTile(),
    tile("Jobs", trouble,
      trouble ? [icon("warning"), `${trouble} need${trouble === 1 ? "s" : ""} attention`] : totals.all ? [icon("succeeded"), "None failing or overdue"] : "None",
      dotted(count(totals.all, "job"), ...["failing", "overdue", "stuck", "running", "paused"].map(some), inNotices && `${inNotices} more named above`)),
    tile("Next tick", false, next ? relative(next) : "None", next ? dotted(soonest.name, clock(next)) : "No job is waiting for a time"));
  document.title = `${!data.role.leader ? "No leader · " : trouble ? `(${trouble}) ` : ""}${data.role.role} · leadcron`;
}

// drawRoles says who leads each role and which need attention, if there are several.
function drawRoles() {
  byId("roles").hidden = data.roles.length < 2;
  show(byId("roles"), data.roles.length > 1 && data.roles.map(({ role, leader, foreign, error }) => {
    const attention = data.attentionByRole[role];
    return html("button", { "data-role": role, "aria-pressed": role === data.role.role },
      (!leader || foreign || attention > 0) && icon("warning"),
      dotted(role, error ? "cannot be read" : leader || "no leader", attention && `${attention} in trouble`));
  }));
}

function drawChoices(id, key, choices, label) {
  show(byId(id), Object.keys(choices).map(name =>
    html("button", { "data-key": key, "data-value": name, "aria-pressed": name === chosen(key, choices) }, label(name))));
}

const scheduleText = job => job.after ? `after ${job.after}` : job.schedule === "-" ? "only when triggered" : job.schedule;

const taskText = ({ task, payload = "" }) => dotted(`task ${task}`, payload.length > 80 ? `${payload.slice(0, 80)}…` : payload);

function drawTable(id, items, total, ifEmpty, columns) {
  const shown = items.slice(0, rowLimits[id]), labels = Object.keys(columns);
  show(byId(id), shown.length && [
    html("thead", {}, html("tr", {}, labels.map(label => html("th", { scope: "col" }, label)))),
    html("tbody", {}, shown.map(item => html("tr", {}, labels.map(label => html("td", { "data-label": label }, columns[label](item)))))),
  ]);
  show(byId(`${id}-foot`), !items.length && ifEmpty,
    shown.length < total && [`${shown.length} of ${total.toLocaleString("en")}`, html("button", { "data-more": id }, "Show more")]);
}

function states(job) {
  const badges = [
    job.overdue && badge("warning", "overdue"),
    job.stuck && badge("warning", "stuck"),
    job.taskMissing && badge("warning", "task missing"),
    job.moving && badge("warning", "moving"),
    job.queuedIn && badge("paused", `queued in ${job.queuedIn}`),
    job.scheduleError && badge("warning", "schedule broken"),
    job.behindNanos && badge("warning", `${span(job.behindNanos / 1e6)} behind`),
    job.markInFuture && badge("warning", "mark in the future"),
    job.paused && badge("paused", "paused"),
    job.running && badge("running", job.running.length > 1 ? `${job.running.length} running` : "running"),
    job.waiting && badge("waiting", `${job.waiting} waiting`),
    job.excluded && badge("other", "excluded"),
    job.disabled && badge("other", "disabled"),
    job.unknown && badge("other", "unknown to leader"),
  ].filter(Boolean);
  return badges.length ? badges : badge("other", "idle");
}

function drawTables(jobs, results) {
  drawTable("jobs", jobs, data.matches, data.totals.all ? "No job matches." : "The ledger has no leader-only job.", {
    Job: job => [jobButton(job.name), small(html("code", {}, scheduleText(job))), job.task && small(taskText(job)), errorText({ error: job.scheduleError ?? job.stuckReason ?? job.moving })],
    State: states,
    "Next tick": job => job.next ? [time(job.next, relative(job.next)), small(clock(job.next))] : small("none"),
    "Last run": ({ last }) => last ? [
      badge(shapeOf(last.outcome), last.outcome), time(last.end, relative(last.end)), small(dotted(last.identity, took(last))), errorText(last),
    ] : small("never"),
    "Last success": job => job.lastSuccess ? time(Date.parse(job.lastSuccess), relative(Date.parse(job.lastSuccess))) : small("never"),
  });
  drawTable("results", results, results.length, "Nothing is recorded.", {
    Job: r => jobButton(r.job),
    Outcome: r => [badge(shapeOf(r.outcome), r.outcome), small(remark(r)), errorText(r)],
    Tick: r => time(r.tick),
    Started: r => r.started && [time(r.started), small(dotted(late(r), took(r)))],
    Replica: r => [r.identity, small(`term ${r.term}`)],
  });
  drawTable("terms", data.terms, data.terms.length, "The role has never had a leadcron leader.", {
    Term: t => String(t.term),
    Replica: t => t.identity,
    Began: t => time(t.start),
    Ended: t => t.current ? "still leading" : t.end ? [time(t.end), small(`after ${span(t.end - t.start)}`)] : ["not recorded", small("as after a crash")],
  });
}

// Timeline

const ROW = 26, AXIS = 22;
const rect = (name, x0, x1, y, height, rx = 0) => svg("rect", { class: name, x: x0, y, width: Math.max(x1 - x0, 0), height, rx });
const line = (name, d) => svg("path", { class: name, d });

// shorten keeps both ends, since pods' names differ at the end.
function shorten(text, pixels) {
  const half = Math.floor(pixels / 14.5);
  return text.length > 2 * half + 1 ? `${text.slice(0, half)}…${text.slice(-half)}` : text;
}

// autoStart goes back as far as leaves room for each run of the busiest row.
function autoStart(rows, room) {
  const oldest = runs => Math.min(...runs.slice(0, room).map(r => r.tick));
  const single = rows.filter(row => row.job).map(row => row.runs), crowded = single.filter(runs => runs.length > room);
  const start = crowded.length ? Math.max(...crowded.map(oldest)) : Math.min(...single.map(oldest), data.terms[0]?.start ?? data.now);
  return Math.min(start - (data.now - start) / 40, data.now - 20 * SECOND);
}

function drawAxis({ from, x, left, right, height }) {
  const least = (data.now - from) / (right - left) * 80, offset = new Date(data.now).getTimezoneOffset() * MINUTE;
  const steps = [5, 10, 15, 30].map(n => n * SECOND).concat([1, 2, 5, 10, 15, 30].map(n => n * MINUTE), [1, 2, 3, 6, 12].map(n => n * HOUR));
  const step = steps.find(s => s >= least) ?? Math.ceil(least / DAY) * DAY, nodes = [];
  for (let t = Math.ceil((from - offset) / step) * step + offset; x(t) < right - 42; t += step) {
    const label = step < MINUTE ? formats.second : step >= DAY || (t - offset) % DAY === 0 ? formats.day : formats.minute;
    nodes.push(line("rule", `M${x(t)} 0V${height}`), svg("text", { class: "axis", x: x(t), y: height + AXIS / 2 }, label(t)));
  }
  return [...nodes, line("rule", `M${right} 0V${height}`), svg("text", { class: "axis", x: right, y: height + AXIS / 2 }, "now")];
}

// drawTerm draws a bar in its replica's lane, and a band that the runs lie on.
function drawTerm(t, lane, { from, x, height }) {
  const y = lane * ROW + 4, [x0, sure, x1] = [t.start, t.sure, t.until].map(x);
  const text = dotted(`Term ${t.term}`, t.identity, `from ${clock(t.start)}`, t.current ? "still leading" : t.end ? `to ${clock(t.end)}` : "end not recorded, as after a crash");
  const label = [`term ${t.term}`, `${t.term}`].find(s => s.length * 7 + 10 < sure - x0);
  return svg("g", { class: `term r${lane}`, "data-text": text },
    rect("band", x0, sure, y, height - y),
    t.start > from && line("edge", `M${x0} ${y + 4}V${height}`),
    x1 > sure && rect("unsure", sure, x1, y + .5, ROW - 9, 3),
    t.sure > from && rect("bar", x0, Math.max(sure, x0 + 2), y, ROW - 8, 3),
    label && svg("text", { class: "on-bar", x: x0 + 7, y: y + ROW / 2 - 4 }, label));
}

// drawRuns draws one of each outcome where several would cover each other, and the bad ones on top.
function drawRuns(runs, y, { from, x }) {
  const place = r => [r.outcome, ...[r.tick, r.started || r.tick].map(t => Math.round(x(t) / 3))].join();
  const distinct = new Map(runs.filter(r => r.end >= from).reverse().map(r => [place(r), r]));
  return [...distinct.values()].sort((a, b) => (b.outcome === "succeeded") - (a.outcome === "succeeded")).map(r => {
    const shape = shapeOf(r.outcome), due = x(r.tick), at = x(r.started || r.tick), end = x(r.end);
    const text = dotted(r.job, r.outcome, `tick ${clock(r.tick)}`, late(r), took(r), remark(r), r.identity, `term ${r.term}`, r.error?.slice(0, 160));
    return svg("g", { class: `run ${shape}`, "data-text": text },
      late(r) && at - due > 4 && line("late", `M${due} ${y + 4}v-6Q${(due + at) / 2} ${y - 8 - Math.min((at - due) / 10, 14)} ${at} ${y - 3}`),
      end - at > 5 && rect("length", at, end, y - 3, 6, 3),
      rect("target", at - 8, Math.max(end, at + 8), y - 9, 18, 5),
      svg("use", { href: `#${shape}`, x: at, y }));
  });
}

function drawTimeline(jobs, runs) {
  const chart = byId("timeline"), width = chart.getBoundingClientRect().width;
  const left = width < 600 ? 96 : 170, right = width - 14;
  const own = data.matches > TIMELINE_JOBS ? jobs.slice(0, TIMELINE_JOBS - 1) : jobs;
  const rows = own.map(job => ({ job: job.name, runs: [] })), others = { runs: [] }, rowOf = new Map(rows.map(row => [row.job, row]));
  for (const r of runs) (rowOf.get(r.job) ?? others).runs.push(r);
  if (own.length < data.matches) rows.push(others);

  const range = RANGES[chosen("range", RANGES)], from = range ? data.now - range : autoStart(rows, Math.floor((right - left) / 11));
  // Each rollout brings new names, so the earlier ones share a lane.
  const terms = data.terms.filter(t => t.until > from), replicas = [...new Set(terms.map(t => t.identity))];
  const lanes = replicas.length > TIMELINE_REPLICAS ? [...replicas.slice(0, TIMELINE_REPLICAS - 1), `${replicas.length - TIMELINE_REPLICAS + 1} earlier`] : replicas;
  const laneOf = t => lanes.length - 1 - Math.min(replicas.indexOf(t.identity), lanes.length - 1);
  const top = lanes.length * ROW + 8, height = top + rows.length * ROW + 4;
  const x = t => Math.round(left + (right - left) * Math.min(Math.max((t - from) / (data.now - from), 0), 1)) + .5;
  const frame = { from, x, left, right, height };
  const label = (name, text, y) => svg("text", { class: name, x: 0, y, "data-text": text }, shorten(text, left - 8));

  const gaps = data.terms.map((t, i) => {
    const until = i ? data.terms[i - 1].start : data.now;
    return until > Math.max(t.until, from) &&
      svg("g", { "data-text": `No leadcron leader for ${span(until - t.until)}, from ${clock(t.until)}` }, rect("gap", x(t.until), x(until), 0, height));
  });
  chart.setAttribute("height", height + AXIS);
  show(chart,
    svg("g", {}, drawAxis(frame), line("rule", `M0 ${top - 3.5}H${right}`), gaps),
    svg("g", {}, lanes.toReversed().map((name, lane) => label(`replica r${lane}`, name, (lane + .5) * ROW))),
    svg("g", {}, terms.map(t => drawTerm(t, laneOf(t), frame))),
    rows.map((row, i) => {
      const y = top + (i + .5) * ROW + 2;
      const oldest = row.runs.at(-1)?.tick, kept = row.job && oldest && (data.unread || isCut(oldest)) ? x(oldest) : left;
      return svg("g", {},
        label("job", row.job ?? `${(data.matches - own.length).toLocaleString("en")} others`, y),
        kept - left > 160 && svg("text", { class: "axis", x: kept - 85, y }, "older runs may be left out"),
        drawRuns(row.runs, y, frame));
    }));
}

// isCut says that results which are just older than a time may have been dropped.
const isCut = t => data.gaps.some(gap => !gap.from && Date.parse(gap.to) > t - HOUR);

function describeGap({ from, to, reason }) {
  const end = clock(Date.parse(to));
  if (reason === "expired") return `Results from before ${end} have expired.`;
  if (reason === "crash") return `Results from ${clock(Date.parse(from))} to ${end} may be missing, since a leader ended before it wrote them.`;
  return `Up to ${end}, some ${reason === "failures-dropped" ? "failures" : "results other than failures"} were dropped to make room.`;
}

function drawLegend() {
  const sample = node => svg("svg", { width: 24, height: 14, "aria-hidden": true }, node);
  show(byId("legend"), [
    ...OUTCOMES.map(outcome => [icon(outcome), outcome]),
    [sample(line("late", "M2 13V8Q12-2 22 8")), "from tick to late start"],
    [sample(rect("gap", 0, 24, 0, 14)), "no leader"],
    [sample(rect("unsure", .5, 23.5, .5, 13, 3)), "end not recorded"],
  ].map(item => html("li", {}, item)));
}

// The page

function draw() {
  if (!data) return;
  byId("content").hidden = false;
  show(byId("role"), data.role.role);
  show(byId("served"), `Served by ${data.replica.identity} · updated ${clock(data.now)}`);
  drawRoles();
  drawNotices();
  drawSummary();
  drawChoices("filters", "state", FILTERS, name => `${name} ${data.matching[FILTERS[name]].toLocaleString("en")}`);
  drawChoices("ranges", "range", RANGES, name => name);
  drawTimeline(data.jobs, [...data.running, ...data.results]);
  drawTables(data.jobs, data.results);
  show(byId("notes"),
    html("p", {}, `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`,
      data.unread && ` Results from before ${clock(data.unread)} are not shown; choose a job, or use leadcron history.`,
      data.gaps.slice(0, 5).map(gap => ` ${describeGap(gap)}`)),
    data.everyReplicaJobs && html("p", {}, `Not shown, since they run on every replica and have no ledger: ${firstNames(data.everyReplicaJobs)}`));
}

function choose(changes) {
  for (const [key, value] of Object.entries(changes)) value ? view.set(key, value) : view.delete(key);
  location.replace(`#${view}`);
  update();
}

function complain(text) {
  byId("problem").hidden = !text;
  show(byId("problem"), text);
}

// update reads what the view asks for. It drops its answer if a later update has begun.
async function update() {
  const mine = ++loads;
  try {
    const loaded = await load();
    if (mine !== loads) return;
    data = loaded;
    draw();
    complain(data.historyFault && `The history cannot be read: ${data.historyFault.message}`);
  } catch (error) {
    complain(`The status cannot be read: ${error.message}.${data ? ` What follows is from ${clock(data.now)}, and may be out of date.` : ""}`);
  }
}

// refresh does nothing in a hidden tab, and waits longer when answers are slow.
async function refresh() {
  const began = performance.now();
  if (!document.hidden || !data) await update();
  setTimeout(refresh, Math.min(Math.max(2 * SECOND, 5 * (performance.now() - began)), 15 * SECOND));
}

addEventListener("click", ({ target }) => {
  const { job, role, key, value, more } = target.closest("button")?.dataset ?? {};
  if (job) choose({ job: byId("search").value = job, exact: "1", state: "" });
  if (role) choose({ role, job: byId("search").value = "", exact: "" });
  if (key) choose({ [key]: value });
  if (more) {
    rowLimits[more] *= 4;
    update();
  }
});
byId("timeline").addEventListener("pointerover", ({ target }) => {
  const text = target.closest("[data-text]")?.dataset.text;
  if (text) show(byId("readout"), text);
});
byId("search").value = view.get("job") ?? "";
byId("search").addEventListener("input", ({ target }) => choose({ job: target.value, exact: "" }));
addEventListener("resize", draw);
drawLegend();
refresh();
