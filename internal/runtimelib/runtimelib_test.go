package runtimelib

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoleOf(t *testing.T) {
	for file, want := range map[string]Role{
		"/opt/rocm/lib/libamdhip64.so.7.2.70204":  HIP,
		"torch.libs/libhsa-runtime64-1a2b3c.so.1": HSA,
		"libgomp-plugin-gcn.so.1":                 Offload,
		"libomptarget.rtl.amdgpu.so":              Offload,
		"/usr/lib/libamdocl64.so":                 Offload,
		"/usr/lib/ucx/libuct_rocm.so.0":           Offload,
		"/lib64/ld-linux-x86-64.so.2":             System,
		"/lib/libc.so.6":                          System,
		"/tmp/hsasan-1/libhsasan.so":              Own,
		"/usr/lib/libcholmod.so.3":                Program,
		"/usr/lib/librocblas.so.5":                Program,
		"/usr/bin/ld":                             Program,
		"/src/libamdhip64.d/app":                  Program,
		"":                                        Program,
	} {
		assert.Equal(t, want, RoleOf(file), file)
	}
}
