// Package label keeps the names that a framework gives to buffers, as numbers that fit in a chunk.
package label

import (
	"strings"
	"sync"
)

// ID names a label. The zero ID is none.
type ID uint32

var labels struct {
	sync.Mutex
	list []string
	ids  map[string]ID
}

// Of returns the ID of a text, which it does not keep. A program that makes up too many gets none for the rest.
func Of(text string) ID {
	const most = 1 << 16
	labels.Lock()
	defer labels.Unlock()
	id := labels.ids[text]
	if id == 0 && text != "" && len(labels.list) < most {
		if labels.ids == nil {
			labels.ids = map[string]ID{}
		}
		text = strings.Clone(text)
		labels.list = append(labels.list, text)
		id = ID(len(labels.list))
		labels.ids[text] = id
	}
	return id
}

// String is empty for the zero ID.
func (id ID) String() string {
	if id == 0 {
		return ""
	}
	labels.Lock()
	defer labels.Unlock()
	return labels.list[id-1]
}
