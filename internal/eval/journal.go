package eval

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// Journal keeps results as they come, so that a run can resume. A nil Journal
// keeps nothing.
type Journal struct {
	file *os.File
	done map[string]Result
}

// OpenJournal opens or creates a results file.
func OpenJournal(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{file: file, done: map[string]Result{}}
	if err := j.read(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return j, nil
}

func (j *Journal) read() error {
	raw, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	number, whole := 0, 0
	for line := range bytes.Lines(raw) {
		number++
		if !bytes.HasSuffix(line, []byte("\n")) && bytes.HasPrefix(line, []byte("{")) && !json.Valid(line) {
			return j.file.Truncate(int64(whole)) // An earlier run ended in mid-line.
		}
		var result Result
		if json.Unmarshal(line, &result) != nil || result.Outcome == "" {
			return fmt.Errorf("line %d is not a result of pgjudge eval; name a new file", number)
		}
		j.done[result.ID] = result
		whole += len(line)
	}
	if whole > 0 && raw[whole-1] != '\n' {
		_, err = j.file.WriteString("\n")
	}
	return err
}

// Close closes the file.
func (j *Journal) Close() error {
	if j == nil {
		return nil
	}
	return j.file.Close()
}

// find returns the results of all these cases, or nil if any is missing or
// was run otherwise.
func (j *Journal) find(cases []Case, setup string) []Result {
	if j == nil {
		return nil
	}
	var results []Result
	for _, c := range cases {
		result, found := j.done[c.ID]
		if !found || result.Setup != digest(c, setup) {
			return nil
		}
		results = append(results, result)
	}
	return results
}

func digest(c Case, setup string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v %s", c, setup))
	return hex.EncodeToString(sum[:8])
}

func (j *Journal) add(results []Result) error {
	if j == nil {
		return nil
	}
	encoder := json.NewEncoder(j.file)
	encoder.SetEscapeHTML(false)
	for _, result := range results {
		if err := encoder.Encode(result); err != nil {
			return err
		}
	}
	return nil
}
