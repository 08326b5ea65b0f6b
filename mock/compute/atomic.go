package compute

import (
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// combiner returns the value that an update leaves in memory.
type combiner func(old, value, extra uint64) uint64

// update applies the combiner atomically, against other cores and the host alike.
//
//go:nocheckptr
func (t *transfer) update(r *alu.Registers, lane int, p unsafe.Pointer) (changed bool) {
	value, extra := r.Lane(&t.Value, lane), r.Lane(&t.Extra, lane)
	var old, updated uint64
	for done := false; !done; {
		if t.Size == 4 {
			old = uint64(atomic.LoadUint32((*uint32)(p)))
			updated = uint64(uint32(t.combine(old, value, extra)))
			done = updated == old || atomic.CompareAndSwapUint32((*uint32)(p), uint32(old), uint32(updated))
		} else {
			old = atomic.LoadUint64((*uint64)(p))
			updated = t.combine(old, value, extra)
			done = updated == old || atomic.CompareAndSwapUint64((*uint64)(p), old, updated)
		}
	}
	r.SetLane(&t.Result, lane, old)
	return updated != old
}

func choose(condition bool, yes, no uint64) uint64 {
	if condition {
		return yes
	}
	return no
}

func combinerFor(a isa.Access) combiner {
	signed := func(x uint64) int64 { return int64(x << (64 - 8*a.Size)) }
	switch a.Atomic {
	case "smin":
		return func(old, v, _ uint64) uint64 { return choose(signed(v) < signed(old), v, old) }
	case "smax":
		return func(old, v, _ uint64) uint64 { return choose(signed(v) > signed(old), v, old) }
	}
	return combiners()[a.Atomic]
}

var combiners = sync.OnceValue(func() map[string]combiner {
	return map[string]combiner{
		"swap":      func(_, v, _ uint64) uint64 { return v },
		"cmpswap":   func(old, v, expected uint64) uint64 { return choose(old == expected, v, old) },
		"add":       func(old, v, _ uint64) uint64 { return old + v },
		"sub":       func(old, v, _ uint64) uint64 { return old - v },
		"rsub":      func(old, v, _ uint64) uint64 { return v - old },
		"umin":      func(old, v, _ uint64) uint64 { return min(old, v) },
		"umax":      func(old, v, _ uint64) uint64 { return max(old, v) },
		"and":       func(old, v, _ uint64) uint64 { return old & v },
		"or":        func(old, v, _ uint64) uint64 { return old | v },
		"xor":       func(old, v, _ uint64) uint64 { return old ^ v },
		"mskor":     func(old, mask, v uint64) uint64 { return old&^mask | v },
		"inc":       func(old, limit, _ uint64) uint64 { return choose(old >= limit, 0, old+1) },
		"dec":       func(old, limit, _ uint64) uint64 { return choose(old == 0 || old > limit, limit, old-1) },
		"cond_sub":  func(old, v, _ uint64) uint64 { return choose(old >= v, old-v, old) },
		"sub_clamp": func(old, v, _ uint64) uint64 { return old - min(old, v) },
		"wrap":      func(old, v, extra uint64) uint64 { return choose(old >= v, old-v, old+extra) },

		"add_f32": floatSum(alu.Single), "add_f64": floatSum(alu.Double),
		"min_f32": floatExtreme(alu.Single, -1), "min_f64": floatExtreme(alu.Double, -1),
		"max_f32": floatExtreme(alu.Single, 1), "max_f64": floatExtreme(alu.Double, 1),
		"cmpswap_f32": floatSwap(alu.Single), "cmpswap_f64": floatSwap(alu.Double),
		"pk_add_f16": packed(floatSum(alu.Half)), "pk_add_bf16": packed(floatSum(alu.Brain)),
	}
})

func floatSum(f alu.Format) combiner {
	return func(old, v, _ uint64) uint64 { return f.Encode(f.Decode(old)+f.Decode(v), alu.ToNearest) }
}

func floatExtreme(f alu.Format, direction float64) combiner {
	return func(old, v, _ uint64) uint64 {
		return choose(direction*f.Decode(v) > direction*f.Decode(old) || math.IsNaN(f.Decode(old)), v, old)
	}
}

func floatSwap(f alu.Format) combiner {
	return func(old, v, expected uint64) uint64 { return choose(f.Decode(old) == f.Decode(expected), v, old) }
}

func packed(half combiner) combiner {
	return func(old, v, _ uint64) uint64 { return half(old&0xffff, v&0xffff, 0) | half(old>>16, v>>16, 0)<<16 }
}
