package interposer

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// worker is a thread of a correct program, with a queue whose packets another thread runs.
type worker struct {
	caller
	queue  Address
	gpu    chan []hsabind.Packet
	busy   sync.WaitGroup
	pool   chan Address
	random *rand.Rand
}

func (w *worker) enqueue(pointer Address) {
	w.busy.Add(1)
	w.gpu <- w.submit(w.queue, w.packet(pointer))
}

func (w *worker) finish() {
	w.busy.Wait()
	w.wait()
}

func (w *worker) step() {
	size := 1 + uintptr(w.random.IntN(1000))
	switch w.random.IntN(5) {
	case 0:
		buffer, host := w.allocate(devicePool+uintptr(w.random.IntN(2)), size), w.allocate(hostPool, size)
		w.copy(buffer, host, size)
		w.enqueue(buffer + Address(size) - 1)
		w.finish()
		w.free(buffer)
		w.free(host)
	case 1:
		buffer := w.hipMallocAsync(w.pool, size)
		w.enqueue(buffer + Address(size) - 1)
		w.hipFreeAsync(w.pool, buffer, runtime.Gosched)
	case 2:
		host := w.memory(mem.PageSize)
		w.enqueue(w.result(nil, "hsa_amd_memory_lock", 4, uintptr(host), size, 0, 0))
		w.finish()
		w.call("hsa_amd_memory_unlock", uintptr(host))
	case 3:
		buffer := w.allocate(devicePool, 2048)
		w.call("__hsasan_pool_create", uintptr(buffer), 2048)
		w.call("__hsasan_pool_alloc", uintptr(buffer+256), size)
		w.enqueue(buffer + 256)
		w.call("__hsasan_pool_free", uintptr(buffer+256))
		w.finish()
		w.free(buffer)
	case 4: // the one bug, which every thread has
		buffer := w.allocate(hostPool, size)
		w.copy(w.memory(mem.PageSize), buffer, size+1)
		w.free(buffer)
	}
}

func TestThreadsThatShareEverything(t *testing.T) {
	for name, mode := range map[string]struct {
		settings  string
		configure []func(*Process)
	}{
		"exact":    {"detect_leaks=1:transfer_stats=1", []func(*Process){exact}},
		"canaries": {"quarantine_size_mb=1", nil},
		"stepped":  {"check_every_kernel=1:guard=end", nil},
	} {
		t.Run(name, func(t *testing.T) {
			const threads, steps = 4, 120
			p, pool := start(t, mode.settings, mode.configure...), make(chan Address, threads*steps)
			var all sync.WaitGroup
			for thread := range uint64(threads) {
				w := &worker{caller: p.from(1), gpu: make(chan []hsabind.Packet, steps), pool: pool, random: rand.New(rand.NewPCG(thread, 1))}
				all.Go(func() {
					for packets := range w.gpu {
						p.run(packets, 0)
						w.busy.Done()
					}
				})
				all.Go(func() {
					defer close(w.gpu)
					w.queue = w.caller.queue()
					for range steps {
						w.step()
					}
					w.finish()
					w.call("hsa_queue_destroy", uintptr(w.queue))
				})
			}
			all.Wait()
			p.from(0).call("exiting")
			p.from(0).call("exited")
			assert.Equal(t, []string{"heap-buffer-overflow"}, p.reported(), p.log())
			assert.NotContains(t, p.log(), "leaked")
		})
	}
}

func TestEveryThreadsOverflowIsFound(t *testing.T) {
	const threads, rounds = 4, 40
	p := start(t, "")
	var all sync.WaitGroup
	for range threads {
		all.Go(func() {
			main := p.from(1)
			queue := main.queue()
			for range rounds {
				buffer := main.allocate(hiddenPool, 100)
				main.launch(queue, buffer, 100)
				main.free(buffer)
			}
		})
	}
	all.Wait()
	p.from(0).call("exited")
	assert.Contains(t, p.log(), "1 distinct bug, 160 errors in all")
}

func TestOneOfTwoRacingFreesIsReported(t *testing.T) {
	const rounds = 100
	p := start(t, "")
	for range rounds {
		buffer := p.from(1).allocate(hostPool, 100)
		var both sync.WaitGroup
		both.Go(func() { p.from(2).free(buffer) })
		both.Go(func() { p.from(2).free(buffer) })
		both.Wait()
	}
	p.from(0).call("exited")
	assert.Equal(t, []string{"double-free"}, p.reported())
	assert.Contains(t, p.log(), "100 errors in all")
}

func TestAPoolHandsOutABufferBeforeItsFreeHasReturned(t *testing.T) {
	p, pool := start(t, "", exact), make(chan Address, 2)
	first, second := p.from(1), p.from(2)
	queue, buffer := first.queue(), first.hipMallocAsync(pool, 1000)
	late := first.submit(queue, p.packet(buffer))
	first.hipFreeAsync(pool, buffer, func() { assert.Equal(t, buffer, second.hipMallocAsync(pool, 10)) })
	p.run(late, 999)
	second.launch(queue, buffer, 9)
	second.hipFreeAsync(pool, buffer, func() {})
	assert.Empty(t, p.reported())
	second.launch(queue, buffer, 0)
	assert.Equal(t, []string{"heap-use-after-free"}, p.reported())
}

func TestAPoolIsMadeInLaunchOrder(t *testing.T) {
	p := start(t, "", exact)
	main := p.from(1)
	queue, buffer := main.queue(), main.allocate(devicePool, 1000)
	fill := main.submit(queue, p.packet(buffer))
	main.call("__hsasan_pool_create", uintptr(buffer), 1000)
	p.run(fill, 999)
	assert.Empty(t, p.reported())
	main.launch(queue, buffer, 999)
	assert.Equal(t, []string{"wild-access"}, p.reported())
}

// returns fails if f waits for a lock that its caller holds.
func returns(t *testing.T, f func()) {
	t.Helper()
	done := make(chan struct{})
	go func() { f(); close(done) }()
	select {
	case <-done:
	case <-time.After(30 * time.Second):
		t.Error("deadlock")
	}
}

// ASan reports under a lock that a question of ours needs too.
func TestASanCanReportWhileItIsBeingAsked(t *testing.T) {
	var p *process
	var asked atomic.Bool
	var ours Address
	locate := cFunction(func(*fakeRuntime, words) uintptr {
		asked.Store(true)
		returns(t, func() { p.from(2).call("host_asan_report", uintptr(ours+100), 1, cabi.AccessIsWrite, 0) })
		return uintptr(p.memory(1))
	})
	p = start(t, "", func(p *Process) { p.HostASan = &hsabind.HostASan{LocateAddress: locate} })
	ours = p.from(1).allocate(hostPool, 100)
	theirs := p.memory(mem.PageSize)
	p.Shadow.Poison(shadow.Address(theirs), shadow.Address(theirs+8), shadow.HeapFreed)
	p.from(1).copy(ours, theirs, 8)
	assert.True(t, asked.Load())
	assert.Contains(t, p.log(), "the address in AddressSanitizer's report is a GPU runtime's")
	assert.Equal(t, []string{"heap-use-after-free"}, p.reported())
}

type watchedSymbols struct {
	diagnose.Symbolizer
	onHost func()
}

func (w watchedSymbols) Host(id stack.ID) report.Stack {
	w.onHost()
	return w.Symbolizer.Host(id)
}

func TestOnlyNewFindingsAreSymbolizedAndUnderNoLock(t *testing.T) {
	for name, configure := range map[string][]func(*Process){"exact": {exact}, "canaries": nil} {
		t.Run(name, func(t *testing.T) {
			p := start(t, "", configure...)
			main, other := p.from(1), p.from(2)
			queue, otherQueue, stacks := main.queue(), other.queue(), 0
			p.core.Verdict.Symbols = watchedSymbols{p.core.Verdict.Symbols, func() {
				stacks++
				returns(t, func() {
					buffer := other.allocate(hostPool, 10)
					other.launch(otherQueue, buffer, 0)
					other.free(buffer)
					p.core.Verdict.Leaks(nil)
				})
			}}
			overflow := func() {
				buffer := main.allocate(devicePool, 100)
				main.launch(queue, buffer, 100)
				main.free(buffer)
			}
			overflow()
			first := stacks
			require.Positive(t, first)
			overflow()
			overflow()
			assert.Equal(t, first, stacks)
			main.call("exited")
			assert.Contains(t, p.log(), "1 distinct bug, 3 errors in all")
		})
	}
}

// The heap forgets a chunk unannounced when the runtime hands out its addresses again, and uses its record for the next.
func TestAChunkCanGoWhileItsCanaryIsWritten(t *testing.T) {
	p := start(t, "")
	main := p.from(1)
	queue, other := main.queue(), main.allocate(devicePool, 10)
	main.launch(queue, other, 0)
	going, _ := p.core.Heap.At(main.allocate(hiddenPool, 100))
	var successor Address
	p.beforeCopy = sync.OnceFunc(func() {
		p.core.Heap.Forget(going.Ref)
		successor = p.from(2).allocate(devicePool, 100)
	})
	main.launch(queue, other, 0)
	chunk, _ := p.core.Heap.At(successor)
	require.Equal(t, going.Ref.ID, chunk.Ref.ID)
	main.call("exiting")
	assert.Empty(t, p.reported())
	main.launch(queue, successor, 100)
	main.wait()
	assert.Equal(t, []string{damage}, p.reported())
}
