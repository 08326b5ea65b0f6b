package hip

import (
	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
)

type entryPointArgs[Rest any] struct {
	Name   call.Pointer[byte]
	Result call.Pointer[hsabind.Func]
	_      Rest
}

// entryPointQuery answers with our entry point where HIP gave its own, which would pass us by.
func entryPointQuery[Rest any](f *Frontend, name string) call.Hook {
	return call.Query(name, func(c call.Call, a *entryPointArgs[Rest]) hsabind.HIPError {
		status := c.ForwardHIP()
		if status == hsabind.HIPSuccess && a.Name != 0 && a.Result != 0 {
			*a.Result.Get() = f.hooked(unix.BytePtrToString(a.Name.Get()), *a.Result.Get())
		}
		return status
	})
}

// hooked returns our export in place of a function of HIP's, if we have one. That is
// not always the first of its name in the process, which may be another tool's that is asking.
func (f *Frontend) hooked(asked string, found hsabind.Func) hsabind.Func {
	const noLoad = 4
	for _, hook := range f.core.Table.Hooks {
		if found == 0 || hook.Name != asked && hook.Name != asked+perThreadSuffix || found != f.core.HIP.Function(hook.Name) {
			continue
		}
		if self, err := purego.Dlopen("libhsasan.so", purego.RTLD_LAZY|noLoad); err == nil {
			if ours, err := purego.Dlsym(self, hook.Name); err == nil {
				return hsabind.Func(ours)
			}
		}
	}
	return found
}
