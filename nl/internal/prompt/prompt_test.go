package prompt

import "testing"

func TestFindObjectCopesWithWhatModelsSend(t *testing.T) {
	for text, want := range map[string]string{
		`{"sql": "a"}`: "a",
		"Sure {ok}:\n```json\n{\"SQL\": \"a\"}```": "a",
		"{\"sql\": \"a\n\\\"b\\\"\"}":              "a\n\"b\"",
		`{"answer": {"sql": ["a", "b"]}}`:          "a\nb",
		`{"sql": null}`:                            "",
		`{"sql": "a`:                               "",
	} {
		if got := FindObject(text, "sql").Text("sql"); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
