package judge

import "context"

// Effect is one write that a statement reaches.
type Effect struct {
	// Action is insert, update, delete, truncate, create, alter, drop, lock,
	// sequence, notify or other.
	Action string
	// Schema and Table name the relation, and are empty if there is none.
	Schema, Table string
	// Via is empty for the statement's own write, and otherwise names the code
	// that makes it, such as "trigger audit on orders".
	Via string
}

// Coverage says whether a list of effects leaves any out, and why.
type Coverage uint8

// The coverages, from worst to best.
const (
	// Opaque means that something cannot be analysed, such as dynamic SQL.
	Opaque Coverage = iota
	// Unseen means only that a name may be of an object that the judge cannot
	// see: a temporary one, or one that uncommitted DDL makes or changes.
	Unseen
	// Complete means that the statement makes no other write.
	Complete
)

// Effects lists the writes that a statement reaches, also through CTEs,
// functions, views, triggers, rules, cascades and defaults. Unless the coverage
// is [Complete], the statement may write anything else too.
func (c *Conn) Effects(ctx context.Context, statement Statement) (effects []Effect, coverage Coverage) {
	e, err := c.entry(ctx, statement, false)
	if err != nil || e.invalid != nil {
		return nil, Opaque
	}
	request := c.request(statement)
	request.Script, request.Effects = e.script, true
	result, err := c.investigate(ctx, request)
	if err != nil {
		return nil, Opaque
	}
	for _, effect := range result.Effects {
		effects = append(effects, Effect{Action: string(effect.Action), Schema: effect.Schema, Table: effect.Table, Via: effect.Via})
	}
	switch {
	case result.Incomplete || c.source == nil || result.AtBind && !statement.Bound:
		return effects, Opaque
	case result.Unseen:
		return effects, Unseen
	}
	return effects, Complete
}
