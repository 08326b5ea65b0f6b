package interposer

import "github.com/hsasan/hsasan/shadow"

// listID names the one list that a chunk may be on.
type listID uint8

const (
	listNone listID = iota
	listUnarmed
	listArmed
	listQuarantined
	listCount
)

type chunkList struct {
	first, last shadow.ID
	length      int
}

// enlist moves a chunk to the end of a list.
func (h *heap) enlist(c *chunk, to listID) {
	if c.list != listNone {
		list := &h.lists[c.list]
		*h.linkAfter(list, c.previous), *h.linkBefore(list, c.next) = c.next, c.previous
		list.length--
	}
	c.list, c.previous, c.next = to, 0, 0
	if to != listNone {
		list := &h.lists[to]
		c.previous = list.last
		*h.linkAfter(list, list.last), list.last = c.id, c.id
		list.length++
	}
}

func (h *heap) linkAfter(list *chunkList, id shadow.ID) *shadow.ID {
	if id == 0 {
		return &list.first
	}
	return &h.get(id).next
}

func (h *heap) linkBefore(list *chunkList, id shadow.ID) *shadow.ID {
	if id == 0 {
		return &list.last
	}
	return &h.get(id).previous
}

func (h *heap) listed(id listID) []chunkRef {
	refs := make([]chunkRef, 0, h.lists[id].length)
	for c := h.get(h.lists[id].first); c != nil; c = h.get(c.next) {
		refs = append(refs, c.ref())
	}
	return refs
}
