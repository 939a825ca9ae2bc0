package meter

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// refusal unwinds a rewrite, which [Rewrite] then returns it from.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

// reader takes values off the front of a module's bytes.
type reader []byte

func (r *reader) bytes(size uint32) []byte {
	if uint64(size) > uint64(len(*r)) {
		refuse("it is cut short")
	}
	taken := (*r)[:size]
	*r = (*r)[size:]
	return taken
}

func (r *reader) byte() byte { return r.bytes(1)[0] }

// leb returns the bytes of a number that has at most so many.
func (r *reader) leb(most int) []byte {
	last := slices.IndexFunc((*r)[:min(len(*r), most)], func(b byte) bool { return b < 0x80 })
	if last < 0 {
		refuse("a number is too long or cut short")
	}
	return r.bytes(uint32(last + 1))
}

func (r *reader) u32() uint32 {
	value, _ := binary.Uvarint(r.leb(5))
	if value > math.MaxUint32 {
		refuse("a number is too large")
	}
	return uint32(value)
}

// count reads how many of something there are.
func (r *reader) count(most uint32, of string) uint32 {
	count := r.u32()
	if count > most {
		refuse("it has more than %d %s", most, of)
	}
	return count
}

// index reads a number that must be below count.
func (r *reader) index(count uint32, of string) uint32 {
	index := r.u32()
	if index >= count {
		refuse("there is no %s %d", of, index)
	}
	return index
}

// sized reads a name, a section or a function's body.
func (r *reader) sized() reader { return r.bytes(r.u32()) }

func (r *reader) valueType() byte {
	kind := r.byte()
	if !isValueType(kind) {
		refuse("the type %#x is not one of WebAssembly 2.0", kind)
	}
	return kind
}

// referenceType is for where wazero would take a number's type too.
func (r *reader) referenceType() byte {
	kind := r.byte()
	if kind != typeFuncref && kind != typeExternref {
		refuse("the type %#x is not a reference of WebAssembly 2.0", kind)
	}
	return kind
}

func isValueType(kind byte) bool {
	return (kind >= typeV128 && kind <= typeI32) || kind == typeFuncref || kind == typeExternref
}

func (r *reader) end() {
	if len(*r) > 0 {
		refuse("a part is longer than its content")
	}
}

// writer spells each unsigned number in the shortest way, so that the compiler
// cannot read one otherwise than the rewrite did.
type writer []byte

func (w *writer) put(bytes ...byte) { *w = append(*w, bytes...) }

func (w *writer) u32(value uint32) { *w = binary.AppendUvarint(*w, uint64(value)) }

// op writes an instruction that has one index.
func (w *writer) op(code byte, index uint32) {
	w.put(code)
	w.u32(index)
}

// signed writes a value where the format allows a negative one.
func (w *writer) signed(value uint32) {
	for ; value >= 0x40; value >>= 7 {
		w.put(byte(value) | 0x80)
	}
	w.put(byte(value))
}

func (w *writer) sized(content []byte) {
	w.u32(uint32(len(content)))
	w.put(content...)
}

func (w *writer) custom(name string, content []byte) {
	var section writer
	section.sized([]byte(name))
	w.put(sectionCustom)
	w.sized(append(section, content...))
}

const (
	typeI32       = 0x7f
	typeI64       = 0x7e
	typeF32       = 0x7d
	typeF64       = 0x7c
	typeV128      = 0x7b
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunction  = 0x60
	typeNone      = 0x40
)

const (
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableSet     = 0x26
	opFirstLoad    = 0x28
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32LtS       = 0x48
	opI32GtU       = 0x4b
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opBulk         = 0xfc
	opVector       = 0xfd
)
