// Puts counts, results and programs' output into words.

import { SECOND, clock, span, tickClock } from "time.js";

export const number = n => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export function firstNames(names) {
  const limit = 20;
  return names.slice(0, limit).join(", ") + (names.length > limit ? ", …" : ".");
}

const SKIP_REASONS = new Map([
  ["missed", "nobody could run it in time"],
  ["catch-up-window", "too old to catch up"],
  ["overlap", "a run was still going"],
  ["paused", "the job was paused"],
  ["disabled", "the job was disabled"],
  ["calendar", "a calendar or a bound excluded them"],
  ["schedule-changed", "the schedule changed"],
  ["renamed", "the job had them under its old name"],
  ["may-have-run", "the one-off is older than those that the ledger remembers"],
  ["foreign-leader", "an elector of another implementation led"],
]);

// took, late and remark describe a result, and are empty where there is nothing to say.

export function took({ duration }) {
  if (!duration) return "";
  const wantsTenths = duration >= SECOND && duration < 10 * SECOND;
  return `took ${wantsTenths ? `${(duration / SECOND).toFixed(1)}s` : span(duration)}`;
}

export function late({ started, tick, triggered }) {
  return !triggered && started - tick > SECOND ? `${span(started - tick)} late` : "";
}

export function remark(result) {
  return dotted(
    result.triggered && "triggered",
    result.attempt > 1 && `attempt ${result.attempt}`,
    result.final === false && (result.retryAt ? `next try at ${clock(Date.parse(result.retryAt))}` : "to start again"),
    result.count > 1 && `${count(result.count, "tick")}, up to ${tickClock(result.lastTick)}`,
    SKIP_REASONS.get(result.reason) ?? result.reason);
}

export function scheduleText(job) {
  if (job.after) return `after ${job.after}`;
  return job.schedule === "-" ? "only when triggered" : job.schedule;
}

export function describeGap({ from, to, reason }) {
  switch (reason) {
    case "expired":
      return `Results from before ${clock(to)} have expired.`;
    case "crash":
      return `Results from ${clock(from)} to ${clock(to)} may be missing, since a leader ended before it wrote them.`;
    case "unwritten":
      return `Results from ${clock(from)} to ${clock(to)} may be missing for a few seconds, until the leader has written them.`;
    case "failures-dropped":
      return `Up to ${clock(to)}, some failures were dropped to make room.`;
    case "successes-dropped":
      return `Up to ${clock(to)}, some results other than failures were dropped to make room.`;
    default:
      return `Up to ${clock(to)}, results may be missing.`;
  }
}

// These are a terminal's commands: for colours and the cursor, for titles and links, and for character sets.
const TERMINAL_COMMANDS = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b[()][0-9A-B]/g;
// The ledger puts " … " in place of a long error's middle, which may cut a colour code in two.
const CUT_COLOUR_CODE = /(\x1b\[?[\d;]*)? … (\[[\d;]*m|[\d;]+m)?/;
// These would be invisible, or would reverse the text around them.
const CONTROL_CHARACTERS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

// plain drops a terminal's commands from a program's output, and spells out other control characters.
export function plain(text) {
  const whole = text.includes("\x1b[") ? text.replace(CUT_COLOUR_CODE, " … ") : text;
  return whole
    .replace(TERMINAL_COMMANDS, "")
    .replace(/\r+\n?/g, "\n")
    .replace(CONTROL_CHARACTERS, character => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// In a command's error, the end of its output follows this.
export const OUTPUT_MARK = "\nend of output:\n";

// excerpt keeps both ends of a long error, since a stack trace has its cause at either.
export function excerpt(text) {
  const lines = text.replace(OUTPUT_MARK, "\n").trimEnd().split("\n");
  const kept = lines.length > 6 ? [...lines.slice(0, 3), "…", ...lines.slice(-2)] : lines;
  return kept.map(line => line.length > 200 ? `${line.slice(0, 100)} … ${line.slice(-90)}` : line).join("\n");
}
