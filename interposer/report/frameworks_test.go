package report

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFrameworksAreKnownByAnySign(t *testing.T) {
	for frame, want := range map[Frame]bool{
		{Function: "void Kokkos::parallel_for<app::Step>(app::Step const&)"}:                             true,
		{Function: "std::enable_if<a, b>::type Kokkos::Impl::For<app::Step>::operator()(int) const"}:     true,
		{Function: "operator()", File: "/src/kokkos/core/src/Kokkos_View.hpp"}:                           true,
		{Module: "/opt/lib/libkokkoscore.so.4.6"}:                                                        true,
		{Function: "zeros", File: "/venv/lib/python3.12/site-packages/cupy/basic.py", Origin: Python}:    true,
		{Function: "enqueue", File: "<pyopencl invoker for 'twice'>", Origin: Python}:                    true,
		{Function: "<module>", File: "<string>", Origin: Python}:                                         false,
		{Function: "Kokkos::View<double*> app::make<Kokkos::HIP>(Kokkos::HIP const&)", File: "/a/b.cpp"}: false,
		{Function: "app::Step::operator()(Kokkos::Tag, int) const"}:                                      false,
		{Function: "(anonymous namespace)::step(std::vector<int>&)"}:                                     false,
		{Function: "main", File: "/home/kokkos/app.cpp"}:                                                 false,
	} {
		assert.Equal(t, want, frame.isFramework(), "%+v", frame)
	}
}

func viewAllocatedBy(function string, line int) Stack {
	return Stack{
		{Function: "hipMalloc", Module: "/usr/lib/libhsasan.so"},
		{Function: "Kokkos::HIPSpace::allocate(unsigned long)", File: "/k/Kokkos_HIP_Space.cpp", Line: 9},
		{Function: "Kokkos::Impl::Record::Record()", File: "/k/Kokkos_SharedAlloc.hpp", Line: 8},
		{Function: "Kokkos::Impl::Record::allocate()", File: "/k/Kokkos_SharedAlloc.hpp", Line: 7},
		{Function: "Kokkos::View<double*>::View()", File: "/k/Kokkos_View.hpp", Line: 6},
		{Function: function, File: "/src/app.cpp", Line: line},
	}
}

func TestOwnFrameIsSummarisedAndSuppressed(t *testing.T) {
	inMain := viewAllocatedBy("main", 20)
	assert.Equal(t, "leak /src/app.cpp:20 in main", new(printer).summary(MemoryLeak, inMain))
	assert.Equal(t, "leak:^app.cpp:20$", suppressionFor(MemoryLeak, inMain, nil))
	driver := &Kernel{Name: "void Kokkos::Impl::launch<Step>(Step)"}
	assert.Equal(t, "data-race:^Step::run$", suppressionFor(DataRace, viewAllocatedBy("Step::run(int)", 3), driver))
	assert.Equal(t, "leak:^Kokkos::HIPSpace::allocate$", suppressionFor(MemoryLeak, inMain[:5], nil))
}

func TestOnlyLaterKindsAreIdentifiedByOwnFrames(t *testing.T) {
	id := func(kind Kind, line int) string {
		return (&Report{Kind: kind, Stack: viewAllocatedBy("main", line)}).identity("")
	}
	assert.NotEqual(t, id(APIError, 20), id(APIError, 21))
	// As the first release has them.
	assert.Equal(t, "e6974a34dfe1b5ad", id(DoubleFree, 20))
	assert.Equal(t, "65db7bf769483e6e", Leak{Allocated: viewAllocatedBy("main", 20)}.identity(""))
}

func TestPythonFramesKeepIdentitiesAndSuppressions(t *testing.T) {
	through := func(entry, caller string, line int) (native, python Stack) {
		top := Stack{{Function: entry, Module: "/usr/lib/libhsasan.so"}}
		interpreter := Stack{{Module: caller, Offset: 16}, {Function: "_PyEval_EvalFrameDefault", Module: "/usr/bin/python3", Offset: 32}}
		script := Frame{Function: "step", File: "/src/a.py", Line: line, Origin: Python, Replaces: &interpreter}
		return slices.Concat(top, interpreter), append(top, script)
	}
	native, python := through("hsa_memory_allocate", "/usr/lib/libffi.so.8", 1)
	assert.Equal(t, Leak{Allocated: native}.identity(""), Leak{Allocated: python}.identity(""))
	assert.Subset(t, Leak{Allocated: python}.subject("").Functions, []string{"step", "_PyEval_EvalFrameDefault"})

	_, first := through("hipFree", "/usr/lib/libffi.so.8", 1)
	_, second := through("hipFree", "/usr/lib/libffi.so.8", 2)
	assert.NotEqual(t, (&Report{Kind: DoubleFree, Stack: first}).identity(""), (&Report{Kind: DoubleFree, Stack: second}).identity(""))
}

func TestRunTimeLinesKeepIdentities(t *testing.T) {
	bare := Frame{PC: 100, Function: "twice", Module: "code object at 0x1000", Offset: 36}
	outer := bare
	outer.File, outer.Line, outer.Origin = "twice.hip", 5, RunTimeCompiled
	inlined := outer
	inlined.Function, inlined.Line = "scale", 2
	assert.Equal(t, (&Report{Kind: HeapBufferOverflow, Stack: Stack{bare}}).identity(""),
		(&Report{Kind: HeapBufferOverflow, Stack: Stack{inlined, outer}}).identity(""))
}
