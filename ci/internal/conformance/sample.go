package main

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"
)

// rank gives each name a place in [0, 1) that depends only on the seed and the name.
func (s seed) rank(name string) float64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return s.rankOf(hash.Sum64())
}

// rankOf mixes a number with the seed, by SplitMix64's finaliser.
func (s seed) rankOf(number uint64) float64 {
	x := number + (uint64(s)+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return float64((x^x>>31)>>11) / (1 << 53)
}

// stretch is how far past the limit a routine's smallest tests may go, when it has none within it.
const stretch = 16

// bound keeps the tests within a size limit, and names the routines that this leaves with none.
func bound(tests []test, limit float64) (kept []test, tooLarge []string) {
	smallest := map[string]float64{}
	for _, t := range tests {
		if size, seen := smallest[t.routine]; !seen || t.size < size {
			smallest[t.routine] = t.size
		}
	}
	for _, t := range tests {
		if t.size <= max(limit, min(smallest[t.routine], stretch*limit)) {
			kept = append(kept, t)
		}
	}
	for routine, size := range smallest {
		if size > stretch*limit {
			tooLarge = append(tooLarge, routine)
		}
	}
	slices.Sort(tooLarge)
	return kept, tooLarge
}

// draw picks count tests, and keeps their order. Every routine gets one before any gets two, and
// the rest go by the square root of a routine's number of tests. A smaller sample of one seed is
// part of each larger one.
func draw(tests []test, count int, s seed) []test {
	type ticket struct {
		index    int
		priority float64
	}
	byPriority := func(a, b ticket) int { return cmp.Or(cmp.Compare(a.priority, b.priority), a.index-b.index) }

	routines := map[string][]ticket{}
	for i, t := range tests {
		routines[t.routine] = append(routines[t.routine], ticket{i, s.rank(t.name)})
	}
	var queue []ticket
	for routine, tickets := range routines {
		slices.SortFunc(tickets, byPriority)
		phase := s.rank(routine)
		queue = append(queue, ticket{tickets[0].index, phase - 1})
		for place, t := range tickets[1:] {
			queue = append(queue, ticket{t.index, (float64(place) + phase) / math.Sqrt(float64(len(tickets)))})
		}
	}
	slices.SortFunc(queue, byPriority)
	queue = queue[:min(count, len(queue))]
	slices.SortFunc(queue, func(a, b ticket) int { return a.index - b.index })

	sample := make([]test, len(queue))
	for i, t := range queue {
		sample[i] = tests[t.index]
	}
	return sample
}

// maxSelection keeps the names of a batch within Linux's 128 KiB for one argument.
const maxSelection = 120 << 10

// batches groups tests into as few processes as possible, since some programs take seconds to start.
func batches(tests []test) [][]test {
	var all [][]test
	length := 0
	for i, t := range tests {
		length += len(t.name) + 1
		if i == 0 || t.program != tests[i-1].program || length > maxSelection || t.program.dialect.style() == oneTestEach {
			all, length = append(all, nil), len(t.name)+1
		}
		all[len(all)-1] = append(all[len(all)-1], t)
	}
	return all
}
