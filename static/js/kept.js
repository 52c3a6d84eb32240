// Unsent work that the browser keeps for the person who is signed in. Computers on a ward are shared, so all of it
// is erased when that person signs out or another signs in.

const PREFIX = "kept ";
// Empty on the sign-in page. Undefined on an error page that does not know who is signed in.
const { user } = document.body.dataset;
const ownPrefix = `${PREFIX}${user} `;

function erase(storage, spare = () => false) {
  for (const key of Object.keys(storage)) if (key.startsWith(PREFIX) && !spare(key)) storage.removeItem(key);
}

const keptIn = (storage) => ({
  get: (name) => JSON.parse(storage.getItem(ownPrefix + name)),
  set: (name, value) => storage.setItem(ownPrefix + name, JSON.stringify(value)),
  remove: (name) => storage.removeItem(ownPrefix + name),
});

/** Lasts until the tab is closed, even if the sign-in expires and the person signs in again. */
export const inTab = keptIn(sessionStorage);
/** Outlasts the tab, but not the sign-in. */
export const inBrowser = keptIn(localStorage);

export const forgetAll = () => [sessionStorage, localStorage].forEach((storage) => erase(storage));

const isOwn = (key) => key.startsWith(ownPrefix);
if (user) erase(sessionStorage, isOwn);
if (user !== undefined) erase(localStorage, isOwn);
