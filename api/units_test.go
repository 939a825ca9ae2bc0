package api_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/fumehood/fumehood/api"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]api.Size{
		"0": 0, "123": 123, "1b": 1, "512m": 512 * api.MiB, "512MB": 512 * api.MiB, "2g": 2 * api.GiB,
		"2GiB": 2 * api.GiB, "2Gi": 2 * api.GiB, "1.5k": 1536, "1 T": api.TiB,
	} {
		if got, err := api.ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "m", "-1m", "1x", "1mm", "1e3", "0x10", "NaN", "Inf", "1,5g", "0.5", "9999999999t"} {
		if got, err := api.ParseSize(text); !errors.Is(err, api.Invalid) {
			t.Errorf("ParseSize(%q) = %d, %v; want a refusal", text, got, err)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "1h30m": 90 * time.Minute, "0.5": 500 * time.Millisecond, "7d": 7 * 24 * time.Hour, "0": 0,
	} {
		if got, err := api.ParseDuration(text); time.Duration(got) != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "d", "-1s", "soon", "5 minutes", "1h2d", "999999d"} {
		if got, err := api.ParseDuration(text); !errors.Is(err, api.Invalid) {
			t.Errorf("ParseDuration(%q) = %v, %v; want a refusal", text, got, err)
		}
	}
}

func TestUnitsAreReadAsNumbersOrText(t *testing.T) {
	for _, text := range []string{`{"memory": 1048576, "ttl": 90}`, `{"memory": "1m", "ttl": "1m30s", "disk": null}`} {
		var spec api.Spec
		if err := json.Unmarshal([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		if again, _ := json.Marshal(spec); string(again) != `{"memory":1048576,"ttl":"1m30s"}` {
			t.Errorf("%s is written back as %s", text, again)
		}
	}
}
