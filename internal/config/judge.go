package config

import "slices"

// Judge is the judge section.
type Judge struct {
	// Reads and Writes declare what functions do, in place of any analysis.
	Reads  []string `yaml:"reads"`
	Writes []string `yaml:"writes"`

	// SessionIsWrite counts session statements, such as SET and BEGIN, as writes.
	SessionIsWrite bool `yaml:"session_is_write"`

	CacheSize Size `yaml:"cache_size"`
}

func defaultJudge() Judge { return Judge{CacheSize: 64 << 20} }

// validate returns a *KeyError for the first value that cannot work.
func (j Judge) validate() error {
	if j.CacheSize <= 0 {
		return invalid("judge.cache_size", "must be more than 0, such as 64MiB")
	}
	for _, name := range j.Reads {
		if slices.Contains(j.Writes, name) {
			return invalid("judge.reads", "%q is in judge.writes too; keep it in one list", name)
		}
	}
	return nil
}
