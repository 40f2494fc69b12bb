// Package spot finds questions in SQL text: a statement of nothing but
// comments, or calls of ask and ask_sql in FROM.
package spot
