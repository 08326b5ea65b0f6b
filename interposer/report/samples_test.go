package report

// Reports as the checks make them, with sources under /project.

const projectRoot = "/project"

func hook(name string) Frame {
	return Frame{PC: 0x7f0010, Function: name, Module: "/opt/hsasan/lib/libhsasan.so", Offset: 0x10}
}

func at(function, file string, line int) Frame {
	return Frame{PC: 0x401000 + Address(line), Function: function, File: file, Line: line, Column: 5, Module: "/project/app", Offset: 0x1000}
}

func calledFromMain(name string, line int) *Trace {
	return &Trace{Stack: Stack{hook(name), at("main", "/project/src/main.hip", line)}}
}

func buffer(address Address) Region {
	return Region{Address: address, Start: 0x5000, Size: 400, Memory: "device memory of GPU 0 (gfx90a)", Allocated: calledFromMain("hipMalloc", 20)}
}

func freedBuffer(address Address) Region {
	region := buffer(address)
	region.Freed = calledFromMain("hipFree", 40)
	return region
}

func saxpy() *Kernel {
	launch := Stack{hook("hipLaunchKernel"), at("__device_stub__saxpy(float*)", "/project/src/main.hip", 7), at("main", "/project/src/main.hip", 30)}
	return &Kernel{Name: "saxpy(float*)", Launch: &Trace{Stack: launch}}
}

func kernelOverflow() *Report {
	return &Report{
		Kind: HeapBufferOverflow, Address: 0x5190, GPU: "0 (gfx90a)", Kernel: saxpy(),
		Access: &Access{Direction: Write, Address: 0x5190, Size: 4},
		Lane:   &Lane{Workgroup: [3]uint32{1, 0, 0}, WorkItem: [3]uint32{36, 0, 0}, Others: 27},
		Stack: Stack{
			at("atomicAdd(float*, float)", "/usr/include/hip/amd_detail/amd_hip_atomic.h", 200),
			at("saxpy(float*)", "/project/src/main.hip", 9),
		},
		Regions: []Region{buffer(0x5190)},
	}
}

func doubleFree() *Report {
	return &Report{Kind: DoubleFree, Address: 0x5000, Thread: 2, Stack: calledFromMain("hipFree", 41).Stack, Regions: []Region{freedBuffer(0x5000)}}
}

func damagedRedzone() *Report {
	return &Report{
		Kind: HeapBufferOverflow, Address: 0x4ffc, GPU: "0 (gfx90a)", Access: &Access{Direction: Write, Address: 0x4ffc},
		Suspects: []Kernel{*saxpy(), {Name: "unseen"}}, SuspectsTitle: "kernels since the last check",
		Noticed: calledFromMain("hipDeviceSynchronize", 31), Regions: []Region{buffer(0x4ffc)},
		Hints: []string{"check_every_kernel=1 names one kernel,\nat some cost."},
	}
}

func withState() *Report {
	r := kernelOverflow()
	r.Stack = Stack{{PC: 0x9104, Function: "saxpy(float*)", Module: "/project/app#gfx90a", Offset: 0x1104}}
	r.Instructions = []Instruction{{0x9100, "v_mov_b32_e32 v1, 0"}, {0x9104, "global_store_dword v0, v1, s[0:1]"}}
	r.Dispatch = &Dispatch{Grid: [3]uint32{4, 1, 1}, Workgroup: [3]uint32{64, 2, 1}, DynamicLDS: 16, Arguments: []Argument{
		{Name: "n", Value: "100"}, {Name: "view.data", Value: "0x5008", Buffer: &Buffer{Offset: 8, Size: 400, Freed: true}},
	}}
	r.Regions = []Region{
		{Address: 0x4ffe, Start: 0x5000, Size: 400, Variable: &Variable{Offset: -2, Size: 400, ElementSize: 4}},
		{Address: 72, Size: 96, Variable: &Variable{
			Name: "tile", Storage: InShared, Type: "int", Offset: 72, Size: 48, ElementSize: 4, Lengths: []uint64{3, 4}, Nearest: true,
		}},
		{Address: 8, Size: 16, Variable: &Variable{Name: "state", Storage: InPrivate, Type: "State", Offset: 4, Size: 12}},
	}
	return r
}

func hang() *Report {
	polling, barrier := Stack{at("wait()", "/project/k.hip", 5)}, Stack{at("wait()", "/project/k.hip", 7)}
	return &Report{
		Kind: KernelTimeout, Detail: "still running after 9 s", GPU: "0 (gfx90a)", Kernel: saxpy(), Stack: polling, Lane: &Lane{},
		Waves: []Waves{
			{Count: 1, Activity: Polling, Stack: polling, Address: 16, Memory: "LDS", Value: 3},
			{Count: 3, Activity: AtBarrier, Stack: barrier, First: Lane{WorkItem: [3]uint32{64}}},
		},
	}
}

func sampleReports() []*Report {
	pin := freedBuffer(0x5008)
	pin.Pinned, pin.Memory = true, ""
	global := kernelOverflow()
	global.Kind, global.Lane.Others = GlobalBufferOverflow, 0
	global.Stack = Stack{{PC: 0x9100, Function: "saxpy(float*)", Module: "/project/app#gfx90a", Offset: 0x1100}}
	global.Regions = []Region{{Address: 0x5190, Start: 0x5000, Size: 400, Global: "table"}}
	return []*Report{
		kernelOverflow(), doubleFree(), damagedRedzone(), global,
		{Kind: BadFree, Address: 0x5008, Stack: calledFromMain("hipFree", 42).Stack, Regions: []Region{buffer(0x5008)}},
		{Kind: AllocDeallocMismatch, Address: 0x5000, Detail: "hipHostMalloc vs hipFree", Stack: calledFromMain("hipFree", 43).Stack},
		{Kind: ParamOverlap("hipMemcpy"), Overlap: []Range{{0x5000, 0x5010}, {0x5008, 0x5018}}, Stack: calledFromMain("hipMemcpy", 44).Stack},
		{
			Kind: HeapUseAfterFree, Address: 0x5008, Access: &Access{Direction: Read, Address: 0x5008, Size: 16},
			Stack: calledFromMain("hipMemcpy", 45).Stack, Regions: []Region{pin},
		},
		{Kind: BadRegistration, Detail: "null module handle", Stack: Stack{hook("__hipRegisterFunction"), {PC: 0x7e00, Module: "/project/libk.so", Offset: 0xe00}, {PC: 0x77}}},
		{Kind: WildAccess, GPU: "1 (gfx942)", Access: &Access{}},
	}
}

func sampleLeaks() []Leak {
	return []Leak{
		{Bytes: 64, Count: 1, Pinned: true, Allocated: calledFromMain("hipHostRegister", 21).Stack},
		{Bytes: 800, Count: 2, Memory: "device memory of GPU 0 (gfx90a)", Allocated: calledFromMain("hipMalloc", 20).Stack},
	}
}
