package client

import (
	"context"
	"io"
	"net/http"

	"github.com/fumehood/fumehood/api"
)

// UploadRecording hands the daemon a HAR file, whose id a spec can then replay.
func (c *Client) UploadRecording(ctx context.Context, har io.Reader) (api.Recording, error) {
	return fetch[api.Recording](ctx, c, request{method: http.MethodPost, path: "/v1/recordings", raw: har})
}

// Recording returns the HTTP traffic so far of a sandbox that records, as a HAR
// file. The caller closes it.
func (b Box) Recording(ctx context.Context) (io.ReadCloser, error) {
	return b.client.open(ctx, request{method: http.MethodGet, path: b.route("/recording")})
}

// RecordingFile takes the recording of a run. An [*os.File] is one.
type RecordingFile interface {
	io.WriterAt
	Truncate(size int64) error
}

// RecordTo names the file for the recording of a run that records, which is
// otherwise passed over. The file is whole once the stream has given its Exit.
func (s *Stream) RecordTo(file RecordingFile) { s.recording = file }

func (s *Stream) record(piece []byte) error {
	if s.recording == nil {
		return nil
	}
	// A stream that is taken up again sends the recording from its start.
	if s.recorded == 0 {
		if err := s.recording.Truncate(0); err != nil {
			return err
		}
	}
	n, err := s.recording.WriteAt(piece, s.recorded)
	s.recorded += int64(n)
	return err
}
