package backend

import (
	"sync/atomic"

	"github.com/pgjudge/pgjudge/internal/base/charset"
)

const (
	readOnlySetting = "default_transaction_read_only"
	zoneSetting     = "TimeZone"
	stringsSetting  = "standard_conforming_strings"
)

// owner says whose setting default_transaction_read_only is.
type owner = uint32

const (
	clientsOwn  owner = iota // its changes are reported to the client
	keptOn                   // pgjudge relies on it, and closes the connection if it goes off
	beingMended              // pgjudge is changing it, and checks the result
)

// reported is what the server has last said of the settings that pgjudge depends on.
type reported struct {
	serverEncoding string
	charset        atomic.Pointer[charset.Charset]
	zone           string // for the reply goroutine alone
	legacyStrings  atomic.Bool
	everLegacy     atomic.Bool
	readOnly       atomic.Bool
	readOnlyOwner  atomic.Uint32
}

// note takes in a ParameterStatus, and reports whether the client is to see it.
func (r *reported) note(name, value string) (visible bool, err error) {
	switch name {
	case "client_encoding":
		r.charset.Store(new(charset.Of(value, r.serverEncoding)))
	case zoneSetting:
		r.zone = value
	case stringsSetting:
		if r.legacyStrings.Store(value != "on"); value != "on" {
			r.everLegacy.Store(true)
		}
	case readOnlySetting:
		r.readOnly.Store(value == "on")
		owner := r.readOnlyOwner.Load()
		if owner == keptOn && value != "on" {
			return false, errLifted
		}
		return owner == clientsOwn, nil
	}
	return true, nil
}

// Read turns the client's encoding into UTF-8.
func (r *reported) Read(text string) string { return r.charset.Load().Read(text) }

// TimeZone returns the client's.
func (r *reported) TimeZone() string { return r.zone }

var errLifted = Fatal("42501", "pgjudge closed the connection: something turned off %s, which it relies on.", readOnlySetting)
