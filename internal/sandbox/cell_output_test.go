package sandbox

import (
	"reflect"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/wire"
)

func TestReportsAreJoinedAndNonsenseIsLeftOut(t *testing.T) {
	var events []api.CellEvent
	output := cellOutput{emit: func(event api.CellEvent) { events = append(events, event) }}
	output.take(wire.KindReport, []byte(`{"display": {"text/ht`))
	output.take(wire.KindData, []byte("between"))
	output.take(wire.KindReport, []byte(`ml": "<b>"}}`+"\n"))
	if output.truncated {
		t.Error("a whole report counts as cut")
	}
	output.take(wire.KindReport, []byte(`{"display": {"image/png": "cut sho`+"\n"))
	output.take(wire.KindReport, []byte(`{"value": {"text/plain": "1"}}`+"\n"))

	want := []api.CellEvent{{Stdout: []byte("between")}, {Display: api.Bundle{"text/html": "<b>"}}, {Value: api.Bundle{api.PlainText: "1"}}}
	if !reflect.DeepEqual(events, want) || !output.truncated {
		t.Errorf("got %+v, truncated %t", events, output.truncated)
	}
}

func TestACellThatDisplaysTooMuchStillReportsItsError(t *testing.T) {
	displayed := 0
	output := cellOutput{emit: func(api.CellEvent) { displayed++ }}
	for range api.MaxBundles + 1 {
		output.take(wire.KindReport, []byte(`{"display": {"text/plain": "1"}}`+"\n"))
	}
	output.take(wire.KindReport, []byte(`{"error": {"name": "Oops"}}`+"\n"))
	if displayed != api.MaxBundles || !output.truncated || output.failure == nil {
		t.Errorf("displayed %d, truncated %t, failure %+v", displayed, output.truncated, output.failure)
	}
}
