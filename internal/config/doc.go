// Package config reads and checks pgjudge's settings. Flags outrank PGJUDGE_*
// variables, which outrank the YAML file, which outranks the defaults. An
// error is one line that says where the value came from and how to fix it.
package config
