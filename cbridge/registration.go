package main

// #include "hsasan.h"
// #include "registration.h"
// static inline uintptr_t segment_end(uintptr_t address) { return hsasan_image_at((void *)address).segment_end; }
import "C"

import (
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/internal/fatbin"
	"github.com/hsasan/hsasan/internal/procmaps"
	"github.com/hsasan/hsasan/interposer"
	"github.com/hsasan/hsasan/interposer/report"
)

// goBadRegistration reports what the C side found, and returns false if that was suppressed or is no mistake.
//
//export goBadRegistration
func goBadRegistration(misuse *C.struct_hsasan_misuse, pcs *C.uintptr_t, frames, thread C.uint32_t) C.bool {
	defer sanitizer.Contain("registration")
	flaw := fatbin.Flaw{Problem: cabi.Problem(misuse.problem), Address: uint64(misuse.address)}
	if flaw.Problem == cabi.BadWrapper {
		flaw = fatbin.Inspect(loadedBytes, flaw.Address)
	}
	return C.bool(flaw.Problem != cabi.NoProblem && sanitizer.Emit(interposer.BadRegistration{
		Problem:  interposer.RegistrationProblem(flaw.Problem),
		Address:  interposer.Address(flaw.Address),
		Function: C.GoString(misuse.function),
		Library:  C.GoString(misuse.library),
		Symbol:   C.GoString(misuse.symbol),
		Owner:    C.GoString(misuse.owner),
		Flaw:     flaw.Text,
		PCs:      stackAt(pcs, frames),
		Thread:   report.ThreadID(thread),
	}.Report()))
}

// loadedBytes is a fatbin.Memory.
func loadedBytes(address uint64) []byte {
	end := uint64(C.segment_end(C.uintptr_t(address)))
	if end == 0 {
		end = address + procmaps.Read().ReadableFrom(address)
	}
	if end == address {
		return nil
	}
	return unsafe.Slice(hsabind.At[byte](hsabind.Address(address)), end-address)
}
