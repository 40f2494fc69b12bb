// Draws the chart that the server chose for an answer.

import { el, fact } from './dom.js';

/** @import { Answer, Cell, Chart } from './types.js' */
/** @typedef {{name: string, points: {x: number, y: number, label: string}[]}} Series */

const PLOT = { width: 900, height: 280, left: 56, right: 860, top: 10, bottom: 252 };
const LETTER_WIDTH = 7.5;
const MAX_LABEL = 16;
const MAX_DOTS = 60;

const compact = new Intl.NumberFormat([], { notation: 'compact', maximumSignificantDigits: 4 });

/** @param {Cell} value @returns {number} NaN for NULL */
const number = (value) => (value === null ? NaN : Number(value));

/** Groups the digits as text, since a double would round them. @param {Cell} value @returns {string} */
const pretty = (value) => (value ?? 'NULL')
  .replace(/^-?\d{5,}/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','))
  .replace(/(\.\d\d\d*?)0+$/, '$1')
  .replace(/(\.0*[1-9]\d{3})\d+$/, '$1…');

/** @param {Answer} answer @param {Chart} chart @returns {HTMLElement} */
export function draw(answer, chart) {
  const { columns, rows } = answer;
  if (chart.kind === 'figure') return el('section.card.facts.figures', chart.values.map((i) => fact(columns[i].name, pretty(rows[0][i]))));
  if (chart.kind === 'bar') return card(chart.values.map((i) => columns[i].name), bars(answer, chart));

  const series = toSeries(answer, chart);
  const names = series.map(({ name }) => (chart.kind === 'scatter' ? `${name} against ${columns[chart.label].name}` : name));
  return card(names, plot(series, chart.kind === 'line'));
}

/** @param {string[]} names @param {Element} picture @returns {HTMLElement} */
function card(names, picture) {
  return el('section.card', el('div.chart', el('div.legend', names.map((name, i) => el(`span.series${i}`, name))), picture));
}

/** Each column has its own scale, since a count and a sum have no unit in common. @param {Answer} answer @param {Chart} chart */
function bars({ rows }, chart) {
  const spans = chart.values.map((i) => extent([0, ...rows.map((row) => number(row[i]))]));
  return el('div.bars', rows.flatMap((row) => chart.values.flatMap((column, i) => {
    const [low, high] = spans[i];
    const value = Number.isFinite(number(row[column])) ? number(row[column]) : 0;
    const bar = el(`div.bar.series${i}`);
    bar.style.marginLeft = `${100 * (Math.min(value, 0) - low) / (high - low)}%`;
    bar.style.width = `${100 * Math.abs(value) / (high - low)}%`;
    return [el('span.one-line', i === 0 && (row[chart.label] ?? 'NULL')), el('div', bar), el('span.right.muted', pretty(row[column]))];
  })));
}

/** @param {Answer} answer @param {Chart} chart @returns {Series[]} */
function toSeries({ columns, rows }, { label, values, split }) {
  const order = [...new Set(rows.map((row) => row[label]))];
  /** @type {Record<string, (value: Cell) => number>} */
  const positions = {
    number,
    time: (value) => Date.parse((value ?? '').replace(' ', 'T').replace(/(:\d\d(?:\.\d+)?[-+]\d\d)$/, '$1:00')),
    text: (value) => order.indexOf(value),
  };
  const own = positions[columns[label].kind];
  const position = order.some((value) => Number.isFinite(own(value))) ? own : positions.text;

  /** @param {string} name @param {Cell[][]} subset @param {number} column @returns {Series} */
  const series = (name, subset, column) => ({
    name,
    points: subset
      .map((row) => ({ x: position(row[label]), y: number(row[column]), label: (row[label] ?? '').replace(/ 00:00:00(Z|[-+][\d:]+)?$/, '') }))
      .filter(({ x, y }) => Number.isFinite(x) && Number.isFinite(y))
      .sort((a, b) => a.x - b.x),
  });
  if (split === undefined) return values.map((column) => series(columns[column].name, rows, column));
  return [...new Set(rows.map((row) => row[split]))].map((name) => series(name ?? 'NULL', rows.filter((row) => row[split] === name), values[0]));
}

/** @param {number[]} values @returns {[low: number, high: number]} never of zero length */
function extent(values) {
  const finite = values.filter(Number.isFinite);
  const [low, high] = finite.length > 0 ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
  return [low, high > low ? high : low + Math.max(1, Math.abs(low))];
}

/** @param {[number, number]} range @returns {number[]} round numbers that cover it */
function ticks([low, high]) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Element | string)} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {number[]} values @param {number} from @param {number} to @returns {(value: number) => number} */
function scale(values, from, to) {
  const [low, high] = extent(values);
  return (value) => from + (to - from) * (value - low) / (high - low);
}

/** @param {Series[]} series @param {boolean} joined @returns {Element} */
function plot(series, joined) {
  const all = series.flatMap(({ points }) => points).sort((a, b) => a.x - b.x);
  const levels = ticks(extent([0, ...all.map(({ y }) => y)]));
  const marks = joined ? all : ticks(extent(all.map(({ x }) => x))).map((x) => ({ x, label: compact.format(x) }));
  const toX = scale(marks.map(({ x }) => x), PLOT.left, PLOT.right);
  const toY = scale(levels, PLOT.bottom, PLOT.top);
  const picture = svg('svg', { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: 'img', 'aria-label': 'A chart of the rows below' });

  for (const level of levels) {
    picture.append(
      svg('line', { class: 'grid', x1: PLOT.left, x2: PLOT.right, y1: toY(level), y2: toY(level) }),
      svg('text', { x: PLOT.left - 10, y: toY(level) + 4, 'text-anchor': 'end' }, compact.format(level)));
  }
  const room = LETTER_WIDTH * (3 + Math.min(MAX_LABEL, Math.max(...marks.map(({ label }) => label.length))));
  let labelled = -Infinity;
  for (const { x, label } of marks) {
    if (toX(x) - labelled < room) continue;
    labelled = toX(x);
    picture.append(svg('text', { x: labelled, y: PLOT.bottom + 22, 'text-anchor': 'middle' }, label.slice(0, MAX_LABEL)));
  }
  series.forEach(({ points }, i) => {
    const group = svg('g', { class: `series${i}` });
    if (joined) group.append(svg('polyline', { class: 'line', points: points.map(({ x, y }) => `${toX(x)},${toY(y)}`).join(' ') }));
    for (const { x, y, label } of joined && points.length > MAX_DOTS ? [] : points) {
      group.append(svg('circle', { class: 'mark', cx: toX(x), cy: toY(y), r: 3.5 }, svg('title', {}, `${label}: ${y}`)));
    }
    picture.append(group);
  });
  return picture;
}
