package client_test

import (
	"archive/tar"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func filesServedBy(t *testing.T, handle http.HandlerFunc) client.Files {
	t.Helper()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	c, err := client.New(client.Config{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c.Box("dev").Files()
}

func TestBrokenDownloadIsAnError(t *testing.T) {
	for code, end := range map[api.Code]func(http.ResponseWriter){
		api.Unavailable: func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		api.Forbidden: func(w http.ResponseWriter) {
			w.Header().Set(http.TrailerPrefix+api.FailureTrailer, `{"code": "forbidden", "message": "no"}`)
		},
	} {
		files := filesServedBy(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "half")
			_ = http.NewResponseController(w).Flush()
			end(w)
		})
		if _, err := files.Read(t.Context(), "f"); !errors.Is(err, code) {
			t.Errorf("error %v, want %s", err, code)
		}
	}
}

func TestCopyOutTakesOnlyWhatWasAskedFor(t *testing.T) {
	for complaint, header := range map[string]*tar.Header{
		`lies outside "out"`: {Name: ".bashrc", Typeflag: tar.TypeReg},
		`leads to "/etc"`:    {Name: "out/link", Typeflag: tar.TypeSymlink, Linkname: "/etc"},
	} {
		files := filesServedBy(t, func(w http.ResponseWriter, _ *http.Request) {
			archive := tar.NewWriter(w)
			_ = errors.Join(archive.WriteHeader(&tar.Header{Name: "out/", Typeflag: tar.TypeDir}), archive.WriteHeader(header), archive.Close())
		})
		dir := t.TempDir()
		err := files.CopyOut(t.Context(), "/workspace/out", dir, client.CopyOptions{})
		if left, _ := os.ReadDir(dir); !errors.Is(err, api.Invalid) || !strings.Contains(err.Error(), complaint) || len(left) > 0 {
			t.Errorf("left %v, error %v", left, err)
		}
	}
}

func TestCopyInNamesTheLocalFailure(t *testing.T) {
	files := filesServedBy(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	err := files.CopyIn(t.Context(), "/absent", ".", client.CopyOptions{})
	if !errors.Is(err, api.NotFound) || !strings.Contains(err.Error(), `"/absent" on this machine`) {
		t.Errorf("error %v", err)
	}
}
