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
