package meter

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	wasm "github.com/tetratelabs/wazero/api"
)

func section(id byte, content string) string {
	w := writer{id}
	w.sized([]byte(content))
	return string(w)
}

// withBody makes a module of one function, f, that returns an i32. The sections go before its export.
func withBody(body string, sections ...string) []byte {
	code := writer{1}
	code.sized([]byte(body + "\x0b"))
	return []byte(Magic + section(sectionType, "\x01\x60\x00\x01\x7f") + section(sectionFunction, "\x01\x00") +
		strings.Join(sections, "") + section(sectionExport, "\x01\x01f\x00\x00") + section(sectionCode, string(code)))
}

var errEnough = errors.New("enough")

func longMove(_, _, _ uint32) { panic(errEnough) }

// run calls f, and ends it after so many rations.
func run(t *testing.T, binary []byte, most int) (result int32, rations int, err error) {
	t.Helper()
	metered, err := Rewrite(binary)
	if err != nil {
		t.Fatal(err)
	}
	runtime := wazero.NewRuntime(t.Context())
	defer runtime.Close(t.Context())
	_, hostErr := runtime.NewHostModuleBuilder(HostModule).NewFunctionBuilder().WithGoFunction(wasm.GoFunc(func(_ context.Context, stack []uint64) {
		if rations++; rations > most {
			panic(errEnough)
		}
		stack[0] = Ration
	}), nil, []wasm.ValueType{wasm.ValueTypeI32}).Export(Refuel).
		NewFunctionBuilder().WithFunc(longMove).Export(Fill).NewFunctionBuilder().WithFunc(longMove).Export(Copy).Instantiate(t.Context())
	instance, err := runtime.Instantiate(t.Context(), metered)
	if err = errors.Join(hostErr, err); err != nil {
		t.Fatal(err)
	}
	results, err := instance.ExportedFunction("f").Call(t.Context())
	if err == nil {
		result = int32(results[0])
	}
	return result, rations, err
}

const noLocals = "\x00"

func TestLongWorkOfEveryKindCallsTheHost(t *testing.T) {
	for name, binary := range map[string][]byte{
		"a loop":        withBody(noLocals + "\x03\x40\x0c\x00\x0b\x00"),
		"recursion":     withBody(noLocals + "\x10\x00"),
		"one long fill": withBody(noLocals+"\x41\x00\x41\x00\x41\x80\x80\x80\x01\xfc\x0b\x00\x41\x00", section(sectionMemory, "\x01\x00\x80\x01")),
		"one long copy": withBody(noLocals+"\x41\x00\x41\x01\x41\x80\x80\x80\x01\xfc\x0a\x00\x00\x41\x00", section(sectionMemory, "\x01\x00\x80\x01")),
	} {
		if _, _, err := run(t, binary, 0); !errors.Is(err, errEnough) {
			t.Errorf("%s ended with %v", name, err)
		}
	}
}

func TestNoBranchGoesRoundThePaymentsOfALongLoop(t *testing.T) {
	// Each piece runs 300 instructions and jumps over as many, among which a plain count would pay.
	nops := strings.Repeat("\x01", 300)
	pieces := strings.Repeat(nops+"\x02\x40\x0c\x00"+nops+"\x0b", 50)
	const turns = "\x20\x00\x41\x01\x6a\x22\x00\x41\x90\xce\x00\x48\x0d\x00" // 10,000
	result, rations, err := run(t, withBody("\x01\x01\x7f\x03\x40"+pieces+turns+"\x0b\x20\x00"), 1000)
	if least := 10_000 * 50 * 300 / stretch / Ration; err != nil || result != 10_000 || rations < least {
		t.Errorf("got %d and %v after %d rations, want at least %d", result, err, rations, least)
	}
}

func TestInstructionsKeepTheirMeaning(t *testing.T) {
	table := section(sectionTable, "\x01\x70\x00\x01")
	for name, test := range map[string]struct {
		binary []byte
		want   int32
	}{
		"a table grows":         {withBody(noLocals+"\xd2\x00\x41\x02\xfc\x0f\x00\x1a\x41\x02\x25\x00\xd1", table), 0},
		"but not without bound": {withBody(noLocals+"\xd0\x70\x41\x80\x80\x20\xfc\x0f\x00", table), -1},
		"a padded number":       {withBody(noLocals+"\x23\x80\x80\x00", section(sectionGlobal, "\x01\x7f\x00\x41\x07\x0b")), 7},
		"a vector constant":     {withBody(noLocals + "\xfd\x0c" + strings.Repeat("\x03", 16) + "\xfd\x16\x0b"), 3},
	} {
		if got, _, err := run(t, test.binary, 1); err != nil || got != test.want {
			t.Errorf("%s: got %d and %v, want %d", name, got, err, test.want)
		}
	}
}

func TestATrapShowsOnlyTheStartOfAName(t *testing.T) {
	names := writer{1, 0}
	names.sized([]byte("x" + strings.Repeat("é", 50_000)))
	binary := append(withBody(noLocals+"\x00"), section(sectionCustom, "\x04name"+section(1, string(names)))...)
	if _, _, err := run(t, binary, 1); err == nil || len(err.Error()) > 2*maxName || !strings.Contains(err.Error(), "xéé") {
		t.Errorf("got %.500v", err)
	}
}

var refused = map[string][]byte{
	"binary format":      []byte("(module)"),
	"preview 2":          []byte("\x00asm\x0d\x00\x01\x00"),
	"cut short":          withBody(noLocals)[:20],
	"no global 0":        withBody(noLocals + "\x41\x01\x24\x00"), // which would be the fuel
	"no function 1":      withBody(noLocals + "\x10\x01"),
	"locals":             withBody("\x01\xff\xff\xff\xff\x0f\x7f"),
	"types":              []byte(Magic + section(sectionType, "\xff\xff\xff\xff\x0f")),
	"entries in a table": withBody(noLocals, section(sectionTable, "\x01\x70\x00\x80\x80\x80\x20")),
	"shared":             withBody(noLocals, section(sectionMemory, "\x01\x03\x01\x01")),
	"tail calls":         withBody(noLocals + "\x12\x00"),
	"not part of WASI":   []byte(Magic + section(sectionImport, "\x01\x08fumehood\x06refuel\x00\x00")),
	"not a reference":    withBody(noLocals, section(sectionTable, "\x01\x7e\x00\x01")),
	"plain constant":     []byte(Magic + section(sectionGlobal, "\x01\x7e\x00\x42\x01\x0b") + section(sectionElement, "\x01\x05\x70\x01\x23\x00\x0b")),
	"exports": []byte(Magic + section(sectionType, "\x01\x60\x00\x00") +
		section(sectionFunction, "\x80\x80\x04"+strings.Repeat("\x00", 1<<16)) + section(sectionExport, "\x80\x80\x04")),
	"out of order": withBody(noLocals, section(sectionType, "\x00")),
}

func TestWhatCannotBeMeteredIsRefusedWithAReason(t *testing.T) {
	for reason, binary := range refused {
		if _, err := Rewrite(binary); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	for _, binary := range refused {
		f.Add(binary)
	}
	f.Fuzz(func(t *testing.T, binary []byte) {
		if metered, err := Rewrite(binary); err == nil && len(metered) > 300+50*len(binary) {
			t.Errorf("%d bytes became %d", len(binary), len(metered))
		}
	})
}
