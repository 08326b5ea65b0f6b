package detectors

import (
	"regexp"
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/verdict"
	"github.com/hsasan/hsasan/interposer/report"
)

// atomics knows the loads and stores that the source made atomic, which mostly compile to plain instructions.
type atomics struct {
	verdict *verdict.Verdict
	answers sync.Map // by instruction
}

type instruction struct {
	pc         gpuevent.Address
	generation uint64
}

var (
	atomicCall     = regexp.MustCompile(`(?i)^\w*atomic_?(load|store)`)
	atomicFunction = regexp.MustCompile(`(^|::| )atomic_(load|store)(_explicit)?($|[(<])|std::__atomic_\w+(<.*>)?::(load|store)[(<]`)
	atomicPragma   = regexp.MustCompile(`^\s*#\s*pragma\s+omp\s+atomic\b`)
)

func (a *atomics) has(pc gpuevent.Address) bool {
	key := instruction{pc, a.verdict.Generation()}
	answer, known := a.answers.Load(key)
	if !known {
		frames := a.verdict.Symbols.Device(mem.Address(pc))
		answer = len(frames) > 0 && isAtomic(frames[0], a.verdict.Sink.SourceLine)
		a.answers.Store(key, answer)
	}
	return answer.(bool)
}

func isAtomic(frame report.Frame, sourceLine func(report.Frame) string) bool {
	line, above := sourceLine(frame), sourceLine(report.Frame{File: frame.File, Line: frame.Line - 1})
	return atomicFunction.MatchString(frame.Function) || atomicPragma.MatchString(line) || atomicPragma.MatchString(above) ||
		frame.Column > 0 && frame.Column <= len(line) && atomicCall.MatchString(line[frame.Column-1:])
}
