// Small elements that both views use.

import { addressOf, addressWith, chosenAmong, roleChoice } from "address.js";
import { byId, html, show, svg } from "dom.js";
import { clock } from "time.js";
import { excerpt, number, plain } from "words.js";

export const OUTCOMES = ["succeeded", "failed", "timed-out", "interrupted", "cancelled", "skipped", "running"];

// shapeOf returns the ID of a shape in index.html. A later release may have more outcomes.
export const shapeOf = outcome => OUTCOMES.includes(outcome) ? outcome : "other";

export function icon(shape) {
  return svg("svg", { class: `icon ${shape}`, viewBox: "-7 -7 14 14", "aria-hidden": true }, svg("use", { href: `#${shape}` }));
}

export const badge = (shape, text) => html("span", { class: `badge ${shape}` }, icon(shape), text);
export const outcomeBadge = outcome => badge(shapeOf(outcome), outcome);
export const small = (...content) => html("small", {}, content);
export const notice = (key, ...content) => html("div", { class: "problem", "data-key": key }, content);
export const time = (at, text = clock(at)) => html("time", { title: new Date(at).toISOString() }, text);

// replicaName stays on one line. It gives way in the middle, since pods' names differ at the end.
export function replicaName(identity = "") {
  const cut = Math.max(identity.length - 6, 0);
  return html("span", { class: "replica-name", title: identity }, html("span", {}, identity.slice(0, cut)), identity.slice(cut));
}

export function jobLink(name, role) {
  return html("a", { class: "job-link", href: addressOf({ role: roleChoice(role), job: name }), "data-job": name }, name);
}

// runLink leads to a run's whole error and its output.
export function runLink(result, role) {
  const href = addressOf({ role: roleChoice(role), job: result.job, run: result.id });
  return result.id && html("a", { class: "more", href, "data-run": result.id }, result.error ? "Full error and output" : "Output");
}

export const fullError = text => text && html("pre", { class: "error" }, plain(text));
export const shortError = text => text && html("pre", { class: "error" }, excerpt(plain(text)));

// drawChoices draws a link for each key of choices, which puts it into the address.
export function drawChoices(id, key, choices, label = name => name) {
  show(byId(id), Object.keys(choices).map(name => html("a", {
    href: addressWith({ [key]: name }), "data-value": name, "aria-current": name === chosenAmong(key, choices),
  }, label(name))));
}

const FIRST_ROWS = { jobs: 25, results: 15, terms: 5, runs: 15 };
const rowLimits = new Map();

export const rowLimit = table => rowLimits.get(table) ?? FIRST_ROWS[table] ?? Infinity;

export function raiseRowLimit(table) {
  rowLimits.set(table, 4 * rowLimit(table));
}

// drawTable fills the table with an ID, and its foot.
//
//   columns   has a function for each heading, which gives an item's cell
//   row       gives the attributes of an item's row, with a data-key
//   total     is how many items there are, or Infinity if that is not known and there are more; totalSuffix follows it
//   ifEmpty   is said if there is none
export function drawTable(id, items, { columns, row, total = items.length, totalSuffix = "", ifEmpty }) {
  const shown = items.slice(0, rowLimit(id));
  const headings = Object.keys(columns);
  const cells = item => headings.map(heading => html("td", { "data-label": heading }, columns[heading](item)));
  show(byId(id), shown.length > 0 && [
    html("thead", {}, html("tr", {}, headings.map(heading => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, shown.map(item => html("tr", row(item), cells(item)))),
  ]);
  show(byId(`${id}-foot`),
    shown.length === 0 && ifEmpty,
    shown.length < total && [
      total === Infinity ? `The newest ${number(shown.length)}` : `${number(shown.length)} of ${number(total)}${totalSuffix}`,
      html("button", { class: "more", "data-more": id }, "Show more"),
    ]);
}
