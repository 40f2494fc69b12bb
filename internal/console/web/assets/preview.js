// Draws what a held write would do.

import { badge, cell, el, rowCount, table } from './dom.js';

/** @import { Cell, Change, HeldWrite } from './types.js' */

/** The first columns usually say which row this is. */
const NAMING_COLUMNS = 2;

/** @param {string} text @returns {HTMLElement} */
export const note = (text) => el('p.note', text);

/** @param {Change} change @returns {HTMLElement} */
export function changeCard(change) {
  const shown = Math.max(change.before?.length ?? 0, change.after?.length ?? 0);
  const part = shown > 0 && change.rows !== null && shown < change.rows ? `showing ${shown} of ` : '';
  const consequences = [...(change.cascades ?? []).map(cascadeItem), ...(change.triggers ?? []).map(triggerItem)];
  return el('section.card.change',
    el('header', badge(change.action), el('h2.grow', change.table), el('span.muted', part + rowCount(change.rows))),
    shown > 0 && sampleTable(change, shown),
    consequences.length > 0 && el('ul.consequences', consequences),
    (change.notes ?? []).map(note));
}

/** @param {Change} change @param {number} count @returns {HTMLElement} */
function sampleTable(change, count) {
  const { columns = [], assigned = [], before = [], after = [] } = change;
  const unknown = new Map(Object.entries(change.unknown ?? {}));

  // In a wide table, what an update sets must not be the part that is scrolled away.
  const rank = (/** @type {number} */ i) => (i < NAMING_COLUMNS || assigned.includes(columns[i]) ? 0 : 1);
  const order = [...columns.keys()].sort((a, b) => rank(a) - rank(b));

  /** @param {Cell[] | undefined} old @param {Cell[] | undefined} fresh @param {number} i */
  const compare = (old, fresh, i) => {
    const expression = unknown.get(columns[i]);
    if (!fresh) return cell(old?.[i] ?? null);
    const value = expression === undefined ? cell(fresh[i]) : el('span.value.unknown', expression);
    if (!old || (expression === undefined && old[i] === fresh[i])) return value;
    return el('div.row', el('del', cell(old[i])), el('span.muted', '→'), el('ins', value));
  };
  const shape = { insert: 'tr.added', update: 'tr' }[change.action] ?? 'tr.removed';
  return table(
    order.map((i) => el(assigned.includes(columns[i]) ? 'th.assigned' : 'th', columns[i])),
    Array.from({ length: count }, (_, row) => el(shape, order.map((i) => el('td', compare(before[row], after[row], i))))));
}

/** @param {NonNullable<Change['cascades']>[number]} cascade @returns {HTMLElement} */
function cascadeItem({ action, rows, table, constraint }) {
  const what = action === 'block' ? ' point at these, so the write may fail' : '';
  return el('li', badge(action), el('strong', rows === null ? 'Uncounted rows' : rowCount(rows)), ' of ', el('code', table), what,
    el('span.muted', ` · foreign key ${constraint}`));
}

/** @param {NonNullable<Change['triggers']>[number]} trigger @returns {HTMLElement} */
function triggerItem({ name, table, when, runs }) {
  return el('li', badge(runs ? 'trigger' : 'rule'), el('strong', name), ' on ', el('code', table),
    runs && [' runs ', el('code', runs)], el('span.muted', ` · ${when}`));
}

/**
 * The size of a write, which its own count understates if it cascades.
 * @param {HeldWrite} write
 * @returns {string}
 */
export function extent({ rows, changes = [] }) {
  const cascades = changes.flatMap((change) => change.cascades ?? []).filter(({ action }) => action !== 'block');
  if (rows === null || cascades.length === 0) return rowCount(rows);
  const more = cascades.reduce((sum, cascade) => sum + (cascade.rows ?? NaN), 0);
  return `${rowCount(rows)} + ${Number.isNaN(more) ? 'more' : more.toLocaleString()} by cascade`;
}

/** @param {HeldWrite['effects'][number]} effect @returns {string} */
export const effectTarget = ({ schema, table }) => [schema, table].filter(Boolean).join('.');

/**
 * Lists the writes that the judge found, other than those that the changes show.
 * @param {HeldWrite} write
 * @returns {HTMLElement | false}
 */
export function effectsCard({ effects, effects_complete: complete, changes = [] }) {
  const cascades = changes.flatMap((change) => change.cascades ?? []);
  /** @param {HeldWrite['effects'][number]} effect */
  const shown = (effect) => [...(effect.via ? [] : changes), ...(effect.via?.startsWith('foreign key') ? cascades : [])]
    .some(({ action, table }) => action === effect.action && table === effectTarget(effect));
  const items = effects.filter((effect) => !shown(effect)).map((effect) => el('li', badge(effect.action), el('code', effectTarget(effect)),
    el('span.muted', `${effectTarget(effect) ? ' · ' : ''}${effect.via ?? 'the statement itself'}`)));
  if (complete && items.length === 0) return false;
  return el('section.card.effects',
    el('header', el('h2', changes.length > 0 ? 'It can also reach' : 'It can reach')),
    items.length > 0 && el('ul.consequences', items),
    !complete && note('It runs code that cannot be analysed, so it may do more than is shown.'));
}
