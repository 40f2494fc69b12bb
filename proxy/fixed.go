package proxy

import (
	"maps"
	"slices"

	"github.com/pgjudge/pgjudge/internal/config"
	"github.com/pgjudge/pgjudge/judge"
)

// The settings that pgjudge relies on. Given at start-up, they survive RESET ALL.
const (
	readOnlySetting = "default_transaction_read_only"
	stringsSetting  = "standard_conforming_strings"

	// livenessSetting makes the server notice a closed connection while it
	// works, which stops even a statement that catches its cancel.
	livenessSetting = "client_connection_check_interval"
)

// reliedOn lists the settings that must stay on for a mode's guarantee to hold.
func reliedOn(mode config.Mode) []string {
	return map[config.Mode][]string{config.Block: {readOnlySetting, stringsSetting}, config.Approve: {stringsSetting}}[mode]
}

// fixSettings judges the client's start-up settings, and adds the proxy's.
func (l *login) fixSettings() error {
	asked, mode, limits := l.client.Settings, l.user.Mode, l.user.Limits
	if mode == config.Block {
		delete(asked, "transaction_read_only")
		asked[readOnlySetting] = "on"
	}
	if mode != config.Observe {
		for name, value := range asked {
			if pinned, isPinned := limits.Pin[name]; isPinned && value == pinned {
				continue
			}
			refused := forbiddenSetting(limits, []string{name})
			if verdict := judge.Setting(name, value); !verdict.Passes() {
				refused = refusalOf(verdict)
			}
			if refused != nil {
				return fatal(refused.code, "%s", refused.message)
			}
		}
		asked[stringsSetting] = "on"
	}
	if limits.StatementTime > 0 {
		asked[livenessSetting] = "1s"
	}
	maps.Copy(asked, limits.Pin)
	return nil
}

// verifySettings checks that the server took the proxy's settings.
func (l *login) verifySettings(reported map[string]string) error {
	for _, name := range reliedOn(l.user.Mode) {
		if reported[name] != "on" {
			return fatal("08004", "pgjudge asked for %s=on at start-up, but the server does not report it. "+
				"Either a pooler upstream drops the parameter (put the pooler in front of pgjudge), or the server is older than PostgreSQL 14.", name)
		}
	}
	return nil
}

// forbiddenSetting returns the refusal for changing a setting that the
// operator has fixed for this user, or nil.
func forbiddenSetting(limits config.Limits, settings []string) *refusal {
	refuse := func(reason string) *refusal {
		return refusalOf(&judge.Verdict{Kind: judge.Forbidden, Code: "42501", Reason: reason})
	}
	_, rolePinned := limits.Pin["role"]
	fixedRole := limits.ForbidSetRole || rolePinned
	for _, name := range settings {
		_, pinned := limits.Pin[name]
		switch {
		case fixedRole && slices.Contains([]string{"role", "session_authorization"}, name):
			return refuse("this user may not change its role")
		case pinned:
			return refuse("the operator has pinned the setting " + name + " for this user")
		case name == livenessSetting && limits.StatementTime > 0:
			return refuse("this user's time limit relies on the setting " + name)
		case name == "*" && (fixedRole || len(limits.Pin) > 0):
			return refuse("it may change any setting, and the operator has fixed some for this user")
		}
	}
	return nil
}
