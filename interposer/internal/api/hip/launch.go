package hip

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/refusal"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

// C forwards a launch itself, and comes here only if HIP has refused it, or Shared.WatchLaunches is set.

// launch is one kernel that a call starts.
type launch struct {
	refusal.Launch
	Start, Stop order.Event // that the call records around the kernel, or 0
}

// launcher is the arguments of a function that starts kernels: one, or else one for each GPU.
type launcher interface{ launches() []launch }

func launching[A launcher](f *Frontend, name string) call.Hook {
	hook := call.Checked(name, func(c call.Call, a *A) hsabind.HIPError { return f.launch(c, (*a).launches()) })
	hook.Gate = call.GateLaunch
	return hook
}

func (f *Frontend) launch(c call.Call, launches []launch) hsabind.HIPError {
	status := hsabind.HIPError(c.Result())
	if status == hsabind.HIPSuccess { // C has not forwarded it
		status = f.forwardLaunch(c, launches)
	}
	if status != hsabind.HIPSuccess {
		refused := make([]refusal.Launch, len(launches))
		for i := range launches {
			refused[i] = launches[i].Launch
		}
		f.refusals.Launch(c, refused, status)
	}
	return status
}

// The names under which C++ knows the functions of hip_ext.h, and HIP 5 exports them.
const (
	mangledExtModuleLaunch = "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j"
	mangledHccModuleLaunch = "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"
)

func (f *Frontend) launchHooks() []call.Hook {
	return append(withPerThreadTwins([]call.Hook{
		launching[kernelLaunch](f, "hipLaunchKernel"),
		launching[cooperativeLaunch](f, "hipLaunchCooperativeKernel"),
	}),
		launching[timedLaunch](f, "hipExtLaunchKernel"),
		launching[preparedLaunch](f, "hipLaunchByPtr"),
		launching[configuredLaunch](f, "hipLaunchKernelExC"),
		launching[kernelLaunches](f, "hipLaunchCooperativeKernelMultiDevice"),
		launching[kernelLaunches](f, "hipExtLaunchMultiKernelMultiDevice"),
		launching[functionLaunch[[2]call.Word]](f, "hipModuleLaunchKernel"),
		launching[functionLaunch[[1]call.Word]](f, "hipModuleLaunchCooperativeKernel"),
		launching[functionLaunches](f, "hipModuleLaunchCooperativeKernelMultiDevice"),
		launching[configuredFunctionLaunch](f, "hipDrvLaunchKernelEx"),
		launching[globalLaunch](f, "hipExtModuleLaunchKernel"),
		launching[globalLaunch](f, mangledExtModuleLaunch),
		launching[globalLaunch](f, "hipHccModuleLaunchKernel"),
		launching[globalLaunch](f, mangledHccModuleLaunch),
	)
}

// dim3 is a dim3 that is passed by value, in two registers.
type dim3 struct {
	XY uint64
	Z  call.Uint32
}

func (d dim3) get() rocm.Dim3 { return rocm.Dim3{uint32(d.XY), uint32(d.XY >> 32), d.Z.Get()} }

// sizes is three arguments.
type sizes [3]call.Uint32

func (s sizes) get() rocm.Dim3 { return rocm.Dim3{s[0].Get(), s[1].Get(), s[2].Get()} }

type kernelLaunch struct {
	Kernel      mem.Address
	Grid, Block dim3
	_           call.Word
	Shared      uint64
	Stream      rocm.Stream
}

func (a kernelLaunch) launches() []launch {
	return []launch{{Launch: refusal.Launch{Kernel: a.Kernel, Grid: a.Grid.get(), Block: a.Block.get(), Shared: a.Shared, Stream: a.Stream}}}
}

// cooperativeLaunch has only 32 bits in Shared.
type cooperativeLaunch kernelLaunch

func (a cooperativeLaunch) launches() []launch {
	a.Shared = uint64(uint32(a.Shared))
	return kernelLaunch(a).launches()
}

type timedLaunch struct {
	kernelLaunch
	Start, Stop order.Event
	_           call.Word
}

func (a timedLaunch) launches() []launch {
	list := a.kernelLaunch.launches()
	list[0].Start, list[0].Stop = a.Start, a.Stop
	return list
}

// preparedLaunch gets its sizes and stream from an earlier hipConfigureCall.
type preparedLaunch struct{ Kernel mem.Address }

func (a preparedLaunch) launches() []launch {
	return []launch{{Launch: refusal.Launch{Kernel: a.Kernel, Unknown: true}}}
}

type configuredLaunch struct {
	Config call.Pointer[rocm.LaunchConfig]
	Kernel mem.Address
	_      call.Word
}

func (a configuredLaunch) launches() []launch {
	p := a.Config.Get()
	if p == nil {
		return nil
	}
	return []launch{{Launch: refusal.Launch{Kernel: a.Kernel, Grid: p.Grid, Block: p.Block, Shared: p.Shared, Stream: p.Stream}}}
}

// mostGPUs bounds a list whose length HIP may have refused.
const mostGPUs = 128

func forEachGPU[P any](list call.Pointer[P], count call.Uint32, convert func(P) refusal.Launch) (launches []launch) {
	if count.Get() <= mostGPUs {
		for _, p := range list.List(uint64(count.Get())) {
			launches = append(launches, launch{Launch: convert(p)})
		}
	}
	return launches
}

type kernelLaunches struct {
	List  call.Pointer[rocm.LaunchParams]
	Count call.Uint32
	_     call.Word
}

func (a kernelLaunches) launches() []launch {
	return forEachGPU(a.List, a.Count, func(p rocm.LaunchParams) refusal.Launch {
		return refusal.Launch{Kernel: p.Kernel, Grid: p.Grid, Block: p.Block, Shared: p.Shared, Stream: p.Stream}
	})
}

func ofModule(function mem.Address, p rocm.DriverLaunchConfig) refusal.Launch {
	return refusal.Launch{Kernel: function, OfModule: true, Grid: p.Grid, Block: p.Block, Shared: uint64(p.Shared), Stream: p.Stream}
}

type functionLaunch[Rest any] struct {
	Function    mem.Address
	Grid, Block sizes
	Shared      call.Uint32
	Stream      rocm.Stream
	_           Rest
}

func (a functionLaunch[Rest]) launches() []launch {
	config := rocm.DriverLaunchConfig{Grid: a.Grid.get(), Block: a.Block.get(), Shared: a.Shared.Get(), Stream: a.Stream}
	return []launch{{Launch: ofModule(a.Function, config)}}
}

type functionLaunches struct {
	List  call.Pointer[rocm.FunctionLaunchParams]
	Count call.Uint32
	_     call.Word
}

func (a functionLaunches) launches() []launch {
	return forEachGPU(a.List, a.Count, func(p rocm.FunctionLaunchParams) refusal.Launch { return ofModule(p.Function, p.DriverLaunchConfig) })
}

type configuredFunctionLaunch struct {
	Config   call.Pointer[rocm.DriverLaunchConfig]
	Function mem.Address
	_        [2]call.Word
}

func (a configuredFunctionLaunch) launches() []launch {
	if a.Config == 0 {
		return nil
	}
	return []launch{{Launch: ofModule(a.Function, *a.Config.Get())}}
}

// globalLaunch counts its grid in threads. hipHccModuleLaunchKernel ignores the last word.
type globalLaunch struct {
	Function    mem.Address
	Grid, Block sizes
	Shared      uint64
	Stream      rocm.Stream
	_           [2]call.Word
	Start, Stop order.Event
	_           call.Word
}

func (a globalLaunch) launches() []launch {
	return []launch{{refusal.Launch{
		Kernel: a.Function, OfModule: true, Grid: a.Grid.get(), GridInThreads: true, Block: a.Block.get(), Shared: a.Shared, Stream: a.Stream,
	}, a.Start, a.Stop}}
}
