// Makes requests to the replica that served the page.

import { SECOND } from "time.js";

// TIMEOUT is longer than the 20 s that the replica allows itself.
const TIMEOUT = 25 * SECOND;

// The address may hold a password, which fetch would refuse, and a mount's prefix.
const base = `${location.origin}${location.pathname.replace(/\/?$/, "/")}api/v1/`;

// request leaves out empty parameters. Its error has a status if the replica has answered.
async function request(path, parameters, options) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  const response = await fetch(`${base}${path}?${query}`, { ...options, signal: AbortSignal.timeout(TIMEOUT) });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({})); // a proxy may answer with anything
  const error = new Error(refusal.error ?? `HTTP status ${response.status}`);
  error.status = response.status;
  throw error;
}

export const jobPath = (job, route) => `jobs/${encodeURIComponent(job)}/${route}`;

// get relies on the browser to send the password that it asked for when the page was opened.
export function get(path, parameters) {
  return request(path, parameters, {});
}

export function post(path, parameters, token, headers) {
  // fetch sends each character of a header as one byte, and the replica compares UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  // With X-Requested-With, a wrong token gets a 403. At a 401 the browser would forget the password for reading.
  const all = { ...headers, Authorization: `Bearer ${bytes}`, "X-Requested-With": "leadcron-page" };
  return request(path, parameters, { method: "POST", headers: all });
}
