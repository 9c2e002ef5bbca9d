// Keeps what the reader has chosen in the address, so that links, Back and a reload all work.
//
//   #role=R&search=TEXT&state=S&range=R   the overview
//   #role=R&job=NAME&run=ID&outcome=O     one job

// chosen returns the address's value for a key, or "".
export function chosen(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

// chosenAmong returns the address's value if it is a key of choices, and else their first key.
export function chosenAmong(key, choices) {
  return Object.hasOwn(choices, chosen(key)) ? chosen(key) : Object.keys(choices)[0];
}

// addressOf returns a link's target with these choices alone. Empty ones are left out.
export function addressOf(choices) {
  return `#${new URLSearchParams(Object.entries(choices).filter(([, value]) => value))}`;
}

// addressWith returns the present address with some choices changed.
export function addressWith(changes) {
  const present = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return addressOf({ ...present, ...changes });
}

export const mainRole = document.body.dataset.mainRole;

// roleChoice is how an address names a role. It needs no name for the main one.
export const roleChoice = role => role === mainRole ? "" : role;
