// The only way that the console builds its page. Strings become text nodes and
// never markup.

/** @typedef {Node | string | false | null | undefined} Child */

const UNSEEN = /((?![\t\n]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;
const TOAST_MS = 5000;

/**
 * Spells out the characters that would hide or reorder text.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
function visible(text) {
  return text.split(UNSEEN).map((part, i) => {
    if (i % 2 === 0) return part;
    return el('span.unseen', `U+${(part.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`);
  });
}

/**
 * @param {string} shape a tag and its classes, like 'p.muted'
 * @param {...(Child | Child[])} children
 * @returns {HTMLElement}
 */
export function el(shape, ...children) {
  const [tag, ...classes] = shape.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat()) {
    if (typeof child === 'string') visible(child).forEach((part) => element.append(part));
    else if (child) element.append(child);
  }
  return element;
}

/** @param {string} selector of an element that index.html has @returns {HTMLElement} */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} word one of pgjudge's own, whose first part picks the colour @returns {HTMLElement} */
export const badge = (word) => el(`span.badge.${/^\w+/.exec(word)?.[0] ?? 'other'}`, word);

/** @param {string | null} value @returns {HTMLElement} */
export const cell = (value) => (value === null ? el('span.value.null', 'NULL') : el('span.value', value));

/** @param {number | null} count @returns {string} */
export function rowCount(count) {
  if (count === null) return 'rows not counted';
  return count === 1 ? '1 row' : `${count.toLocaleString()} rows`;
}

/** @param {string} time @returns {string} */
export function clock(time) {
  const at = new Date(time);
  const today = at.toDateString() === new Date().toDateString();
  return at.toLocaleString([], { dateStyle: today ? undefined : 'medium', timeStyle: 'medium', hourCycle: 'h23' });
}

/** @param {string} title @param {string} advice @returns {HTMLElement} */
export const empty = (title, advice) => el('div.empty', el('h2', title), el('p', advice));

/** @param {HTMLElement[]} head @param {HTMLElement[]} rows @returns {HTMLElement} */
export const table = (head, rows) => el('div.scroll', el('table', el('thead', el('tr', head)), el('tbody', rows)));

/** @param {string} label @param {Child} value @returns {HTMLElement} */
export const fact = (label, value) => el('div', el('span.muted', label), el('strong', value));

/** @param {string} href @param {boolean} current @param {...Child} children @returns {HTMLElement} */
export function listItem(href, current, ...children) {
  return Object.assign(el('a', ...children), { href, ariaCurrent: String(current) });
}

let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  const box = find('#toast');
  box.replaceChildren(el('span', message));
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => { box.hidden = true; }, TOAST_MS);
}

/**
 * A button that is disabled while its action runs, and reports a failure.
 * @param {string} shape
 * @param {string} label
 * @param {() => Promise<void>} action
 * @returns {HTMLButtonElement}
 */
export function button(shape, label, action) {
  const element = /** @type {HTMLButtonElement} */ (el(shape, label));
  element.addEventListener('click', async () => {
    element.disabled = true;
    await action().catch((error) => toast(`That did not work: ${error.message}.`));
    element.disabled = false;
  });
  return element;
}
