package hsa

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
)

type freezeArgs struct {
	Executable hsabind.Executable
	_          call.Word
}

func (f *Frontend) freezeExecutable(c call.Call, a *freezeArgs) hsabind.Status {
	f.core.Doorbell()
	status := c.ForwardHSA()
	if status != hsabind.Success {
		return status
	}
	for _, loaded := range f.core.HSA.Load().LoadedCodeObjects(a.Executable) {
		object := code.Read(a.Executable, loaded, f.core.ModuleAt(uintptr(loaded.File)))
		if object == nil {
			continue
		}
		if object.Instrumented {
			if !f.core.Shadow.Present() {
				f.core.Verdict.Fail(cabi.ExitUnsupported, "%s was built with -fsanitize=address, and there is no shadow memory for it.", object.Name)
			}
			f.core.Heap.ShadowIsRead()
		}
		f.core.Code.Add(object)
	}
	f.core.Observers.Loaded()
	return status
}

func (f *Frontend) destroyExecutable(c call.Call, executable *hsabind.Executable) hsabind.Status {
	f.core.Code.Remove(func(o *code.Object) bool { return o.Executable == *executable })
	return c.ForwardHSA()
}
