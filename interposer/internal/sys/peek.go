package sys

import (
	"os"

	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Peeker reads the process's memory through the kernel, and so cannot fault. It reads each page once.
type Peeker struct{ pages map[uintptr][]byte }

// Read returns as much of the start of a short range as can be read.
func (p *Peeker) Read(at uintptr, most int) []byte {
	const overlap = 64 // lets a range run on into the next page
	start := at &^ (mem.PageSize - 1)
	page, known := p.pages[start]
	if !known {
		if memory, err := os.Open("/proc/thread-self/mem"); err == nil {
			page = make([]byte, mem.PageSize+overlap)
			n, _ := memory.ReadAt(page, int64(start))
			page, _ = page[:n], memory.Close()
		}
		if p.pages == nil {
			p.pages = map[uintptr][]byte{}
		}
		p.pages[start] = page
	}
	page = page[min(int(at-start), len(page)):]
	return page[:min(most, len(page))]
}
