// Package meter rewrites a WebAssembly module so that it can run in the daemon.
//
// Go cannot interrupt compiled WebAssembly, and its collector stops the whole
// program until every goroutine has been. So the module is made to count fuel,
// and to call the host when that is used up. wazero's own check does not do: it
// misses recursion that has no loop, and leaves the compiled code at every turn
// of every loop.
//
// The rewrite also bounds what an instance takes beside its memory. It does not
// validate the module, which the compiler does afterwards.
package meter

import (
	"bytes"
	"slices"
)

// The functions that a rewritten module imports.
const (
	HostModule = "fumehood"
	// Refuel returns the next ration of fuel.
	Refuel = "refuel"
	// Fill and Copy stand in for memory.fill and memory.copy of more than [LongMove]
	// bytes, which could not be interrupted.
	Fill     = "fill"
	Copy     = "copy"
	LongMove = 1 << 20
)

// Their indexes, which come first, and move all other functions up.
const (
	callRefuel = iota
	callFill
	callCopy
	ownFunctions
)

// Start is the export that takes the place of a start section, so that no code
// runs while an instance is made.
const Start = "fumehood.start"

// GoSection is the custom section that marks a module from Go.
const GoSection = "go:buildid"

// WeightSection is the custom section that has, as a varint, about how many bytes
// an instance can take beside its memory and its stack.
const WeightSection = "fumehood.weight"

// What wazero keeps in each instance for one of these, rounded up.
const (
	entryWeight   = 8
	elementWeight = 64
	globalWeight  = 160
	segmentWeight = 32
)

// WASI is the only module from which one may import.
const WASI = "wasi_snapshot_preview1"

// Magic opens a module of the only version that there is.
const Magic = "\x00asm\x01\x00\x00\x00"

// Bounds on a module.
const (
	MaxTableSize = 1 << 19

	maxTables    = 8
	maxElements  = 1 << 20
	maxFunctions = 1 << 20
	maxTypes     = 1 << 16
	maxValues    = 1000 // parameters, or results, of one function
	maxGlobals   = 1 << 16
	maxSegments  = 1 << 17
	maxLocals    = 50_000
	maxAllLocals = 1 << 24
	// maxExportPairs bounds exports times functions, since wazero compares each with each.
	maxExportPairs = 1 << 30
	// maxName is what is kept of a function's. A trap copies it for each frame.
	maxName = 200
)

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

// module is what a rewrite has learnt so far. The counts are those of the original,
// whose code therefore cannot name what is added.
type module struct {
	types, functions, globals uint32
	locals                    uint64
	weight, tableRoom         uint64 // the second counts only if a table can grow
	growsTables               bool
	start                     reader
	references                []uint32          // functions that each get a global
	referenceGlobals          map[uint32]uint32 // by function
}

// Two globals follow the module's own, and then those of its references.
func (m *module) fuel() uint32    { return m.globals }
func (m *module) scratch() uint32 { return m.globals + 1 }

// Three types follow the module's own.
func (m *module) refuelType() uint32 { return m.types }
func (m *module) moveType() uint32   { return m.types + 1 }
func (m *module) pairType() uint32   { return m.types + 2 }

// Rewrite returns the module with its meter, and with no custom section but the
// names of its functions, [GoSection] and [WeightSection].
func Rewrite(binary []byte) (rewritten []byte, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			rewritten, err = nil, cause.error
		default:
			panic(cause)
		}
	}()
	in, custom := split(binary)
	m := &module{start: in[sectionStart], referenceGlobals: map[uint32]uint32{}}
	out := map[byte]writer{}
	for _, step := range []struct {
		id      byte
		rewrite func(*reader, *writer)
	}{
		{sectionType, m.typeSection}, {sectionImport, m.importSection}, {sectionFunction, m.functionSection},
		{sectionTable, m.tableSection}, {sectionMemory, memorySection}, {sectionGlobal, m.globalSection},
		{sectionExport, m.exportSection}, {sectionElement, m.elementSection}, {sectionCode, m.codeSection}, {sectionData, m.dataSection},
	} {
		r, present := in[step.id]
		if !present {
			r = reader{0}
		}
		var w writer
		step.rewrite(&r, &w)
		r.end()
		out[step.id] = w
	}
	out[sectionGlobal] = m.withOwnGlobals(out[sectionGlobal])
	if r, present := in[sectionDataCount]; present {
		out[sectionDataCount] = writer(r)
	}

	w := writer(Magic)
	for _, id := range sectionOrder {
		if content, present := out[id]; present {
			w.put(id)
			w.sized(content)
		}
	}
	if custom[GoSection] != nil {
		w.custom(GoSection, []byte{0})
	}
	w.custom(WeightSection, m.weightSection())
	if section := m.nameSection(custom["name"]); section != nil {
		w.custom("name", section)
	}
	return w, nil
}

func split(binary []byte) (sections map[byte]reader, custom map[string]reader) {
	if bytes.HasPrefix(binary, []byte(Magic[:4]+"\x0d\x00\x01\x00")) {
		refuse("it is a component, for WASI preview 2")
	}
	if !bytes.HasPrefix(binary, []byte(Magic)) {
		refuse("it is not in WebAssembly's binary format")
	}
	sections, custom = map[byte]reader{}, map[string]reader{}
	for r, last := reader(binary[len(Magic):]), -1; len(r) > 0; {
		id, content := r.byte(), r.sized()
		switch place := slices.Index(sectionOrder, id); {
		case id == sectionCustom:
			if name := string(content.sized()); name == "name" || name == GoSection {
				custom[name] = content
			}
		case place < 0:
			refuse("section %d is not one of WebAssembly 2.0", id)
		case place <= last:
			refuse("section %d is out of order", id)
		default:
			sections[id], last = content, place
		}
	}
	return sections, custom
}
