// Colours SQL. A wrong colour could pass code off as a comment or a string, so
// quotes and comments end exactly where they do for PostgreSQL.

import { el } from './dom.js';

const MAX_COLOURED = 100_000;

const KEYWORDS = new Set(`add all alter analyze and as asc begin between by call cascade case cast column commit conflict copy create
  cross default delete desc distinct do drop else end except execute exists explain false filter for from full function grant group
  having ilike in index inner insert intersect interval into is join lateral left like limit lock matched merge not nothing null
  offset on only or order outer over partition recursive returning revoke right rollback schema select set table then true truncate
  union update using values view when where with`.split(/\s+/));

const LETTER = String.raw`A-Za-z_\u0080-\uffff`;
const CONTINUED = String.raw`'[ \t\f\v]*(?:--[^\r\n]*)?[\r\n](?:[ \t\f\v\r\n]|--[^\r\n]*[\r\n])*'`;

/** @type {[kind: string, pattern: RegExp][]} */
const TOKENS = [
  ['comment', /--[^\r\n]*/y],
  ['string', new RegExp(String.raw`[eE]'(?:[^'\\]|\\[^]|''|${CONTINUED})*'?`, 'y')],
  ['string', /'(?:[^']|'')*'?/y],
  ['string', new RegExp(String.raw`(\$(?:[${LETTER}][${LETTER}\d]*)?\$)[^]*?(?:\1|$)`, 'y')],
  ['', /"[^"]*"?/y],
  ['param', /\$\d+/y],
  ['number', /\d+(?:\.\d*)?(?:[eE][-+]?\d+)?/y],
  ['word', new RegExp(String.raw`[${LETTER}][${LETTER}\d$]*`, 'y')],
];

/** @param {string} sql @param {number} start @returns {[kind: string, end: number]} */
function token(sql, start) {
  if (sql.startsWith('/*', start)) {
    let depth = 0;
    for (const mark of sql.slice(start).matchAll(/\/\*|\*\//g)) {
      depth += mark[0] === '/*' ? 1 : -1;
      if (depth === 0) return ['comment', start + mark.index + 2];
    }
    return ['comment', sql.length];
  }
  for (const [kind, pattern] of TOKENS) {
    pattern.lastIndex = start;
    if (!pattern.test(sql)) continue;
    if (kind !== 'word') return [kind, pattern.lastIndex];
    return [KEYWORDS.has(sql.slice(start, pattern.lastIndex).toLowerCase()) ? 'keyword' : '', pattern.lastIndex];
  }
  return ['', start + 1];
}

/** @param {string} sql @returns {(HTMLElement | string)[]} */
export function colour(sql) {
  if (sql.length > MAX_COLOURED) return [sql];
  const parts = [];
  let plain = 0;
  for (let start = 0; start < sql.length;) {
    const [kind, end] = token(sql, start);
    if (kind) {
      parts.push(sql.slice(plain, start), el(`span.${kind}`, sql.slice(start, end)));
      plain = end;
    }
    start = end;
  }
  return [...parts, sql.slice(plain)];
}

/**
 * Long runs of blank lines are counted, since they could push the rest of a
 * statement out of sight.
 * @param {string} sql
 * @returns {HTMLElement}
 */
export function sqlBlock(sql) {
  const compact = sql.trim().replace(/\s{4,}/g, (gap) => {
    const lines = gap.split('\n').length - 1;
    return lines > 4 || gap.length > 200 ? `\n⋯ ${gap.length.toLocaleString()} blank characters ⋯\n` : gap;
  });
  // The marker adds line ends, which would end a comment early for the colouring.
  return el('pre.sql', compact === sql.trim() ? colour(compact) : compact);
}
