// The API's JSON, for the type checker. Nothing loads this file.

/** @typedef {string | null} Cell A value as text; null is NULL. */

/**
 * @typedef {object} HeldWrite
 * @property {string} id
 * @property {string} expires
 * @property {string} user
 * @property {string} database
 * @property {string} client
 * @property {string} sql
 * @property {Cell[]} params
 * @property {string} [question]
 * @property {string} verdict
 * @property {string} reason
 * @property {string} [opinion]
 * @property {{action: string, schema?: string, table?: string, via?: string}[]} effects
 * @property {boolean} effects_complete
 * @property {number | null} rows
 * @property {Change[]} [changes]
 * @property {string[]} [notes]
 */

/**
 * @typedef {object} Change
 * @property {string} action
 * @property {string} table
 * @property {number | null} rows
 * @property {string[]} [columns]
 * @property {string[]} [assigned]
 * @property {Cell[][]} [before]
 * @property {Cell[][]} [after]
 * @property {Record<string, string>} [unknown]
 * @property {{table: string, constraint: string, action: string, rows: number | null}[]} [cascades]
 * @property {{name: string, table: string, when: string, runs?: string}[]} [triggers]
 * @property {string[]} [notes]
 */

/**
 * @typedef {object} AuditRecord
 * @property {string} time
 * @property {string} user
 * @property {string} database
 * @property {string} sql
 * @property {string} verdict
 * @property {string} reason
 * @property {string} action
 * @property {boolean} [would_refuse]
 * @property {string} [approver]
 * @property {string} [rule]
 * @property {string} [comment]
 */

/**
 * @typedef {object} Question
 * @property {string} id
 * @property {string} time
 * @property {string} user
 * @property {string} database
 * @property {string} question
 * @property {string} sql
 * @property {number} row_count
 * @property {boolean} truncated
 */

/** @typedef {{kind: 'figure' | 'line' | 'bar' | 'scatter', label: number, values: number[], split?: number}} Chart */

/** @typedef {{question: string, sql: string}} Example */

/** @typedef {Question & {columns: {name: string, kind: string}[], rows: Cell[][], chart: Chart | null, example?: Example}} Answer */

export {};
