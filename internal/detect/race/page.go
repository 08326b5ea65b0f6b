package race

import (
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/hsasan/hsasan/internal/lanewise"
)

const (
	lineSize  = 64
	pageLines = 16
	pageSize  = pageLines * lineSize
)

// byteSet has a bit for each byte of a line.
type byteSet uint64

// bytesFrom needs a count from 1 to what is left of the line.
func bytesFrom(address uint64, count int) byteSet {
	return ^byteSet(0) >> ((lineSize - count) % lineSize) << (address % lineSize)
}

func (s byteSet) first() uint64 { return uint64(bits.TrailingZeros64(uint64(s))) }

func (s byteSet) end() uint64 { return uint64(bits.Len64(uint64(s))) }

func lineDifferences(a, b []byte) byteSet {
	return byteSet(lanewise.DifferingBytes((*[lineSize]byte)(a), (*[lineSize]byte)(b)))
}

// differences compares up to a line of bytes, the first of which are at an address.
func differences(address uint64, a, b []byte) (set byteSet) {
	if len(a) == lineSize {
		return lineDifferences(a, b)
	}
	const low7, high, gather = 0x7f7f7f7f7f7f7f7f, 0x8080808080808080, 0x0002040810204081
	nonzero := func(x uint64) byteSet { return byteSet((x&low7 + low7 | x) & high * gather >> 56) }
	i := 0
	for b = b[:len(a)]; i+8 <= len(a); i += 8 {
		set |= nonzero(binary.LittleEndian.Uint64(a[i:])^binary.LittleEndian.Uint64(b[i:])) << (i % lineSize)
	}
	if i+4 <= len(a) {
		set |= nonzero(uint64(binary.LittleEndian.Uint32(a[i:])^binary.LittleEndian.Uint32(b[i:]))) << (i % lineSize)
		i += 4
	}
	for ; i < len(a); i++ {
		set |= byteSet(bit(a[i] != b[i])) << (i % lineSize)
	}
	return set << (address % lineSize)
}

// share is the bytes of a line that one write counts for.
type share struct {
	cell  cell
	bytes byteSet
}

type line struct {
	share           // most lines have only one
	changed byteSet // by the plain stores among its shares
}

// crowd is the further shares of a line.
type crowd struct {
	shares []share
	bytes  byteSet // of them all
}

// page is the shadow of some memory that has been written.
type page struct {
	crowds *[pageLines]crowd // kept for reuse

	mu         sync.Mutex // unused for LDS
	crowded    uint16     // the lines whose crowd counts
	start, end uint16     // hold every byte that has a share
	echoed     bool       // two waves have stored the same value in it
	latest     turn

	lines [pageLines]line
	// In global memory, what plain stores wrote. Memory cannot be asked, as another core may be about to store to it.
	values [pageSize]byte
}

func lineOf(address uint64) uint64 { return address / lineSize % pageLines }

func (p *page) reset() {
	p.crowded, p.start, p.end, p.echoed, p.latest = 0, pageSize, 0, false, 0
	clear(p.lines[:])
}

func (p *page) isCrowded(line uint64) bool { return p.crowded>>line&1 != 0 }

// written returns the bytes of a line that have a share.
func (p *page) written(line uint64) byteSet {
	if p.isCrowded(line) {
		return p.lines[line].bytes | p.crowds[line].bytes
	}
	return p.lines[line].bytes
}

// shares yields the shares of some of a line's bytes.
func (p *page) shares(line uint64, bytes byteSet, yield func(share) bool) {
	if s := p.lines[line].share; s.bytes&bytes != 0 && !yield(share{s.cell, s.bytes & bytes}) || !p.isCrowded(line) {
		return
	}
	crowd := &p.crowds[line]
	for i, left := 0, bytes&crowd.bytes; left != 0; i++ {
		if s := crowd.shares[i]; s.bytes&left != 0 {
			if !yield(share{s.cell, s.bytes & left}) {
				return
			}
			left &^= s.bytes
		}
	}
}

// cellAt returns the write that counts for a byte, or 0.
func (p *page) cellAt(address uint64) (c cell) {
	p.shares(lineOf(address), bytesFrom(address, 1), func(s share) bool {
		c = s.cell
		return false
	})
	return c
}

// vacate takes some bytes of a line from their shares.
func (p *page) vacate(line uint64, bytes byteSet) {
	p.lines[line].bytes &^= bytes
	if !p.isCrowded(line) || p.crowds[line].bytes&bytes == 0 {
		return
	}
	crowd := &p.crowds[line]
	kept := crowd.shares[:0]
	for _, s := range crowd.shares {
		if s.bytes &^= bytes; s.bytes != 0 {
			kept = append(kept, s)
		}
	}
	crowd.shares, crowd.bytes = kept, crowd.bytes&^bytes
}

// add needs the share's bytes to be vacant.
func (p *page) add(line uint64, s share) {
	if first := &p.lines[line].share; first.bytes == 0 || first.cell == s.cell {
		first.cell, first.bytes = s.cell, first.bytes|s.bytes
		return
	}
	if p.crowds == nil {
		p.crowds = new([pageLines]crowd)
	}
	crowd := &p.crowds[line]
	if !p.isCrowded(line) {
		p.crowded |= 1 << line
		crowd.shares, crowd.bytes = crowd.shares[:0], 0
	}
	crowd.shares, crowd.bytes = append(crowd.shares, s), crowd.bytes|s.bytes
}
