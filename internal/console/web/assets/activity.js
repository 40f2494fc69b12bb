// The latest audit records.

import { get } from './api.js';
import { badge, clock, el, empty, find, table } from './dom.js';
import { colour } from './sql.js';

/** @import { AuditRecord } from './types.js' */

const filters = /** @type {HTMLFormElement} */ (find('#activity .filters'));
const pause = /** @type {HTMLInputElement} */ (find('#pause'));

/** What is on the page, so that an unchanged table keeps its selection. */
let drawn = '';

// A failure here is reported by the next refresh.
filters.addEventListener('input', () => load().catch(() => {}));
filters.addEventListener('submit', (event) => event.preventDefault());

export function show() {}

export async function refresh() {
  if (!pause.checked) await load();
}

/** @returns {string} */
const query = () => String(new URLSearchParams([...new FormData(filters)].map(([name, value]) => [name, String(value).trim()])));

async function load() {
  const asked = query();
  /** @type {AuditRecord[]} */
  const records = await get(`activity?${asked}`);
  if (asked !== query() || JSON.stringify(records) === drawn) return;
  drawn = JSON.stringify(records);
  find('#activity .records').replaceChildren(records.length === 0
    ? empty('No statements to show', 'None has arrived yet, or none matches the filters.')
    : table(['Time', 'User', 'Verdict', 'Outcome', 'Statement'].map((name) => el('th', name)), records.map(row)));
}

/** @param {AuditRecord} record @returns {HTMLElement} */
function row(record) {
  const decider = record.approver ?? (record.rule && `rule ${record.rule}`);
  const routine = record.action === 'forwarded' && !record.would_refuse;
  return el('tr',
    el('td.muted', clock(record.time)),
    el('td', record.user, el('span.muted', ` on ${record.database}`)),
    el('td', badge(record.verdict)),
    el('td', badge(record.would_refuse ? 'would refuse' : record.action), decider && el('span.muted', ` by ${decider}`)),
    el('td.statement', el('code', colour(record.sql)), !routine && el('p.muted', [record.reason, record.comment].filter(Boolean).join(' · '))));
}
