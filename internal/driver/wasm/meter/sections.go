package meter

// What an import or an export can be.
const (
	kindFunction = 0
	kindGlobal   = 3
)

// function reads a function's index. The import of [Refuel] comes first, and moves all others up.
func (m *module) function(r *reader) uint32 { return r.index(m.functions, "function") + 1 }

func (m *module) typeSection(r *reader, w *writer) {
	m.types = r.count(maxTypes, "types")
	w.u32(m.types + 1)
	for range m.types {
		if r.byte() != typeFunction {
			refuse("it has a type that is not a function's, as with garbage collection")
		}
		w.put(typeFunction)
		valueTypes(r, w)
		valueTypes(r, w)
	}
	w.put(typeFunction, 0, 1, typeI32)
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
	w.u32(m.functions + 1)
	w.sized([]byte(HostModule))
	w.sized([]byte(Refuel))
	w.op(kindFunction, m.types)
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
func tableSection(r *reader, w *writer) {
	count := r.count(maxTables, "tables")
	w.u32(count)
	for range count {
		w.put(r.valueType(), 1)
		bounded, most := r.index(2, "kind of table") == 1, uint32(MaxTableSize)
		w.u32(r.count(MaxTableSize, "entries in a table"))
		if bounded {
			most = min(most, r.u32())
		}
		w.u32(most)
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

func (m *module) constant(r *reader, w *writer) {
	for op := r.byte(); op != opEnd; op = r.byte() {
		if op == opRefFunc {
			w.op(op, m.function(r))
		} else {
			m.plain(op, r, w)
		}
	}
	w.put(opEnd)
}

func (m *module) exportSection(r *reader, w *writer) {
	count := r.count(maxFunctions, "exports")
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
			w.put(r.valueType())
		} else if flags&(passive|explicit) != 0 {
			w.put(r.byte())
		}
		count := r.u32()
		if count > left {
			refuse("it has more than %d elements", maxElements)
		}
		left -= count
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

func dataSection(r *reader, w *writer) {
	w.u32(r.count(maxSegments, "data segments"))
	w.put(r.bytes(uint32(len(*r)))...)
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
		names.sized(r.sized())
	}
	section.sized([]byte("name"))
	section.put(functionNames)
	section.sized(names)
	return section
}
