package wire

// FileRequest is a call on the sandbox's files.
type FileRequest struct {
	User string `json:"user"`
}
