// Package knowledge reads the knowledge file: what the operator knows about
// the database and the catalog does not. configs/knowledge.yaml shows each part.
package knowledge
