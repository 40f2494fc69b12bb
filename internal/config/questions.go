package config

// Questions is the questions section.
type Questions struct {
	// QuestionMark makes a question of a lone comment that ends with one.
	QuestionMark bool `yaml:"question_mark"`

	// SendValues lets values from rows reach the model.
	SendValues bool `yaml:"send_values"`

	// DefaultLimit bounds a listing in psql and pgcli. Zero means no bound.
	DefaultLimit int `yaml:"default_limit"`

	// State is the folder for notes and ask()'s SQL. Empty means one for this
	// upstream under the user's state folder.
	State string `yaml:"state"`

	// Understand, Examples, Glossary and Repairs turn stages off, to measure
	// what each gains with a given model.
	Understand bool `yaml:"understand"`
	Examples   bool `yaml:"examples"`
	Glossary   bool `yaml:"glossary"`
	Repairs    int  `yaml:"repairs"`
}

const maxRepairs = 2

func defaultQuestions() Questions {
	return Questions{
		QuestionMark: true, SendValues: true, DefaultLimit: 10,
		Understand: true, Examples: true, Glossary: true, Repairs: maxRepairs,
	}
}

// validate returns a *KeyError for the first value that cannot work.
func (q Questions) validate() error {
	if q.DefaultLimit < 0 {
		return invalid("questions.default_limit", "cannot be negative; 0 means no limit")
	}
	if q.Repairs < 0 || q.Repairs > maxRepairs {
		return invalid("questions.repairs", "must be from 0 to %d", maxRepairs)
	}
	return nil
}
