package api

import "time"

// FileType is the kind of a directory entry.
type FileType string

// The file types.
const (
	TypeFile    FileType = "file"
	TypeDir     FileType = "dir"
	TypeSymlink FileType = "symlink"
	TypeOther   FileType = "other" // a device, socket or pipe
)

// FileInfo describes an entry itself, never what a link points to.
type FileInfo struct {
	Name    string    `json:"name"`
	Path    string    `json:"path" doc:"Absolute."`
	Type    FileType  `json:"type" doc:"'file', 'dir', 'symlink' or 'other'."`
	Size    int64     `json:"size"`
	Mode    uint32    `json:"mode" doc:"Permission bits, with setuid, setgid and sticky."`
	UID     int       `json:"uid"`
	GID     int       `json:"gid"`
	ModTime time.Time `json:"modified_at"`
	Target  string    `json:"target,omitempty" doc:"What a link says."`
}

// Move renames a file or folder.
type Move struct {
	Confined bool   `json:"confined,omitempty" doc:"Refuse what leads out of the working directory."`
	From     string `json:"from"`
	To       string `json:"to"`
	User     string `json:"user,omitempty" doc:"Act as this user instead of the sandbox's."`
}

// FileChange is what happened to a watched path.
type FileChange string

// The changes.
const (
	WatchReady    FileChange = "ready" // every later change will be reported
	FileCreated   FileChange = "created"
	FileModified  FileChange = "modified"
	FileDeleted   FileChange = "deleted"
	WatchOverflow FileChange = "overflow" // changes were missed; list again
)

// FileEvent is one line of a watch. A rename is a deletion and a creation.
type FileEvent struct {
	Change FileChange `json:"change,omitempty" doc:"'ready' first, then 'created', 'modified', 'deleted' or 'overflow'."`
	Path   string     `json:"path,omitempty"`
	Error  *Error     `json:"error,omitempty" doc:"Why the watch ended."`
}

// FailureTrailer lets a download that breaks say why. A request that has this
// header, and "TE: trailers", gets the [Error] as JSON in a trailer of the same
// name. Any other has its connection cut, so that it cannot look whole.
const FailureTrailer = "Fumehood-Failure"
