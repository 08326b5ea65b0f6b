package interposer

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

// These are of runtimes later than any that the end-to-end tests can install.

func TestQueuesFromDescriptors(t *testing.T) {
	const sdma, high = 1, 2
	p := start(t, "")
	main, at := p.from(1), p.memory(mem.PageSize)
	descriptors := hsabind.SliceAt[rocm.QueueDescriptor](at, 2)
	descriptors[0] = rocm.QueueDescriptor{Version: 1, Engine: sdma, Bytes: 4096}
	descriptors[1] = rocm.QueueDescriptor{Version: 1, Bytes: 4096, Priority: high}
	require.Zero(t, main.call("hsa_amd_queue_create", gpu, uintptr(at), 2))

	assert.Nil(t, p.core.Work.Queue(descriptors[0].Queue))
	priority, _ := p.priorities.Load(descriptors[1].Queue)
	assert.EqualValues(t, high, priority)
	replaced := 0
	p.destroyed.Range(func(any, any) bool { replaced++; return true })
	assert.Equal(t, 1, replaced)
	for _, d := range descriptors {
		main.call("hsa_amd_profiling_set_profiler_enabled", uintptr(d.Queue), 1)
	}
	assert.Empty(t, p.log())
	main.launch(descriptors[1].Queue, main.allocate(devicePool, 100), 100)
	main.wait()
	assert.Contains(t, p.log(), "touch, launched by")
}

func vendorPacket(packet hsabind.Packet, format uint8) hsabind.Packet {
	packet.Header, rocm.AsVendor(&packet).Format = rocm.PacketVendor, format
	return packet
}

func TestVendorDispatchesAreTracked(t *testing.T) {
	for name, configure := range map[string][]func(*Process){"exact": {exact}, "canaries": nil} {
		t.Run(name, func(t *testing.T) {
			const dependency = 0x7000
			p := start(t, "", configure...)
			main := p.from(1)
			queue, buffer := main.queue(), main.allocate(devicePool, 100)
			packet := vendorPacket(p.packet(buffer), rocm.FormatKernelDispatch)
			rocm.AsVendor(&packet).Dependency = dependency
			written := main.submit(queue, packet)
			assert.EqualValues(t, dependency, rocm.AsVendor(&written[0]).Dependency)
			main.free(buffer)
			assert.Equal(t, []string{"free-while-in-use"}, p.reported())
		})
	}
}

func TestWorkThatPassesUsFailsSafe(t *testing.T) {
	for cause, bypass := range map[string]func(c caller, queue Address){
		"a vendor packet of an unknown format": func(c caller, queue Address) { c.submit(queue, vendorPacket(hsabind.Packet{}, 77)) },
		"hsa_amd_counted_queue_acquire":        func(c caller, _ Address) { c.call("hsa_amd_counted_queue_acquire") },
		"in a way that hsasan does not know":   func(c caller, _ Address) { c.call("hsa_amd_profiling_set_profiler_enabled", 64, 1) },
		"a descriptor of an unknown version": func(c caller, _ Address) {
			c.call("hsa_amd_queue_create", gpu, uintptr(c.memory(mem.PageSize)), 1)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			p := start(t, "")
			main := p.from(1)
			queue := main.queue()
			main.launch(queue, p.memory(1), 0)
			main.submit(queue, vendorPacket(hsabind.Packet{}, rocm.FormatBarrierValue))
			require.Empty(t, p.log())
			before := main.allocate(devicePool, 100)
			bypass(main, queue)
			assert.Contains(t, p.log(), cause)
			for site, buffer := range []Address{before, p.from(2).allocate(devicePool, 100)} {
				*hsabind.At[byte](buffer + 100) = 1
				p.from(uintptr(site)).free(buffer)
			}
			assert.Equal(t, []string{damage, damage}, p.reported())
		})
	}
}

func TestBatchesOfCopies(t *testing.T) {
	list := func(p *process, values ...Address) Address {
		at := p.memory(mem.PageSize)
		copy(hsabind.SliceAt[Address](at, len(values)), values)
		return at
	}
	for name, describe := range map[string]func(p *process, large, small Address, size uint64) rocm.CopyOperation{
		"one": func(_ *process, large, small Address, size uint64) rocm.CopyOperation {
			return rocm.CopyOperation{Source: large, Destination: small, Size: size}
		},
		"several": func(p *process, large, small Address, size uint64) rocm.CopyOperation {
			return rocm.CopyOperation{
				Entries: 2, Source: list(p, large, large), Destination: list(p, small, small), Size: uint64(list(p, 1, Address(size))),
			}
		},
		"broadcast": func(p *process, large, small Address, size uint64) rocm.CopyOperation {
			return rocm.CopyOperation{Type: rocm.CopyBroadcast, Entries: 2, Source: large, Destination: list(p, large+500, small), Size: size}
		},
		"swap": func(_ *process, large, small Address, size uint64) rocm.CopyOperation {
			return rocm.CopyOperation{Type: rocm.CopySwap, Source: large, Destination: small, Size: 200, DestinationSize: size}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, "")
			main := p.from(1)
			large, small := main.allocate(devicePool, 1000), main.allocate(devicePool, 100)
			batch := func(size uint64) uintptr {
				operation, at := describe(p, large, small, size), p.memory(mem.PageSize)
				operation.Version, operation.Completion = rocm.CopyOperationVersion, p.newSignal(1)
				store(uintptr(at), operation)
				return main.call("hsa_amd_memory_async_batch_copy", uintptr(at), 1, 0, 0)
			}
			assert.Zero(t, batch(100))
			assert.NotZero(t, batch(101))
			main.free(small)
			assert.Equal(t, []string{"heap-buffer-overflow", "free-while-in-use"}, p.reported())
		})
	}
}

func TestTransfersToAndFromFiles(t *testing.T) {
	for function, access := range map[string]string{"hsa_amd_ais_file_read": "WRITE", "hsa_amd_ais_file_write": "READ"} {
		t.Run(function, func(t *testing.T) {
			p := start(t, "")
			buffer := uintptr(p.from(1).allocate(devicePool, 100))
			assert.Zero(t, p.from(1).call(function, 3, buffer, 100))
			assert.NotZero(t, p.from(1).call(function, 3, buffer, 101))
			assert.Contains(t, p.log(), access+" of size 101")
		})
	}
}

func TestInstrumentedKernels(t *testing.T) {
	const hostcallOffset = 8
	p := start(t, "")
	p.kernel.Object.Instrumented, p.kernel.Layout.Hostcall = true, []Address{hostcallOffset}
	main := p.from(1)
	queue := main.queue()
	t.Run("need no arguments", func(t *testing.T) {
		assert.Len(t, main.submit(queue, hsabind.Packet{Header: hsabind.PacketKernelDispatch, KernelObject: p.object}), 1)
	})
	t.Run("share a proxy with those of hostcall buffers that have gone", func(t *testing.T) {
		proxies := map[Address]bool{}
		launchWith := func(theirs Address) {
			packet := p.packet(0)
			store(uintptr(packet.Kernarg+hostcallOffset), theirs)
			main.submit(queue, packet)
			proxies[*hsabind.At[Address](packet.Kernarg + hostcallOffset)] = true
		}
		launchWith(main.allocate(hostPool, unsafe.Sizeof(hsabind.HostcallBuffer{})))
		for range 10 {
			theirs := main.allocate(hostPool, unsafe.Sizeof(hsabind.HostcallBuffer{}))
			launchWith(theirs)
			main.free(theirs)
		}
		assert.Len(t, proxies, 2)
	})
	assert.Empty(t, p.log())
}

// failures is a whole check.
type failures []string

func (f *failures) Returned(c call.Call, result uintptr) {
	if c.Hook().Library == call.LibraryHIP && result != 0 {
		*f = append(*f, c.Name())
	}
}

func TestACheckCanObserveCalls(t *testing.T) {
	p := start(t, "")
	var seen failures
	p.core.Observers.Add(&seen)
	p.from(1).call("hipMemset")
	p.from(1).callWith(func(caller, words) uintptr { return 1 }, "hipMemcpy")
	assert.Equal(t, failures{"hipMemcpy"}, seen)
}

func TestTheTableAgreesWithWhatCIsTold(t *testing.T) {
	p := start(t, "")
	slots, err := hsabind.At[hsabind.APITable](p.apiTable()).Slots()
	require.NoError(t, err)
	published, names := Hooks(), map[string]bool{}
	require.Len(t, published, len(p.core.Table.Hooks))
	for id, hook := range p.core.Table.Hooks {
		assert.Equal(t, hook.Name, published[id].Name)
		assert.EqualValues(t, hook.Library, published[id].Library(), hook.Name)
		assert.False(t, names[hook.Name], "%s has two rows", hook.Name)
		names[hook.Name] = true
		if hook.Library == call.LibraryHSA && hook.Name != "hsa_init" && hook.Name != "hsa_shut_down" {
			assert.NotNil(t, slots[hook.Name], "%s has no slot", hook.Name)
		}
	}
}

func TestACopyIsInFlightBeforeItsCallReturns(t *testing.T) {
	const wild = 0x123456000
	submit := func(p *process, engine func() hsabind.Status, to Address) {
		p.from(1).callWith(func(caller, words) uintptr { return uintptr(engine()) },
			"hsa_amd_memory_async_copy", uintptr(to), gpu, uintptr(p.memory(64)), cpu, 64, 0, 0, uintptr(p.newSignal(1)))
	}
	t.Run("so that an early fault names it", func(t *testing.T) {
		p := start(t, "")
		submit(p, func() hsabind.Status {
			p.core.ReportPageFault(mem.Unknown, wild, false)
			return hsabind.Success
		}, wild)
		assert.Contains(t, p.log(), "hsa_amd_memory_async_copy")
	})
	t.Run("but not once it is refused", func(t *testing.T) {
		p := start(t, "")
		buffer := p.from(1).allocate(devicePool, 64)
		submit(p, func() hsabind.Status { return hsabind.Error }, buffer)
		p.from(1).free(buffer)
		assert.NotContains(t, p.reported(), "free-while-in-use")
	})
}
