// Calls to the API. The token lives in this tab's session storage and travels
// in a header, so no other site can make the browser send it.

const KEY = 'pgjudge.token';
const TIMEOUT_MS = 15000;

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** How far the server's clock is ahead of this one, in milliseconds. */
let skew = 0;

/** @returns {number} the server's time */
export const now = () => Date.now() + skew;

/** @returns {boolean} */
export const hasToken = () => sessionStorage.getItem(KEY) !== null;

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, token);
}

/**
 * @param {string} path below /api/
 * @param {{method?: string, body?: string, headers?: Record<string, string>}} [options]
 * @returns {Promise<Response>} with status 200 or 304
 */
export async function call(path, options = {}) {
  const response = await fetch(`api/${path}`, {
    ...options,
    headers: { ...options.headers, Authorization: `Bearer ${sessionStorage.getItem(KEY)}` },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => { throw new ApiError(0, 'pgjudge cannot be reached'); });

  // The header has whole seconds, so a small difference means nothing.
  const difference = Date.parse(response.headers.get('Date') ?? '') - Date.now();
  skew = Math.abs(difference) > 3000 ? difference : 0;

  if (response.ok || response.status === 304) return response;
  const body = await response.json().catch(() => ({}));
  throw new ApiError(response.status, body.error ?? `pgjudge answered with status ${response.status}`);
}

/** @template T @param {string} path @returns {Promise<T>} */
export const get = async (path) => (await call(path)).json();

/** @param {string} path @param {object} [body] @returns {Promise<Response>} */
export const post = (path, body = {}) => call(path, { method: 'POST', body: JSON.stringify(body) });

/** Saves a file. A plain link would not carry the token. @param {string} path */
export async function save(path) {
  const response = await call(path);
  const link = document.createElement('a');
  link.download = /filename="(.+)"/.exec(response.headers.get('Content-Disposition') ?? '')?.[1] ?? 'answer';
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), TIMEOUT_MS);
}
