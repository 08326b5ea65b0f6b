package shadow

import "math/bits"

// PageMap maps pages to IDs, as a page table does: four levels, where an entry at any level may
// stand for all the pages below it. Lookups take the same time however much is mapped, and a large
// range costs no more than a small one. Its zero value is empty.
type PageMap struct {
	nodes Arena[node]
	root  node
}

const (
	fanout    = 512
	levelBits = 9
	pageBits  = 12
	rootShift = pageBits + 3*levelBits
	mapLimit  = 1 << (rootShift + levelBits)

	childFlag = 1 << 31 // the entry names a node
)

type node struct {
	entries [fanout]ID
	used    [fanout / 64]uint64
}

// put sets count entries from index i on.
func (n *node) put(i, count Address, entry ID) {
	fill(n.entries[i:][:count], entry)
	for end := i + count; i < end; i = (i | 63) + 1 {
		mask := (uint64(1)<<min(end-i, 64) - 1) << (i % 64)
		if entry == 0 {
			n.used[i/64] &^= mask
		} else {
			n.used[i/64] |= mask
		}
	}
}

// after returns the first used index that is at least i, or fanout.
func (n *node) after(i int) int {
	for ; i < fanout; i = (i | 63) + 1 {
		if word := n.used[i/64] >> (i % 64); word != 0 {
			return i + bits.TrailingZeros64(word)
		}
	}
	return fanout
}

// before returns the last used index that is at most i, or -1.
func (n *node) before(i int) int {
	for ; i >= 0; i = i&^63 - 1 {
		if word := n.used[i/64] << (63 - i%64); word != 0 {
			return i - bits.LeadingZeros64(word)
		}
	}
	return -1
}

// At returns the ID of the page that holds an address, or 0.
func (m *PageMap) At(address Address) ID {
	if address >= mapLimit {
		return 0
	}
	entry := m.root.entries[address>>rootShift]
	for shift := rootShift - levelBits; entry&childFlag != 0; shift -= levelBits {
		entry = m.nodes.Get(entry &^ childFlag).entries[address>>shift%fanout]
	}
	return entry
}

// Set gives the whole pages [start, end) an ID. They must have none, unless id is 0 and
// the range is one that was set before.
func (m *PageMap) Set(start, end Address, id ID) {
	m.set(&m.root, rootShift, start, min(end, mapLimit), id)
}

func (m *PageMap) set(n *node, shift int, start, end Address, id ID) {
	for start < end {
		i := start >> shift % fanout
		if whole := (end - start) >> shift; whole > 0 && start%(1<<shift) == 0 {
			n.put(i, whole, id)
			start += whole << shift
			continue
		}
		next := min((start>>shift+1)<<shift, end)
		m.setBelow(n, i, shift, start, next, id)
		start = next
	}
}

func (m *PageMap) setBelow(n *node, i Address, shift int, start, end Address, id ID) {
	if n.entries[i] == 0 {
		childID, _ := m.nodes.New()
		n.put(i, 1, childID|childFlag)
	}
	childID := n.entries[i] &^ childFlag
	child := m.nodes.Get(childID)
	m.set(child, shift-levelBits, start, end, id)
	if id == 0 && child.after(0) == fanout {
		m.nodes.Release(childID)
		n.put(i, 1, 0)
	}
}

// Next returns the ID of the first mapped page at or above an address, or 0.
func (m *PageMap) Next(address Address) ID {
	if address >= mapLimit {
		return 0
	}
	return m.next(&m.root, rootShift, address)
}

func (m *PageMap) next(n *node, shift int, address Address) ID {
	first := int(address >> shift % fanout)
	for i := n.after(first); i < fanout; i = n.after(i + 1) {
		if i != first {
			address = 0
		}
		entry := n.entries[i]
		if entry&childFlag != 0 {
			entry = m.next(m.nodes.Get(entry&^childFlag), shift-levelBits, address)
		}
		if entry != 0 {
			return entry
		}
	}
	return 0
}

// Previous returns the ID of the last mapped page at or below an address, or 0.
func (m *PageMap) Previous(address Address) ID {
	return m.previous(&m.root, rootShift, min(address, mapLimit-1))
}

func (m *PageMap) previous(n *node, shift int, address Address) ID {
	last := int(address >> shift % fanout)
	for i := n.before(last); i >= 0; i = n.before(i - 1) {
		if i != last {
			address = mapLimit - 1
		}
		entry := n.entries[i]
		if entry&childFlag != 0 {
			entry = m.previous(m.nodes.Get(entry&^childFlag), shift-levelBits, address)
		}
		if entry != 0 {
			return entry
		}
	}
	return 0
}
