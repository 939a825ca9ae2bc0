package api_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func collect(t *testing.T, events ...api.Event) api.Result {
	t.Helper()
	var collector api.Collector
	for _, event := range events {
		if err := collector.Add(event); err != nil {
			t.Fatal(err)
		}
	}
	return collector.Result()
}

func TestCollectorJoinsACharacterSplitAcrossEvents(t *testing.T) {
	euro := []byte("€")
	got := collect(t, api.Event{Stdout: euro[:1]}, api.Event{Stderr: []byte("x")}, api.Event{Stdout: append(euro[1:], 0xff)})
	if got.Stdout != "€\uFFFD" || got.Stderr != "x" || got.Truncated || got.Denials == nil {
		t.Errorf("got %+v", got)
	}
}

func TestCollectorCutsBetweenCharacters(t *testing.T) {
	whole := int(api.MaxResultOutput) / len("€")
	got := collect(t, api.Event{Stdout: bytes.Repeat([]byte("€"), whole+10)})
	if !got.Truncated || got.Stdout != strings.Repeat("€", whole) {
		t.Errorf("truncated = %v, and the text ends in %q", got.Truncated, got.Stdout[len(got.Stdout)-6:])
	}
}

func TestCollectorCountsDroppedOutputAsTruncated(t *testing.T) {
	if !collect(t, api.Event{Dropped: 1}).Truncated {
		t.Error("not truncated")
	}
}

func TestAnErrorKeepsItsCodeAndHintWhenWrapped(t *testing.T) {
	flat := api.AsError(fmt.Errorf("start: %w", api.Errorf(api.Conflict, "taken").WithHint("rename")))
	if *flat != (api.Error{Code: api.Conflict, Message: "start: taken", Hint: "rename"}) || !errors.Is(flat, api.Conflict) {
		t.Errorf("got %#v", flat)
	}
}

func TestCollectorGivesOnlyAWholeRecording(t *testing.T) {
	first, second, exit := api.Event{Recording: []byte("[1")}, api.Event{Recording: []byte("]")}, api.Event{Exit: &api.Outcome{}}
	if got := collect(t, first, second, exit); string(got.Recording) != "[1]" || got.Truncated {
		t.Errorf("got %+v", got)
	}
	if got := collect(t, first); got.Recording != nil {
		t.Errorf("before the exit, got %s", got.Recording)
	}
	if got := collect(t, first, api.Event{Recording: make([]byte, api.MaxResultRecording)}, second, exit); got.Recording != nil || !got.Truncated {
		t.Errorf("past the limit, got %d bytes", len(got.Recording))
	}
}
