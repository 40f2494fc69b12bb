package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
)

// A migration's version is its place in the order of names. Once released, a
// file is never changed.
//
//go:embed migrations/*.sql
var migrations embed.FS

var errNewerSchema = errors.New("a newer pgjudge has migrated it; upgrade this one")

// migrate brings the schema up to date in one transaction. Replicas that start
// together take turns.
func migrate(ctx context.Context, conn *pgx.Conn, files fs.FS) error {
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		version, err := lockVersion(ctx, tx)
		if err != nil {
			return err
		}
		if version > len(names) {
			return fmt.Errorf("its schema has version %d, not %d: %w", version, len(names), errNewerSchema)
		}
		for i, name := range names[version:] {
			script, err := fs.ReadFile(files, name)
			if err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, string(script)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if _, err := tx.Exec(ctx, "INSERT INTO pgjudge.migrations (version) VALUES ($1)", version+i+1); err != nil {
				return err
			}
		}
		return nil
	})
}

func lockVersion(ctx context.Context, tx pgx.Tx) (version int, err error) {
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1, 0)", migrationLock); err != nil {
		return 0, err
	}
	// IF NOT EXISTS would demand the right to create even when there is nothing to do.
	var exists bool
	if err := tx.QueryRow(ctx, "SELECT to_regclass('pgjudge.migrations') IS NOT NULL").Scan(&exists); err != nil {
		return 0, err
	}
	if !exists {
		_, err = tx.Exec(ctx, `
			CREATE SCHEMA IF NOT EXISTS pgjudge;
			CREATE TABLE pgjudge.migrations (version int PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`)
		return 0, err
	}
	err = tx.QueryRow(ctx, "SELECT coalesce(max(version), 0) FROM pgjudge.migrations").Scan(&version)
	return version, err
}
