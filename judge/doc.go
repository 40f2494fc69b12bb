// Package judge decides what a SQL statement would do, without running it.
//
// A [Judge] serves a whole process, and each client connection gets a [Conn]
// from it. A verdict comes from up to three layers:
//
//  1. Syntax. Known statement kinds are reads or session statements, and all
//     others are writes. Every node of the parse tree is visited.
//  2. Catalog. Each name is followed to the code that it runs, through views,
//     function bodies, operators, casts, domains and policies. The verdict is
//     the worst thing reached, and its reason is the chain that leads there.
//  3. Model. Code that cannot be analysed is unproven, and a language model
//     may vouch for it. The model never overrules a proven write.
//
// To check SQL, [New], [Judge.Connect] and [Conn.Judge] are enough. The other
// methods of [Conn], and the fields of [Verdict] from AtBind on, are for a caller
// that goes on to run the statement, as a proxy does.
//
// Every error, time-out and doubt ends in a refusal, and so does the zero
// [Verdict].
package judge
