// Tells the time, and puts times and durations into words. All are in milliseconds.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

// skew is how far the replica's clock is ahead of the browser's.
let skew = 0;

export function setReplicaTime(time) {
  skew = time - Date.now();
}

// now is the replica's time. It goes on when the replica stops answering.
export function now() {
  return Date.now() + skew;
}

export const zoneName = Intl.DateTimeFormat().resolvedOptions().timeZone;

const formatter = options => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options }).format;
const MINUTES = { hour: "2-digit", minute: "2-digit" };
const SECONDS = { ...MINUTES, second: "2-digit" };
const DATE = { month: "short", day: "numeric" };

export const axisFormats = { second: formatter(SECONDS), minute: formatter(MINUTES), day: formatter(DATE) };

// clockFormats caches the formatters of clock, which are slow to make.
const clockFormats = new Map();

// clock always names the zone. It has the date unless that is today, and the year unless that is this one.
export function clock(time, { milliseconds = false } = {}) {
  const date = new Date(time);
  const today = new Date(now());
  const options = {
    ...SECONDS,
    timeZoneName: "short",
    ...(date.toDateString() !== today.toDateString() && DATE),
    ...(date.getFullYear() !== today.getFullYear() && { year: "numeric" }),
    ...(milliseconds && { fractionalSecondDigits: 3 }),
  };
  const key = Object.keys(options).join();
  if (!clockFormats.has(key)) clockFormats.set(key, formatter(options));
  return clockFormats.get(key)(time);
}

// tickClock tells apart the ticks of one second.
export function tickClock(tick) {
  return clock(tick, { milliseconds: tick % SECOND !== 0 });
}

const UNITS = [[DAY, "d"], [HOUR, "h"], [MINUTE, "m"], [SECOND, "s"]];

// span gives a duration in its two largest units, such as "2h 5m".
export function span(duration) {
  const index = UNITS.findIndex(([size]) => duration >= size);
  if (index < 0) return `${Math.max(Math.ceil(duration), 0)}ms`;
  const [size, name] = UNITS[index];
  const whole = `${Math.floor(duration / size)}${name}`;
  if (size === SECOND) return whole;
  const [restSize, restName] = UNITS[index + 1];
  const rest = Math.floor(duration % size / restSize);
  return rest ? `${whole} ${rest}${restName}` : whole;
}

// ago is for a time that has passed, though a leader's clock may be a little ahead.
export function ago(time) {
  const age = now() - time;
  return age < SECOND ? "just now" : `${span(age)} ago`;
}

// dueIn is for a coming tick. One may fall due between two refreshes, and is not late for that.
export function dueIn(tick) {
  const left = tick - now();
  if (left > 0) return `in ${span(Math.max(left, SECOND))}`;
  return -left < 4 * SECOND ? "now" : `due ${ago(tick)}`;
}
