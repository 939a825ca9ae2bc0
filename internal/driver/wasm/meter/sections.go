package meter

import (
	"bytes"
	"encoding/binary"
)

// What an import or an export can be.
const (
	kindFunction = 0
	kindGlobal   = 3
)

// function reads a function's index, and returns its new one.
func (m *module) function(r *reader) uint32 { return r.index(m.functions, "function") + ownFunctions }

func (m *module) typeSection(r *reader, w *writer) {
	m.types = r.count(maxTypes, "types")
	w.u32(m.pairType() + 1)
	for range m.types {
		if r.byte() != typeFunction {
			refuse("it has a type that is not a function's, as with garbage collection")
		}
		w.put(typeFunction)
		valueTypes(r, w)
		valueTypes(r, w)
	}
	w.put(typeFunction, 0, 1, typeI32)
	w.put(typeFunction, 3, typeI32, typeI32, typeI32, 0)
	w.put(typeFunction, 2, typeI32, typeI32, 0)
}

func valueTypes(r *reader, w *writer) {
	count := r.count(maxValues, "parameters or results in a function")
	w.u32(count)
	for range count {
		w.put(r.valueType())
	}
}

func (m *module) importSection(r *reader, w *writer) {
	m.functions = r.count(maxValues, "imports")
	w.u32(m.functions + ownFunctions)
	own := func(name string, kind uint32) {
		w.sized([]byte(HostModule))
		w.sized([]byte(name))
		w.op(kindFunction, kind)
	}
	own(Refuel, m.refuelType())
	own(Fill, m.moveType())
	own(Copy, m.moveType())
	for range m.functions {
		from, name := r.sized(), r.sized()
		if r.byte() != kindFunction || string(from) != WASI {
			refuse("it imports %.80q from %.80q, which is not part of WASI preview 1", string(name), string(from))
		}
		w.sized(from)
		w.sized(name)
		w.op(kindFunction, r.index(m.types, "type"))
	}
}

func (m *module) functionSection(r *reader, w *writer) {
	count := r.count(maxFunctions, "functions")
	m.functions += count
	w.u32(count)
	for range count {
		w.u32(r.index(m.types, "type"))
	}
}

// tableSection gives every table a largest size.
func (m *module) tableSection(r *reader, w *writer) {
	count := r.count(maxTables, "tables")
	w.u32(count)
	for range count {
		w.put(r.referenceType(), 1)
		bounded, most := r.index(2, "kind of table") == 1, uint32(MaxTableSize)
		least := r.count(MaxTableSize, "entries in a table")
		if bounded {
			most = min(most, r.u32())
		}
		w.u32(least)
		w.u32(most)
		m.weight, m.tableRoom = m.weight+entryWeight*uint64(least), m.tableRoom+entryWeight*uint64(most)
	}
}

// memorySection gives a module with no memory an empty one, which calls can rely on.
func memorySection(r *reader, w *writer) {
	if r.count(1, "memory") == 0 {
		w.put(1, 1, 0, 0)
		return
	}
	flags := r.byte()
	if flags > 1 {
		refuse("its memory is shared between threads, or has 64-bit addresses")
	}
	w.put(1, flags)
	for range 1 + flags {
		w.u32(r.u32())
	}
}

// globalSection leaves the count to [module.withOwnGlobals].
func (m *module) globalSection(r *reader, w *writer) {
	m.globals = r.count(maxGlobals, "globals")
	for range m.globals {
		w.put(r.valueType(), r.byte())
		m.constant(r, w)
	}
}

func (m *module) withOwnGlobals(original writer) (w writer) {
	w.u32(m.scratch() + 1 + uint32(len(m.references)))
	w.put(original...)
	w.put(typeI32, 1, opI32Const)
	w.signed(Ration)
	w.put(opEnd, typeI32, 1, opI32Const, 0, opEnd)
	for _, function := range m.references {
		w.put(typeFuncref, 0)
		w.op(opRefFunc, function)
		w.put(opEnd)
	}
	return w
}

// constant takes one value. Only an imported global could be read here, and there is none.
func (m *module) constant(r *reader, w *writer) {
	op := r.byte()
	isValue := op == opRefNull || op == opVector || (op >= opI32Const && op <= opF64Const)
	if op == opRefFunc {
		w.op(op, m.function(r))
	} else if isValue {
		m.plain(op, r, w)
	}
	if (op != opRefFunc && !isValue) || r.byte() != opEnd {
		refuse("it has an initialiser that is not a plain constant")
	}
	w.put(opEnd)
}

func (m *module) exportSection(r *reader, w *writer) {
	count := r.count(min(maxFunctions, maxExportPairs/(m.functions+1)), "exports")
	if m.start == nil {
		w.u32(count)
	} else {
		w.u32(count + 1)
		w.sized([]byte(Start))
		w.op(kindFunction, m.function(&m.start))
	}
	for range count {
		w.sized(r.sized())
		switch kind := r.byte(); kind {
		case kindFunction:
			w.op(kind, m.function(r))
		case kindGlobal:
			w.op(kind, r.index(m.globals, "global"))
		default:
			w.op(kind, r.u32())
		}
	}
}

func (m *module) elementSection(r *reader, w *writer) {
	const passive, explicit, expressions = 1, 2, 4
	segments, left := r.count(maxSegments, "element segments"), uint32(maxElements)
	w.u32(segments)
	for range segments {
		flags := r.index(8, "kind of element segment")
		w.u32(flags)
		if flags&(passive|explicit) == explicit {
			w.u32(r.u32())
		}
		if flags&passive == 0 {
			m.constant(r, w)
		}
		if flags&(passive|explicit) != 0 && flags&expressions != 0 {
			w.put(r.referenceType())
		} else if flags&(passive|explicit) != 0 {
			w.put(r.byte())
		}
		count := r.u32()
		if count > left {
			refuse("it has more than %d elements", maxElements)
		}
		left -= count
		m.weight += segmentWeight + elementWeight*uint64(count)
		w.u32(count)
		for range count {
			if flags&expressions != 0 {
				m.constant(r, w)
			} else {
				w.u32(m.function(r))
			}
		}
	}
}

func (m *module) dataSection(r *reader, w *writer) {
	segments := r.count(maxSegments, "data segments")
	m.weight += segmentWeight * uint64(segments)
	w.u32(segments)
	w.put(r.bytes(uint32(len(*r)))...)
}

func (m *module) weightSection() []byte {
	weight := m.weight + (globalWeight+elementWeight)*(uint64(m.globals)+uint64(len(m.references)))
	if m.growsTables {
		weight += m.tableRoom
	}
	return binary.AppendUvarint(nil, weight)
}

// nameSection keeps the names that a trap's stack shows, if they can be read.
func (m *module) nameSection(r reader) (section writer) {
	const functionNames = 1
	defer func() { _ = recover() }() // a module is valid whatever they are
	for r.byte() != functionNames {
		r.sized()
	}
	r = r.sized()
	var names writer
	count := r.count(m.functions, "names")
	names.u32(count)
	for range count {
		names.u32(m.function(&r))
		name := r.sized()
		names.sized(bytes.ToValidUTF8(name[:min(len(name), maxName)], nil))
	}
	section.put(functionNames)
	section.sized(names)
	return section
}
