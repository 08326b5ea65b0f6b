package shadow

import "slices"

// StackID names a stack in a Depot. The empty stack is 0.
type StackID uint32

// Depot stores each distinct call stack once, for good. Its zero value is empty.
type Depot struct {
	buckets []StackID
	blocks  [][]uintptr
	used    int // words of the last block
}

const (
	depotBuckets = 1 << 14
	blockWords   = 1 << 16
	// A stack is stored as the next one of its bucket, its length, and its frames.
	headerWords = 2
)

// Put returns the ID of a stack.
func (d *Depot) Put(pcs []uintptr) StackID {
	if len(pcs) == 0 {
		return 0
	}
	if d.buckets == nil {
		d.buckets = region[StackID](depotBuckets)
	}
	var hash uint64
	for _, pc := range pcs {
		hash = (hash<<7 | hash>>57) + uint64(pc)
	}
	bucket := &d.buckets[hash*0x9e3779b97f4a7c15>>32%depotBuckets]
	for id := *bucket; id != 0; id = StackID(d.record(id)[0]) {
		if slices.Equal(d.Get(id), pcs) {
			return id
		}
	}
	id := d.reserve(headerWords + len(pcs))
	record := d.record(id)
	record[0], record[1] = uintptr(*bucket), uintptr(len(pcs))
	copy(record[headerWords:], pcs)
	*bucket = id
	return id
}

func (d *Depot) reserve(words int) StackID {
	if d.blocks == nil || d.used+words > blockWords {
		d.blocks = append(d.blocks, region[uintptr](blockWords))
		d.used = 1 // keeps ID 0 free
	}
	id := StackID((len(d.blocks)-1)*blockWords + d.used)
	d.used += words
	return id
}

func (d *Depot) record(id StackID) []uintptr { return d.blocks[id/blockWords][id%blockWords:] }

// Get returns a stack's frames, which stay valid and must not be changed.
func (d *Depot) Get(id StackID) []uintptr {
	if id == 0 {
		return nil
	}
	record := d.record(id)
	return record[headerWords:][:record[1]:record[1]]
}
