package api

// Question is something that a caller wants a person to approve. It waits among
// the sandbox's approvals for as long as the caller does.
type Question struct {
	Text    string   `json:"text"`
	Timeout Duration `json:"timeout,omitempty" doc:"1h by default."`
}

// Answer is what the person said.
type Answer struct {
	Approved bool   `json:"approved"`
	Reason   string `json:"reason,omitempty" doc:"Of a denial."`
}

// QuestionEvent is one line of a question's stream, which has Waiting and then one of the others.
type QuestionEvent struct {
	Waiting *Approval `json:"waiting,omitempty"`
	Answer  *Answer   `json:"answer,omitempty"`
	Error   *Error    `json:"error,omitempty"`
}
