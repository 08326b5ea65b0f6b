package main

// #include "registration.h"
import "C"

import (
	"unsafe"

	"github.com/hsasan/hsasan/interposer"
	"github.com/hsasan/hsasan/interposer/report"
)

// goBadRegistration reports what the C side found, and returns false if that was suppressed.
//
//export goBadRegistration
func goBadRegistration(misuse *C.struct_hsasan_misuse, pcs *C.uintptr_t, frames, thread C.uint32_t) C.bool {
	defer sanitizer.Contain("registration")
	return C.bool(sanitizer.Emit(interposer.BadRegistration{
		Problem:  interposer.RegistrationProblem(misuse.problem),
		Address:  interposer.Address(misuse.address),
		Function: C.GoString(misuse.function),
		Library:  C.GoString(misuse.library),
		Symbol:   C.GoString(misuse.symbol),
		Owner:    C.GoString(misuse.owner),
		Flaw:     C.GoString(&misuse.flaw[0]),
		PCs:      unsafe.Slice((*uintptr)(unsafe.Pointer(pcs)), frames),
		Thread:   report.ThreadID(thread),
	}.Report()))
}
