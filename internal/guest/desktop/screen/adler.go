package screen

import "encoding/binary"

const adlerModulus = 65521

// adler is Adler-32, eight bytes at a time. hash/adler32 takes them singly, and
// a screen has six million.
func adler(data []byte) uint32 {
	// Multiplying four lanes of 16 bits by four others adds up their products, in
	// opposite order, in the top lane.
	const (
		lanes       = 0x00ff_00ff_00ff_00ff
		ones        = 0x0001_0001_0001_0001
		evenWeights = 0x0008_0006_0004_0002
		oddWeights  = 0x0007_0005_0003_0001
	)
	a, b := uint64(1), uint64(0) // they have room for 256 MiB, far more than a stripe
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data)
		even, odd := word&lanes, word>>8&lanes
		b += 8*a + (even*evenWeights+odd*oddWeights)>>48
		a += (even + odd) * ones >> 48
	}
	for _, value := range data {
		a += uint64(value)
		b += a
	}
	return uint32(b%adlerModulus<<16 | a%adlerModulus)
}

// joinAdler returns the sum of two runs of bytes from the sums of each.
func joinAdler(first, second uint32, secondLength int) uint32 {
	carried := uint64(first&0xffff) + adlerModulus - 1 // each sum starts from 1
	a := uint64(second&0xffff) + carried
	b := uint64(first>>16) + uint64(second>>16) + carried*uint64(secondLength)
	return uint32(b%adlerModulus<<16 | a%adlerModulus)
}
