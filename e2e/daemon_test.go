package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestStoppingTheDaemonLeavesSandboxesRunning(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		running, paused, stopped := fh.create(), fh.create(), fh.on(api.Native).create()
		id := running.background("secret=kept; read line; echo $secret $line", "-i")
		fh.ok("pause", paused.id)
		fh.ok("stop", stopped.id)

		first := fh.process(t)
		fh.ok("daemon", "stop")
		equal(t, first.alive(), false)
		mentions(t, fh.try("daemon", "stop").Stderr, "no daemon")

		equal(t, fh.piping("on\n").ok("attach", running.id, id, "-i"), "kept on\n")
		equal(t, []api.State{paused.status().State, stopped.status().State}, []api.State{api.Paused, api.Stopped})
		fh.ok("resume", paused.id)
		paused.sh("true")
	})
}

func TestFirstCommandsAtOnceShareOneDaemon(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	var calls []*call
	for range 6 {
		calls = append(calls, fh.start("run", "--", "echo", "hi"))
	}
	for _, call := range calls {
		equal(t, call.wait(), reply{Stdout: "hi\n"})
	}
	equal(t, strings.Count(fh.read("fumehoodd.log"), "serving"), 1)
	second := fh.try("serve")
	equal(t, second.Code, 3)
	mentions(t, second.Stderr, "another daemon", "daemon stop")
}

func TestDoctorStartsASandboxOnEachTier(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	var working []api.Tier
	for _, report := range decode[api.Diagnosis](t, fh.ok("doctor", "--json")).Tiers {
		if report.Works && slices.Contains(report.Denials, api.DeniedSyscall) {
			working = append(working, report.Tier)
		}
		for _, gate := range report.Gates {
			if gate.Lack != nil && (gate.Lack.Cause == "" || gate.Lack.Fix == "") {
				t.Errorf("%s lacks %s, with no cause or no fix: %+v", report.Tier, gate.Name, gate.Lack)
			}
		}
	}
	equal(t, working, tiers)
}

func TestAMissingRunscIsExplained(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t, "FUMEHOOD_RUNSC=/nowhere/runsc")
	fh.refuses(words("run --tier gvisor -- true"), "runsc", "doctor --fix")
	mentions(t, fh.ok("doctor"), "native: works", "runsc")
}

func TestTheAPIWorksAsItsGuideShows(t *testing.T) {
	t.Parallel()
	fh, name := shared.cli(t), unique()
	equal(t, decode[api.Health](t, fh.http(http.MethodGet, "/healthz", "").Body), api.Health{Status: "ok", Version: api.Version})
	equal(t, decode[api.Result](t, fh.http(http.MethodPost, "/v1/run", `{"argv": ["uname"]}`).Body).Stdout, "Linux\n")

	equal(t, fh.http(http.MethodPost, "/v1/sandboxes", `{"name": "`+name+`", "memory": "512m"}`).Status, http.StatusCreated)
	result := decode[map[string]any](t, fh.http(http.MethodPost, "/v1/sandboxes/"+name+"/exec", `{"argv": ["cat"], "stdin": "hi", "timeout": "1h"}`).Body)
	_, result["duration_ms"] = result["duration_ms"].(float64)
	equal(t, result, map[string]any{
		"exit_code": 0.0, "stdout": "hi", "stderr": "", "duration_ms": true, "timed_out": false, "truncated": false, "denials": []any{}, "job": 1.0,
	})
	equal(t, fh.http(http.MethodDelete, "/v1/sandboxes/"+name, ""), response{Status: http.StatusNoContent})
	equal(t, fh.http(http.MethodGet, "/v1/sandboxes/"+name, "").Status, http.StatusNotFound)
}

func TestOpenAPIDescribesTheRoutes(t *testing.T) {
	t.Parallel()
	document := decode[struct {
		Paths map[string]map[string]json.RawMessage
	}](t, shared.cli(t).http(http.MethodGet, "/openapi.json", "").Body)
	for path, method := range map[string]string{
		"/healthz": "get", "/v1/run/stream": "post", "/v1/sandboxes": "post", "/v1/sandboxes/{box}": "delete",
		"/v1/sandboxes/{box}/exec": "post", "/v1/sandboxes/{box}/files": "put", "/v1/images/import": "post", "/v1/tokens": "get",
	} {
		if document.Paths[path][method] == nil {
			t.Errorf("%s %s is not described", method, path)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	fh, name := shared.cli(t), unique()
	mentions(t, fh.ok("--version"), api.Version)
	mentions(t, fh.ok("completion", "bash"), "complete", "fumehood")

	fh.create("--name", name).background(forever)
	mentions(t, fh.ok("__complete", "exec", name[:4]), name)
	mentions(t, fh.ok("__complete", "kill", name, ""), forever)
	mentions(t, fh.ok("__complete", "run", "--tier", ""), "native", "gvisor")
}
