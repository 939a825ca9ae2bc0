package meter

const (
	// Ration is the fuel between two calls of the host. A unit is spent by each
	// function, each turn of a loop, and each stretch of other code.
	Ration = 20_000
	// stretch is the most instructions that any path runs on one unit.
	stretch = 500
	// bulkShift makes a unit of each 256 bytes or entries that one instruction moves.
	bulkShift = 8
	// frameShift adds a unit for each 128 bytes of a function that is entered. A long
	// one can have a large frame, and the stack is measured only between rations.
	frameShift = 7
)

func (m *module) codeSection(r *reader, w *writer) {
	count := r.count(maxFunctions, "functions")
	w.u32(count)
	var body writer
	for range count {
		original := r.sized()
		body = body[:0]
		m.declarations(&original, &body)
		m.instructions(&original, &body)
		original.end()
		w.sized(body)
	}
}

func (m *module) declarations(r *reader, w *writer) {
	groups, before := r.count(maxLocals, "locals in a function"), m.locals
	w.u32(groups)
	for range groups {
		count := r.u32()
		if m.locals += uint64(count); m.locals-before > maxLocals || m.locals > maxAllLocals {
			refuse("it has more than %d locals in a function, or %d in all", maxLocals, maxAllLocals)
		}
		w.u32(count)
		w.put(r.valueType())
	}
}

// block has the longest unpaid runs that reach the start and the end of one.
type block struct {
	loop         bool
	entry, jumps int
}

// instructions rewrites a function's. It follows branches, so that none can go
// round the payments in a long function.
func (m *module) instructions(r *reader, w *writer) {
	open, unpaid := []block{{}}, 0
	branch := func() {
		depth := r.index(uint32(len(open)), "label")
		if target := &open[len(open)-1-int(depth)]; !target.loop {
			target.jumps = max(target.jumps, unpaid)
		}
		w.u32(depth)
	}
	m.payUnits(w, 1+uint32(len(*r))>>frameShift)
	for len(open) > 0 {
		if unpaid++; unpaid > stretch {
			m.payUnits(w, 1)
			unpaid = 0
		}
		switch op, inner := r.byte(), &open[len(open)-1]; op {
		case opBlock, opIf:
			w.put(op)
			m.blockType(r, w)
			open = append(open, block{entry: unpaid})
			if op == opIf { // it may be skipped
				open[len(open)-1].jumps = unpaid
			}
		case opLoop:
			w.put(op)
			m.blockType(r, w)
			m.payUnits(w, 1)
			open, unpaid = append(open, block{loop: true}), 0
		case opElse:
			w.put(op)
			inner.jumps, unpaid = max(inner.jumps, unpaid), inner.entry
		case opEnd:
			w.put(op)
			open, unpaid = open[:len(open)-1], max(inner.jumps, unpaid)
		case opBr, opBrIf:
			w.put(op)
			branch()
		case opBrTable:
			labels := r.count(maxElements, "labels in a branch")
			w.op(op, labels)
			for range labels + 1 {
				branch()
			}
		case opCall:
			w.op(op, m.function(r))
		case opRefFunc:
			w.op(opGlobalGet, m.reference(m.function(r)))
		case opBulk:
			m.bulk(r, w)
		default:
			m.plain(op, r, w)
		}
	}
}

func (m *module) blockType(r *reader, w *writer) {
	switch ahead := *r; ahead.byte() {
	case typeNone:
		w.put(r.byte())
	case typeI32, typeI64, typeF32, typeF64, typeV128, typeFuncref, typeExternref:
		w.put(r.valueType())
	default:
		w.signed(r.index(m.types, "type"))
	}
}

// reference returns a global that holds a function. At each ref.func, wazero
// would allocate a reference that lasts as long as the instance.
func (m *module) reference(function uint32) uint32 {
	global, known := m.referenceGlobals[function]
	if !known {
		global = m.scratch() + 1 + uint32(len(m.references))
		m.referenceGlobals[function], m.references = global, append(m.references, function)
	}
	return global
}

func (m *module) payUnits(w *writer, price uint32) {
	w.op(opGlobalGet, m.fuel())
	w.put(opI32Const)
	w.signed(price)
	m.pay(w)
}

// pay takes the fuel and a price off the stack.
func (m *module) pay(w *writer) {
	w.put(opI32Sub)
	w.op(opGlobalSet, m.fuel())
	w.op(opGlobalGet, m.fuel())
	w.put(opI32Const, 0, opI32LtS, opIf, typeNone, opCall, callRefuel)
	w.op(opGlobalSet, m.fuel())
	w.put(opEnd)
}

// bulkOps has, for each instruction after [opBulk], its count of indexes and whether
// its last operand is a length.
var bulkOps = [...]struct {
	indexes int
	long    bool
}{
	8: {2, true}, 9: {1, false}, 10: {2, true}, 11: {1, true}, // memory.init, data.drop, memory.copy, memory.fill
	12: {2, true}, 13: {1, false}, 14: {2, true}, // table.init, elem.drop, table.copy
	15: {1, true}, 16: {1, false}, 17: {1, true}, // table.grow, table.size, table.fill
}

const bulkMemoryCopy, bulkMemoryFill, bulkTableGrow = 10, 11, 15

func (m *module) bulk(r *reader, w *writer) {
	code := r.index(uint32(len(bulkOps)), "bulk instruction")
	if bulkOps[code].long {
		w.op(opGlobalSet, m.scratch())
	}
	switch code {
	case bulkMemoryCopy:
		m.callIfLong(w, callCopy)
		defer w.put(opEnd)
	case bulkMemoryFill:
		m.callIfLong(w, callFill)
		defer w.put(opEnd)
	case bulkTableGrow:
		m.growsTables = true
	}
	if bulkOps[code].long {
		w.op(opGlobalGet, m.scratch())
		w.op(opGlobalGet, m.fuel())
		w.op(opGlobalGet, m.scratch())
		w.put(opI32Const, bulkShift, opI32ShrU)
		m.pay(w)
	}
	w.op(opBulk, code)
	for range bulkOps[code].indexes {
		w.u32(r.u32())
	}
}

// callIfLong leaves a long move to the host, and opens an else for a short one.
func (m *module) callIfLong(w *writer, function uint32) {
	w.op(opGlobalGet, m.scratch())
	w.put(opI32Const)
	w.signed(LongMove)
	w.put(opI32GtU, opIf)
	w.signed(m.pairType())
	w.op(opGlobalGet, m.scratch())
	w.op(opCall, function)
	w.put(opElse)
}

// plain copies an instruction that neither branches nor names a function.
func (m *module) plain(op byte, r *reader, w *writer) {
	w.put(op)
	switch {
	case op < opBlock, op == opReturn, op == opDrop, op == opSelect, op == opRefIsNull, op >= opFirstNumeric && op <= opLastNumeric:
	case op == opGlobalGet, op == opGlobalSet:
		w.u32(r.index(m.globals, "global"))
	case op >= opLocalGet && op <= opTableSet:
		w.u32(r.u32())
	case op >= opFirstLoad && op <= opLastStore:
		address(r, w)
	case op == opMemorySize, op == opMemoryGrow:
		w.u32(r.index(1, "memory"))
	case op == opCallIndirect:
		w.u32(r.index(m.types, "type"))
		w.u32(r.u32())
	case op == opSelectTyped:
		if r.u32() != 1 {
			refuse("a select has other than one type")
		}
		w.put(1, r.valueType())
	case op == opRefNull:
		w.put(r.referenceType())
	case op == opI32Const:
		w.put(r.leb(5)...)
	case op == opI64Const:
		w.put(r.leb(10)...)
	case op == opF32Const:
		w.put(r.bytes(4)...)
	case op == opF64Const:
		w.put(r.bytes(8)...)
	case op == opVector:
		vector(r, w)
	default:
		refuse("the instruction %#x is not one of WebAssembly 2.0, as with threads, exceptions or tail calls", op)
	}
}

func address(r *reader, w *writer) {
	w.u32(r.index(5, "alignment"))
	w.u32(r.u32())
}

func vector(r *reader, w *writer) {
	code := r.index(256, "vector instruction")
	w.u32(code)
	switch {
	case code <= 11, code == 92, code == 93: // loads and the store
		address(r, w)
	case code <= 13: // a constant or a shuffle
		w.put(r.bytes(16)...)
	case code >= 21 && code <= 34: // of one lane
		w.put(r.byte())
	case code >= 84 && code <= 91: // a load or a store of one lane
		address(r, w)
		w.put(r.byte())
	}
}
