package result

// LintFinding is one violation of a lint rule, with its file and line.
type LintFinding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Rule    string `json:"rule"`
	Object  string `json:"object"`
	Message string `json:"message"`
}

// Lint is the result of the lint command.
type Lint struct {
	// Policies counts the objects that were linted.
	Policies int           `json:"policies"`
	Findings []LintFinding `json:"findings"`
	Omissions
}
