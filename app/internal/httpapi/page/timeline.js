// Draws the timeline: a lane for each replica with its terms, and below those a row for each job with its runs.

import { chosenAmong } from "address.js";
import { byId, html, show, svg } from "dom.js";
import { FAILURES } from "model.js";
import { OUTCOMES, drawChoices, icon, shapeOf } from "parts.js";
import { DAY, HOUR, MINUTE, SECOND, axisFormats, clock, span, tickClock } from "time.js";
import { describeGap, dotted, excerpt, late, number, plain, remark, took } from "words.js";

const RANGES = { Auto: 0, "1m": MINUTE, "10m": 10 * MINUTE, "1h": HOUR, "6h": 6 * HOUR, "1d": DAY, "7d": 7 * DAY };
const AXIS_STEPS = [
  ...[5, 10, 15, 30].map(n => n * SECOND),
  ...[1, 2, 5, 10, 15, 30].map(n => n * MINUTE),
  ...[1, 2, 3, 6, 12].map(n => n * HOUR),
];
const MAX_ROWS = 10;
const MAX_LANES = 5;
// COLOURS is the number of the classes r0, r1, … in style.css.
const COLOURS = 5;
// These are in pixels.
const ROW_HEIGHT = 26;
const AXIS_HEIGHT = 22;
const RUN_WIDTH = 11;
const LETTER_WIDTH = 7.25;

const rect = (name, x0, x1, y, height, rx = 0) => svg("rect", { class: name, x: x0, y, width: Math.max(x1 - x0, 0), height, rx });
const path = (name, d) => svg("path", { class: name, d });

// replicaNumbers numbers the replicas in the order in which they first led. A number
// gives a replica its colour and its place among the lanes, and never changes.
const replicaNumbers = new Map();

// lanesFor returns the lanes from top to bottom. Each rollout brings new names, so
// if there are too many, the replicas that led longest ago share the first lane.
function lanesFor(allTerms, shownTerms) {
  for (const { identity } of allTerms.toReversed()) {
    if (!replicaNumbers.has(identity)) replicaNumbers.set(identity, replicaNumbers.size);
  }
  const latestFirst = [...new Set(shownTerms.map(term => term.identity))];
  const earlier = latestFirst.length > MAX_LANES ? latestFirst.splice(MAX_LANES - 1) : [];
  const lanes = latestFirst
    .sort((a, b) => replicaNumbers.get(a) - replicaNumbers.get(b))
    .map(identity => ({ name: identity, replicas: [identity], colour: `r${replicaNumbers.get(identity) % COLOURS}` }));
  if (earlier.length > 0) lanes.unshift({ name: `${earlier.length} earlier`, replicas: earlier, colour: "other" });
  return lanes;
}

// rowsFor gives the first jobs a row each, and the rest one row together. A row's runs are newest first.
function rowsFor({ jobs, matches, results, now }) {
  const own = jobs.slice(0, matches > MAX_ROWS ? MAX_ROWS - 1 : MAX_ROWS);
  const rows = new Map(own.map(job => [job.name, { name: job.name, job, runs: [] }]));
  const others = { name: `${number(matches - own.length)} others`, runs: [] };
  const running = jobs.flatMap(job => job.running).map(run => ({ ...run, end: now }));
  for (const run of [...running, ...results]) {
    (rows.get(run.job) ?? others).runs.push(run);
  }
  return own.length < matches ? [...rows.values(), others] : [...rows.values()];
}

// firstDrawn is the earliest time of a run's mark. A triggered run has no arc from its tick, which may be long ago.
const firstDrawn = run => run.triggered ? run.started || run.tick : run.tick;

// autoStart goes back as far as leaves room for each run of the busiest row.
function autoStart(rows, room, { terms, now }) {
  const oldest = runs => Math.min(...runs.slice(0, room).map(firstDrawn));
  const runsOfJobs = rows.filter(row => row.job).map(row => row.runs);
  const crowded = runsOfJobs.filter(runs => runs.length > room);
  const start = crowded.length > 0 ? Math.max(...crowded.map(oldest)) : Math.min(...runsOfJobs.map(oldest), terms[0]?.start ?? now);
  const margin = (now - start) / 40;
  return Math.min(start - margin, now - 20 * SECOND);
}

// The functions below take a frame: the times from and to, their places left and right,
// the function x from a time to its place, and the height above the axis.

function axis({ from, to, x, left, right, height }, lastLabel) {
  const leastStep = (to - from) / (right - left) * 80;
  const step = AXIS_STEPS.find(size => size >= leastStep) ?? Math.ceil(leastStep / DAY) * DAY;
  const zoneOffset = new Date(to).getTimezoneOffset() * MINUTE;
  const rule = (at, label) => [path("rule", `M${at} 0V${height}`), svg("text", { class: "axis", x: at, y: height + AXIS_HEIGHT / 2 }, label)];
  const rules = [];
  for (let time = Math.ceil((from - zoneOffset) / step) * step + zoneOffset; x(time) < right - 42; time += step) {
    let format = step < MINUTE ? axisFormats.second : axisFormats.minute;
    if ((time - zoneOffset) % DAY === 0) format = axisFormats.day;
    rules.push(rule(x(time), format(time)));
  }
  return [rules, rule(right, lastLabel)];
}

// label keeps both ends of a long name, since pods' names differ at the end.
function label(classes, name, y, { left }) {
  const half = Math.floor((left - 8) / LETTER_WIDTH / 2);
  const text = name.length > 2 * half + 1 ? `${name.slice(0, half)}…${name.slice(-half)}` : name;
  return svg("text", { class: classes, x: 0, y, "data-text": name }, text);
}

function describeEnd(term) {
  if (term.current) return "still leading";
  return term.end ? `to ${clock(term.end)}` : "end not recorded, as after a crash";
}

// termBar is a bar in its replica's lane, and a band that the runs lie on.
function termBar(term, lanes, { from, x, height }) {
  const lane = lanes.findIndex(({ replicas }) => replicas.includes(term.identity));
  const y = lane * ROW_HEIGHT + 4;
  const [start, sureEnd, latestEnd] = [term.start, term.sureEnd, term.latestEnd].map(x);
  const text = dotted(`Term ${term.term}`, term.identity, `from ${clock(term.start)}`, describeEnd(term));
  const caption = [`term ${term.term}`, `${term.term}`].find(words => words.length * LETTER_WIDTH + 10 < sureEnd - start);
  return svg("g", { class: `term ${lanes[lane].colour}`, "data-text": text },
    rect("band", start, sureEnd, y, height - y),
    term.start > from && path("edge", `M${start} ${y + 4}V${height}`),
    latestEnd > sureEnd && rect("unsure", sureEnd, latestEnd, y + .5, ROW_HEIGHT - 9, 3),
    term.sureEnd > from && rect("bar", start, Math.max(sureEnd, start + 2), y, ROW_HEIGHT - 8, 3),
    caption && svg("text", { class: "on-bar", x: start + 7, y: y + ROW_HEIGHT / 2 - 4 }, caption));
}

function timesWithNoLeader(terms, { from, to, x, height }) {
  return terms.map(({ latestEnd }, i) => {
    const until = i > 0 ? terms[i - 1].start : to;
    if (until <= Math.max(latestEnd, from)) return null;
    const text = `No leadcron leader for ${span(until - latestEnd)}, from ${clock(latestEnd)}`;
    return svg("g", { "data-text": text }, rect("gap", x(latestEnd), x(until), 0, height));
  });
}

// unknownTimes lists the times in which a row may have had runs that are not drawn.
function unknownTimes({ job, runs }, history, now) {
  if (job && !job.last && !job.skips) return []; // the ledger says that it never had a result
  if (history.fault) return [{ to: now, text: "The history cannot be read." }];
  // What is unwritten comes within seconds, and a band for it would flicker in every job's row.
  const times = history.gaps.filter(gap => gap.reason !== "unwritten").map(gap => {
    let { to } = gap;
    if (job && gap.reason.endsWith("-dropped")) {
      // A job loses its oldest results first, and its failures apart from the rest.
      const kept = runs.filter(run => FAILURES.includes(run.outcome) === (gap.reason === "failures-dropped"));
      const oldest = kept.at(-1);
      if (oldest) to = Math.min(to, oldest.started || oldest.tick);
    }
    return { from: gap.from, to, text: describeGap(gap) };
  });
  if (history.unreadUntil) {
    times.push({ to: history.unreadUntil, text: `Results from before ${clock(history.unreadUntil)} are only in each job's own view.` });
  }
  return times;
}

// unknownBand has a caption if it is wide, and none of the row's runs would be drawn over that.
function unknownBand({ from, to, text }, runs, y, { x, left }) {
  const start = from ? x(from) : left;
  const end = x(to);
  const middle = (start + end) / 2;
  const isNearMiddle = run => x(firstDrawn(run)) < middle + 70 && x(run.end) > middle - 70;
  const hasRoom = end - start > 220 && !runs.some(isNearMiddle);
  return end > start + 1 && svg("g", { class: "not-kept", "data-text": text },
    rect("unknown", start, end, y - 9, 18, 3),
    hasRoom && svg("text", { class: "axis", x: middle, y }, "runs may be missing"));
}

function runMark(run, y, { x }) {
  const shape = shapeOf(run.outcome);
  const [due, start, end] = [run.tick, run.started || run.tick, run.end].map(x);
  const text = dotted(run.job, run.outcome, `tick ${tickClock(run.tick)}`, late(run), took(run), remark(run),
    run.identity, `term ${run.term}`, run.error && excerpt(plain(run.error)).slice(0, 160));
  const arcTop = y - 8 - Math.min((start - due) / 10, 14);
  return svg("g", { class: `run ${shape}`, "data-text": text },
    late(run) && start - due > 4 && path("late", `M${due} ${y + 4}v-6Q${(due + start) / 2} ${arcTop} ${start} ${y - 3}`),
    end - start > 5 && rect("length", start, end, y - 3, 6, 3),
    rect("target", start - 8, Math.max(end, start + 8), y - 9, 18, 5),
    svg("use", { href: `#${shape}`, x: start, y }));
}

// runMarks has one of each outcome where several would cover each other, and the bad ones on top.
function runMarks(runs, y, frame) {
  const place = run => [run.outcome, ...[run.tick, run.started || run.tick].map(time => Math.round(frame.x(time) / 3))].join();
  const distinct = new Map(runs.filter(run => run.end >= frame.from).reverse().map(run => [place(run), run]));
  const successesFirst = (a, b) => (b.outcome === "succeeded") - (a.outcome === "succeeded");
  return [...distinct.values()].sort(successesFirst).map(run => runMark(run, y, frame));
}

// drawTimeline ends at the time when the data was read, which is not "now" if that is stale.
export function drawTimeline(data, { stale }) {
  const chart = byId("timeline");
  const { width } = chart.getBoundingClientRect();
  const left = width < 600 ? 96 : 170;
  const right = width - 14;

  const rows = rowsFor(data);
  const range = RANGES[chosenAmong("range", RANGES)];
  const to = data.now;
  const from = range ? to - range : autoStart(rows, Math.floor((right - left) / RUN_WIDTH), data);
  const terms = data.terms.filter(term => term.latestEnd > from);
  const lanes = lanesFor(data.terms, terms);

  const rowsTop = lanes.length * ROW_HEIGHT + 8;
  const height = rowsTop + rows.length * ROW_HEIGHT + 4;
  const share = time => Math.min(Math.max((time - from) / (to - from), 0), 1);
  const x = time => Math.round(left + (right - left) * share(time)) + .5;
  const frame = { from, to, x, left, right, height };

  drawChoices("ranges", "range", RANGES);
  chart.setAttribute("height", height + AXIS_HEIGHT);
  show(chart,
    svg("g", {}, axis(frame, stale ? "then" : "now"), path("rule", `M0 ${rowsTop - 3.5}H${right}`), timesWithNoLeader(data.terms, frame)),
    svg("g", {}, lanes.map((lane, i) => label(`replica ${lane.colour}`, lane.name, (i + .5) * ROW_HEIGHT, frame))),
    svg("g", {}, terms.map(term => termBar(term, lanes, frame))),
    rows.map((row, i) => {
      const y = rowsTop + (i + .5) * ROW_HEIGHT + 2;
      return svg("g", { "data-key": row.name },
        label("job", row.name, y, frame),
        unknownTimes(row, data.history, to).map(time => unknownBand(time, row.runs, y, frame)),
        runMarks(row.runs, y, frame));
    }));
}

// setUpTimeline draws the legend, and shows the description of whatever the reader points at.
export function setUpTimeline() {
  const sample = shape => svg("svg", { width: 24, height: 14, "aria-hidden": true }, shape);
  show(byId("legend"), [
    ...OUTCOMES.map(outcome => [icon(outcome), outcome]),
    [sample(path("late", "M2 13V8Q12-2 22 8")), "from tick to late start"],
    [sample(rect("gap", 0, 24, 0, 14)), "no leader"],
    [sample(rect("unsure", .5, 23.5, .5, 13, 3)), "end not recorded"],
    [sample(rect("unknown", 0, 24, 0, 14, 3)), "runs may be missing"],
  ].map(item => html("li", {}, item)));
  byId("timeline").addEventListener("pointerover", ({ target }) => {
    const text = target.closest("[data-text]")?.dataset.text;
    if (text) show(byId("readout"), text);
  });
}
