package osworld

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/fumehood/fumehood/api"
)

const (
	maxDownload      = 256 * api.MiB
	downloadPatience = 10 * time.Minute
)

// Download is a [Fetch] from this machine, as OSWorld's own runner does it.
func Download(ctx context.Context, url string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	reply, err := (&http.Client{Timeout: downloadPatience}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered with %d", reply.StatusCode)
	}
	size, err := io.Copy(to, io.LimitReader(reply.Body, int64(maxDownload)+1))
	if api.Size(size) > maxDownload {
		return errors.New("it is larger than " + maxDownload.String())
	}
	return err
}
