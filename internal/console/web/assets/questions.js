// The questions that clients have asked, with their answers.

import { get, post, save } from './api.js';
import { draw } from './chart.js';
import { button, cell, clock, el, empty, find, listItem, rowCount, table, toast } from './dom.js';
import { sqlBlock } from './sql.js';

/** @import { Answer, Question } from './types.js' */

const MAX_TABLE_ROWS = 200;

/** The id of the answer that should be in the detail pane, and of the one that is. */
let wanted = '';
let opened = '';
let listed = '';

/** @param {string} id of the answer to show; '' means the latest */
export function show(id) {
  wanted = id;
}

export async function refresh() {
  /** @type {Question[]} */
  const questions = await get('questions');
  wanted ||= questions[0]?.id ?? '';
  const listing = JSON.stringify([wanted, questions]);
  if (listing === listed) return;
  find('#questions .list').replaceChildren(el('h2', 'Recently answered'), ...questions.map(item));

  const id = wanted;
  if (!id || id !== opened) {
    const pane = questions.some((question) => question.id === id)
      ? sheet(await get(`questions/${id}`))
      : empty(id ? 'That answer is no longer kept' : 'No questions yet', 'Ask one in psql, like /* ask: how many orders shipped last week? */;');
    if (id !== wanted) return;
    find('#questions .detail').replaceChildren(pane);
  }
  [opened, listed] = [id, listing];
}

/** @param {Question} question @returns {string} */
const origin = ({ user, database, time }) => `${user} on ${database} · ${clock(time)}`;

/** @param {Question} question @returns {HTMLElement} */
function item(question) {
  return listItem(`#question=${question.id}`, question.id === wanted,
    el('strong', question.question.slice(0, 200)),
    el('span.one-line.muted', `${origin(question)} · ${rowCount(question.row_count)}`));
}

/** @param {Answer} answer @returns {HTMLElement} */
function sheet(answer) {
  const path = `questions/${answer.id}`;
  const keep = async () => {
    await post(`${path}/keep`);
    toast(`Kept. From now on “${answer.example?.question}” needs no model.`);
  };
  return el('div.sheet',
    el('div', el('h1', answer.question), el('p.muted', origin(answer))),
    answer.chart && draw(answer, answer.chart),
    el('section.card',
      el('header', el('h2.grow', 'SQL'), answer.example && button('button.keep', 'Keep as a verified example', keep)),
      sqlBlock(answer.sql)),
    el('section.card',
      el('header', el('h2.grow', `${answer.truncated ? 'The first ' : ''}${rowCount(answer.row_count)}`),
        button('button.csv', 'Save CSV', () => save(`${path}/report.csv`)),
        button('button.markdown', 'Save Markdown', () => save(`${path}/report.md`))),
      resultTable(answer),
      answer.rows.length > MAX_TABLE_ROWS && el('p.note', `This table stops at ${MAX_TABLE_ROWS} rows. The saved files have the rest.`)));
}

/** @param {Answer} answer @returns {HTMLElement} */
function resultTable({ columns, rows }) {
  const align = columns.map(({ kind }) => (kind === 'number' ? '.right' : ''));
  return table(
    columns.map(({ name }, i) => el(`th${align[i]}`, name)),
    rows.slice(0, MAX_TABLE_ROWS).map((row) => el('tr', row.map((value, i) => el(`td${align[i]}`, cell(value))))));
}
