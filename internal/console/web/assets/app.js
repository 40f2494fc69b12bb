// Signs in, picks the view that the address names, and keeps it fresh.

import * as activity from './activity.js';
import { ApiError, get, hasToken, setToken } from './api.js';
import * as approvals from './approvals.js';
import { find } from './dom.js';
import * as questions from './questions.js';

const POLL_MS = 1000;

/** @type {Record<string, {show: (id: string) => void, refresh: () => Promise<void>}>} */
const VIEWS = { approvals, activity, questions };

let view = 'approvals';

/** Addresses look like #activity, #approval=ID or #question=ID. */
function route() {
  const [name, id = ''] = location.hash.slice(1).split('=');
  view = Object.keys(VIEWS).find((key) => key === name || key === `${name}s`) ?? 'approvals';
  for (const key of Object.keys(VIEWS)) {
    find(`main#${key}`).hidden = key !== view;
    find(`nav a[href="#${key}"]`).ariaCurrent = String(key === view);
  }
  VIEWS[view].show(id);
}

/** Approvals are always refreshed, for their count in the tab's title. */
async function refresh() {
  const results = await Promise.allSettled([...new Set([approvals, VIEWS[view]])].map((each) => each.refresh()));
  const error = results.find((result) => result.status === 'rejected')?.reason;
  if (error instanceof ApiError && error.status === 401) signOut();
  find('#status').textContent = error ? `Not live: ${error.message}` : 'Live';
  find('#status').classList.toggle('broken', Boolean(error));
}

async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
}

async function signIn() {
  try {
    /** @type {{name: string}} */
    const { name } = await get('me');
    find('#approver').textContent = name;
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) setToken(null);
    find('#sign-in-problem').textContent = `Cannot sign in: ${error instanceof Error ? error.message : error}.`;
    find('#sign-in').hidden = false;
    return;
  }
  find('#sign-in').hidden = true;
  find('#console').hidden = false;
  route();
  addEventListener('hashchange', () => {
    route();
    refresh();
  });
  await poll();
}

/** Reloading also clears the rows that were on the page. */
function signOut() {
  setToken(null);
  location.reload();
}

find('#sign-out').addEventListener('click', signOut);
find('#sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  setToken(/** @type {HTMLInputElement} */ (find('#token')).value.trim());
  signIn();
});

// The demo prints a link that signs in. A fragment is never sent to a server.
if (location.hash.startsWith('#token=')) {
  setToken(location.hash.slice('#token='.length));
  history.replaceState(null, '', '#approvals');
}
addEventListener('hashchange', () => location.hash.startsWith('#token=') && location.reload());
if (hasToken()) signIn();
else find('#sign-in').hidden = false;
