// Package jit translates GPU functions to x86-64 vector code. It covers the common
// instructions in their common cases, and hands everything else back to its caller.
//
// A function is translated a section at a time (code.go). Vector instructions are fused into runs (run.go), whose
// values form a graph (builder.go) that is simplified as it grows. Memory and matrix instructions call routines that the
// whole process shares (shared.go), and an access learns the shapes that its addresses have (shape.go). The waves of
// a workgroup take turns without leaving translated code (turns.go). For tools, it pauses, journals or looks at marks (observed.go),
// and screens what waves do in LDS (screen.go).
//
// # Handing back
//
// Translated code never calls Go. It stops before an instruction and returns its index, with
// the Frame as the interpreter would have left it, except for what nothing will read (liveness.go).
// So an instruction makes all its checks before it has any effect. The one exception is an
// access of two parts, whose first may be repeated.
//
// # Registers
//
// Nothing is kept in a host register from one translated unit to the next. A routine takes its return
// address off the stack before it touches the program's memory, so that Go can recover from a fault there.
//
//	DI       the Frame of the wave that is running
//	R12      the index to return (resumeAt)
//	R13      where a routine goes afterwards (returnTo)
//	R14, BP  Go's own, and left alone
//	others   a fused run's counters and collected masks (run.go), or a routine's arguments (memory.go, matrix.go)
//
// Vector registers are allocated within a unit (allocate.go).
package jit
