// The buttons that change a job, and the dialog that asks before each acts.

import { jobPath, post } from "api.js";
import { byId, html, show } from "dom.js";
import { SECOND, tickClock } from "time.js";
import { dotted } from "words.js";

// token lives only here, until the page is closed or reloaded. It is "" until the replica has accepted one.
let token = "";

// ACTIONS describes each request. Its functions take the button's dataset.
const ACTIONS = {
  run: {
    route: "trigger",
    question: ({ job, tick }) => tick ? `Run ${job} again for the tick ${tickClock(Date.parse(tick))}?` : `Run ${job} now?`,
    effect: () => "It runs once on the leader, even while it is paused. Its schedule stays as it is.",
    confirm: "Run",
    done: "A run is requested.",
  },
  pause: {
    route: "pause",
    question: ({ job }) => `Pause ${job}?`,
    effect: () => "No run starts until it is resumed, but for a triggered one. A run that is going goes on.",
    confirm: "Pause",
    done: "The job is paused.",
  },
  resume: {
    route: "resume",
    question: ({ job }) => `Resume ${job}?`,
    effect: () => "What it is owed runs. The recurring ticks of the pause are skipped, unless it is at-least-once.",
    confirm: "Resume",
    done: "The job is resumed.",
  },
  retry: {
    route: "retry",
    question: ({ job, id }) => id ? `Retry this run of ${job} now?` : `Retry all failed work of ${job}?`,
    effect: ({ id }) => dotted(id, "It starts again with the same ID, tick and payload."),
    confirm: "Retry",
    done: "The retry is recorded.",
  },
  discard: {
    route: "cancel",
    parameters: { failed: true },
    question: ({ job, id }) => id ? `Discard this failed run of ${job}?` : `Discard all failed work of ${job}?`,
    effect: ({ id }) => dotted(id, "It can then no longer be retried. The history keeps its results."),
    confirm: "Yes, discard",
    done: "The failed work is discarded.",
  },
  cancel: {
    route: "cancel",
    question: ({ job, id, backfill }) => {
      if (backfill) return `Cancel the backfill of ${job}?`;
      return id ? `Cancel this run of ${job}?` : `Cancel the runs, going or waiting, and the backfill of ${job}?`;
    },
    effect: ({ id }) => dotted(id, "What is cancelled is not retried. Later ticks still run."),
    confirm: "Yes, cancel",
    done: "The cancellation is recorded.",
  },
};

// actionButton is for a job and, in it, for the run or backfill with an id, or for a tick. Buttons
// with one key take each other's place, and keep the focus.
export function actionButton(action, label, { job, readOnly, id, backfill, tick, key = action }) {
  return html("button", {
    class: "action", "data-key": key, "data-action": action, "data-job": job.name, "data-role": job.role,
    "data-id": id, "data-backfill": backfill, "data-tick": tick && new Date(tick).toISOString(),
    disabled: readOnly ? "" : undefined, "aria-describedby": readOnly ? "read-only" : undefined,
  }, label);
}

// asked is the request that the dialog is about. It is a copy of the
// button's dataset, so that a refresh cannot change what is confirmed.
let asked = null;

// randomKey does without crypto.randomUUID, which pages on plain HTTP lack.
function randomKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, byte => byte.toString(16).padStart(2, "0")).join("");
}

function showTokenField() {
  byId("token-field").hidden = token !== "";
  byId("token").required = token === "";
}

function ask(dataset) {
  // Each try in this dialog has the same key, so a run starts once even if an answer is lost.
  asked = { ...dataset, idempotencyKey: randomKey() };
  const action = ACTIONS[asked.action];
  byId("ask-form").reset();
  show(byId("question"), action.question(asked));
  show(byId("effect"), action.effect(asked));
  show(byId("confirm"), action.confirm);
  show(byId("refusal"));
  byId("pause-fields").hidden = asked.action !== "pause";
  showTokenField();
  byId("ask").showModal();
}

function send(request, withToken) {
  const parameters = { ...ACTIONS[request.action].parameters, role: request.role, id: request.id, tick: request.tick };
  if (request.action === "pause") {
    parameters.until = byId("until").value.trim();
    parameters.reason = byId("reason").value.trim();
  }
  const headers = request.action === "run" ? { "Idempotency-Key": request.idempotencyKey } : {};
  return post(jobPath(request.job, ACTIONS[request.action].route), parameters, withToken, headers);
}

let announcementTimer;

// announce shows a text at the foot of the window, for a while.
function announce(text) {
  show(byId("done"), text);
  clearTimeout(announcementTimer);
  announcementTimer = setTimeout(() => show(byId("done")), 3 * SECOND + 60 * text.length);
}

function describeFailure(error) {
  if (error.status < 500) return `Not done: ${error.message}`;
  return `${error.message}. The request may or may not be recorded, and it is safe to try again here.`;
}

function showFailure(error) {
  const text = describeFailure(error);
  if (error.status === 403) token = "";
  if (!byId("ask").open) {
    announce(text);
    return;
  }
  show(byId("refusal"), text);
  if (error.status === 403) {
    showTokenField();
    byId("token").value = "";
    byId("token").focus();
  }
}

async function submit(onChange) {
  const request = asked;
  if (request.sending) return;
  const given = token || byId("token").value.trim();
  request.sending = true;
  show(byId("refusal"), "Sending…");
  try {
    const answer = await send(request, given);
    token = given;
    if (request === asked) byId("ask").close();
    const { done } = ACTIONS[request.action];
    announce(answer.warning ? `${done} But ${answer.warning}.` : done);
    onChange();
  } catch (error) {
    if (request === asked) showFailure(error);
  } finally {
    request.sending = false;
  }
}

// setUpActions makes the buttons work. It calls onChange after the replica has recorded a request.
export function setUpActions(onChange) {
  addEventListener("click", ({ target }) => {
    const button = target.closest("[data-action]");
    if (button) ask(button.dataset);
  });
  addEventListener("hashchange", () => {
    byId("ask").close();
    show(byId("done"));
  });
  byId("ask-form").addEventListener("submit", event => {
    event.preventDefault();
    submit(onChange);
  });
  byId("dismiss").addEventListener("click", () => byId("ask").close());
  byId("ask").addEventListener("close", () => {
    if (!byId("ask").open) byId("ask-form").reset();
  });
}
