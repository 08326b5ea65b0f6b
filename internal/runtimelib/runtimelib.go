// Package runtimelib knows the libraries that are no part of the user's program.
package runtimelib

import (
	"path"
	"strings"
)

// Role is what a library does for a program.
type Role uint8

// The roles.
const (
	Program Role = iota // the program itself, or a library of its own
	Own                 // hsasan
	HSA                 // ROCr and its driver interface
	HIP                 // HIP and its compiler interface
	Offload             // an OpenMP, OpenCL or network runtime that calls HSA
	System              // the C and C++ runtimes, and the like
)

// Library is a row of the table.
type Library struct {
	Stem string // of its file name
	Role Role
}

// Table lists the libraries. The C side has a copy: run go generate ./cbridge after a change.
func Table() []Library { return table }

var table = []Library{
	{"libhsasan", Own},
	{"libhsa-runtime64", HSA}, {"libhsakmt", HSA},
	{"libamdhip64", HIP}, {"libamd_comgr", HIP},
	{"libomptarget", Offload}, {"libgomp", Offload}, {"libamdocl64", Offload}, {"libamdocl", Offload},
	{"libuct", Offload}, {"libuct_rocm", Offload}, {"libfabric", Offload},
	{"libomp", System}, {"libffi", System}, {"libc", System}, {"libdl", System}, {"libpthread", System},
	{"libstdc++", System}, {"libc++", System}, {"libgcc_s", System}, {"ld", System},
	{"libasan", System}, {"libclang_rt", System},
}

// RoleOf goes by a file's name. Python wheels put a hash after the stem, as in libgomp-a34b3233.so.1,
// and plug-ins their own name, as in libgomp-plugin-gcn.so.1 and libomptarget.rtl.amdgpu.so.
func RoleOf(file string) Role {
	stem, _, shared := strings.Cut(path.Base(file), ".")
	for _, library := range table {
		if rest, is := strings.CutPrefix(stem, library.Stem); shared && is && (rest == "" || rest[0] == '-') {
			return library.Role
		}
	}
	return Program
}
