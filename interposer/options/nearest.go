package options

import "strings"

// maxCompared bounds the work spent on a word that is plainly no typo.
const maxCompared = 64

// Nearest returns the candidate that word is most likely a slip for.
func Nearest(word string, candidates []string) string {
	word = word[:min(len(word), maxCompared)]
	best, bestCost := "", 0
	for _, candidate := range candidates {
		cost := 2 * editDistance(word, candidate)
		// "leaks" means detect_leaks, however many letters apart they are.
		if len(word) > 2 && (strings.Contains(candidate, word) || strings.Contains(word, candidate)) {
			cost = min(cost, 3)
		}
		if best == "" || cost < bestCost {
			best, bestCost = candidate, cost
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
