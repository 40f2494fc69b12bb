// Package plpgsql cuts a PL/pgSQL body into the pieces of SQL that it runs.
//
// PL/pgSQL itself works this way: it knows its own keywords, and hands whatever
// lies between them to the SQL parser. Here too every token is either such a
// keyword, a variable's name, or part of a piece, and anything else is an error.
// So nothing that can run is left out. pg_query's PL/pgSQL parser gives no such
// promise: with no catalog it drops a record's initialiser without a word, and
// rejects valid bodies that use row types.
//
// Control flow is ignored, since a verdict is the worst piece wherever it stands.
package plpgsql
