package api

import "time"

// Image is a root file system that sandboxes can start from.
type Image struct {
	Ref        string    `json:"ref"`
	Digest     string    `json:"digest" doc:"Of the image's configuration."`
	Size       Size      `json:"size_bytes" doc:"Of its layers on disk, some of which other images may share."`
	Layers     int       `json:"layers"`
	AddedAt    time.Time `json:"added_at"`
	LastUsedAt time.Time `json:"last_used_at,omitzero"`
}

// Pull asks for an image from a registry.
type Pull struct {
	Ref       string `json:"ref"`
	IfMissing bool   `json:"if_missing,omitempty" doc:"Ask the registry only if the image is not here."`
}

// PullEvent is one line of a pull. The last has Image or Error.
type PullEvent struct {
	Layer string `json:"layer,omitempty" doc:"Digest of the layer that Done and Total are about."`
	Done  int64  `json:"done,omitempty"`
	Total int64  `json:"total,omitempty"`

	Build *BuildEvent `json:"build,omitempty" doc:"Of a built-in image, which is built and not fetched."`

	Image *Image `json:"image,omitempty"`
	Error *Error `json:"error,omitempty"`
}
