package wire

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
)

// libpqKeyword finds the parameter that a parse error is about.
var libpqKeyword = regexp.MustCompile(`\b(port|sslmode|sslrootcert|sslcert|sslkey|sslnegotiation|connect_timeout|channel_binding|require_auth|service)\b`)

// quotedURL is how pgconn begins an error. It masks the password only where
// it can find it, which in a malformed string it may not.
var quotedURL = regexp.MustCompile("(?s)^cannot parse `.*`: ")

// describeBadURL words a parse error afresh, so that no part of the connection
// string is in it.
func describeBadURL(err error) error {
	const form = "write it as postgres://user:password@host:5432/database, with special characters percent-encoded"
	var missing *fs.PathError
	if errors.As(err, &missing) {
		return fmt.Errorf("the upstream URL names a file that cannot be read: %w", missing)
	}
	if keyword := libpqKeyword.FindString(quotedURL.ReplaceAllString(err.Error(), "")); keyword != "" {
		return fmt.Errorf("the upstream URL has an invalid %s; %s", keyword, form)
	}
	return fmt.Errorf("the upstream URL is not valid; %s", form)
}
