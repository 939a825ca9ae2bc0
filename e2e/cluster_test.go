//go:build cluster

package e2e

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/fumehood/fumehood/api"
)

const (
	s3Address   = "127.0.0.1:8333" // the tests have a network namespace to themselves
	s3AccessKey = "tester"
	s3SecretKey = "the-testers-secret"
	s3Bucket    = "snapshots"
)

// startS3 runs SeaweedFS with one bucket, and returns the variables that lead to it.
func startS3(t *testing.T) (*minio.Client, []string) {
	t.Helper()
	dir, env := t.TempDir(), []string{"AWS_ACCESS_KEY_ID=" + s3AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3SecretKey}
	server := exec.Command(filepath.Join(programs, "weed"),
		words("mini -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.port=8333 -master.telemetry=false -webdav=false -admin.ui=false", "-dir="+dir)...)
	var log bytes.Buffer
	server.Dir, server.Env, server.Stdout, server.Stderr = dir, append(slices.Clone(env), "HOME="+dir), &log, &log
	if err := server.Start(); err != nil {
		t.Fatalf("%v; 'make test-cluster' installs it", err)
	}
	t.Cleanup(func() {
		_, _ = server.Process.Kill(), server.Wait() // it keeps nothing
		if t.Failed() {
			t.Logf("the end of the S3 server's log:\n%s", log.Bytes()[max(0, log.Len()-4000):])
		}
	})
	s3, err := minio.New(s3Address, &minio.Options{Creds: credentials.NewStaticV4(s3AccessKey, s3SecretKey, ""), MaxRetries: 1})
	must(t, err)
	eventually(t, "the S3 server stores a file", func() bool {
		_ = s3.MakeBucket(t.Context(), s3Bucket, minio.MakeBucketOptions{}) // an earlier try may have made it
		_, err := s3.PutObject(t.Context(), s3Bucket, "ready", strings.NewReader("?"), 1, minio.PutObjectOptions{})
		return err == nil
	})
	return s3, append(env, "AWS_ENDPOINT_URL=http://"+s3Address)
}

func TestClusterS3(t *testing.T) {
	s3, env := startS3(t)
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		travels(t, ownDaemon(t).with(env...), ownDaemon(t).with(env...), "s3://"+s3Bucket+"/team/plain")
	})
	t.Run("encrypted", func(t *testing.T) {
		t.Parallel()
		env := append(slices.Clone(env), "FUMEHOOD_PASSPHRASE=correct horse", "AWS_REGION=us-east-1")
		travels(t, ownDaemon(t).with(env...), ownDaemon(t).with(env...), "s3://"+s3Bucket)
	})
	t.Run("refusals", func(t *testing.T) {
		t.Parallel()
		const place = "s3://" + s3Bucket + "/refusals"
		server := newRemote(t)
		fh, push, pull := server.with(env...), words("snapshots push one "+place), words("snapshots pull "+place+" one")
		b := fh.create()
		b.write("/tmp/note", "hello")
		fh.ok("snapshot", b.id, "--name", "one")
		fh.refuses(pull, "no snapshot has been pushed")
		fh.refuses(words("snapshots push one s3://missing"), "no bucket missing")
		fh.with("AWS_SECRET_ACCESS_KEY=wrong").refuses(push, "refuses", "AWS_SECRET_ACCESS_KEY")
		server.as(server.token("")).with(env...).refuses(pull, "127.0.0.1", "admin token")
		fh.ok(push...)

		// This daemon has the keys in its own environment, and its client has none.
		other := ownDaemon(t)
		other.with(env...).ok("ls")
		other.with("AWS_ENDPOINT_URL=http://"+s3Address).refuses(pull, "refuses")

		for pack := range s3.ListObjectsIter(t.Context(), s3Bucket, minio.ListObjectsOptions{Prefix: "refusals/packs/"}) {
			must(t, pack.Err)
			_, err := s3.PutObject(t.Context(), s3Bucket, pack.Key, strings.NewReader(noise(api.Size(pack.Size))), pack.Size, minio.PutObjectOptions{})
			must(t, err)
		}
		other.with(env...).refuses(pull, place+"/packs/", "is damaged")
		equal(t, other.line("snapshots", "--json"), "[]")
		if strings.Contains(server.read("fumehoodd.log")+other.read("fumehoodd.log"), s3SecretKey) {
			t.Error("a daemon logged the secret key")
		}
	})
}
