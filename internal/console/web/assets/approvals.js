// The writes that wait for a decision.

import { ApiError, call, now, post } from './api.js';
import { badge, button, cell, el, empty, fact, find, listItem } from './dom.js';
import { changeCard, effectTarget, effectsCard, extent, note } from './preview.js';
import { sqlBlock } from './sql.js';

/** @import { HeldWrite } from './types.js' */

// A click meant for one write must not land on the one that has just replaced it.
const ARMING_MS = 700;
const LINGER_MS = 3000;

/** @type {HeldWrite[]} */
let pending = [];
let version = '';

/** The id that the address names, or ''. */
let wanted = '';

/** @type {{write: HeldWrite, ended: number} | null} the write in the detail pane, and when it stopped waiting */
let open = null;

/** @param {string} id of the write to show; '' means the oldest */
export function show(id) {
  wanted = id;
  if (version) render();
}

export async function refresh() {
  const response = await call('approvals', { headers: version ? { 'If-None-Match': version } : {} });
  if (response.status !== 304) {
    pending = await response.json();
    version = response.headers.get('ETag') ?? 'none';
    find('#waiting').textContent = String(pending.length);
    find('#waiting').hidden = pending.length === 0;
    document.title = pending.length > 0 ? `(${pending.length}) pgjudge` : 'pgjudge';
    render();
  }
  if (open?.ended && Date.now() - open.ended > LINGER_MS) {
    if (wanted === open.write.id) wanted = '';
    open = null;
    render();
  }
  for (const timer of document.querySelectorAll('time')) timer.textContent = timeLeft(timer.dateTime);
}

function render() {
  const chosen = wanted || open?.write.id;
  const write = chosen ? pending.find(({ id }) => id === chosen) : pending[0];
  if (open && open.write.id === chosen) {
    if (!write && !open.ended) end(open.write, 'This write is no longer waiting. It was decided elsewhere, was withdrawn or has expired.');
  } else {
    open = write ? { write, ended: 0 } : null;
    find('#approvals .detail').replaceChildren(...(write ? [sheet(write), decision(write)] : [nothing()]));
    find('#approvals .detail').scrollTop = 0;
  }
  find('#approvals .list').replaceChildren(el('h2', 'Waiting for a decision'), ...pending.map(item));
}

/** @returns {HTMLElement} */
function nothing() {
  if (wanted) return empty('That write is no longer waiting', 'It was decided, was withdrawn or has expired. Activity shows which.');
  return empty('No writes are waiting', 'When a client in approve mode sends one, it appears here with the rows that it would change.');
}

/** @param {HeldWrite} write @param {string} message */
function end(write, message) {
  if (open?.write !== write) return;
  open.ended = Date.now();
  find('#approvals .decision').replaceChildren(el('strong.outcome', message));
}

/** @param {string} expires @returns {string} */
function timeLeft(expires) {
  const seconds = Math.max(0, Math.round((Date.parse(expires) - now()) / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

/** @param {HeldWrite} write @returns {HTMLElement} */
const countdown = ({ expires }) => Object.assign(el('time', timeLeft(expires)), { dateTime: expires });

/**
 * Names a write after the one thing that it does, and else not after any.
 * @param {HeldWrite} write
 * @returns {{action: string, target: string}}
 */
function headline({ changes = [], effects, verdict }) {
  const own = effects.filter((effect) => !effect.via);
  if (changes.length > 1 || own.length > 1) return { action: verdict, target: 'Several changes' };
  if (changes.length === 1) return { action: changes[0].action, target: changes[0].table };
  if (own.length === 1 && effectTarget(own[0])) return { action: own[0].action, target: effectTarget(own[0]) };
  return { action: verdict, target: 'Statement' };
}

/** @param {HeldWrite} write @returns {HTMLElement} */
function item(write) {
  const { action, target } = headline(write);
  return listItem(`#approval=${write.id}`, write.id === open?.write.id,
    el('div.row', badge(action), el('strong.grow.one-line', target), el('span.muted', countdown(write))),
    el('code.one-line.muted', write.sql.trim().slice(0, 200)),
    el('span.muted', `${write.user} on ${write.database} · ${extent(write)}`));
}

/** @param {HeldWrite} write @returns {HTMLElement} */
function sheet(write) {
  const { action, target } = headline(write);
  /** @param {string} label @param {Node | string | undefined} value */
  const entry = (label, value) => (value ? [el('dt', label), el('dd', value)] : []);
  return el('div.sheet',
    el('div.row', badge(action), el('h1.grow', target), el('code.muted', write.id)),
    el('div.card.facts',
      fact('Rows', write.rows?.toLocaleString() ?? 'Not bounded'), fact('User', write.user), fact('Database', write.database),
      fact('From', write.client), fact('Expires in', countdown(write))),
    el('section.card',
      sqlBlock(write.sql),
      el('dl',
        write.params.flatMap((value, i) => entry(`$${i + 1}`, value === null ? cell(null) : el('code.string', `'${value.replaceAll("'", "''")}'`))),
        entry('Asked as', write.question), entry('Held because', write.reason), entry('The model says', write.opinion)),
      (write.notes ?? []).map(note)),
    (write.changes ?? []).map(changeCard),
    effectsCard(write));
}

/** @param {HeldWrite} write @returns {HTMLElement} */
function decision(write) {
  const comment = Object.assign(document.createElement('input'), {
    placeholder: 'Comment, for the audit log and a denied client', ariaLabel: 'Comment', maxLength: 500,
  });
  /** @param {string} verb @param {string} outcome */
  const decide = (verb, outcome) => async () => {
    try {
      await post(`approvals/${write.id}/${verb}`, { comment: comment.value });
      end(write, outcome);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 409) throw error;
      end(write, `Too late: ${error.message}.`);
    }
    await refresh();
  };
  const buttons = [
    button('button.deny', 'Deny', decide('deny', 'Denied. The write did not run.')),
    button('button.approve', write.rows === null ? 'Approve' : `Approve ${extent(write)}`, decide('approve', 'Approved, for one execution.')),
  ];
  for (const each of buttons) {
    each.disabled = true;
    setTimeout(() => { each.disabled = false; }, ARMING_MS);
  }
  return el('footer.decision', comment, buttons);
}
