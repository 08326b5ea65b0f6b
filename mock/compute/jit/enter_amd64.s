#include "textflag.h"

// func enter(code uintptr, f *Frame) int
//
// Translated code never pushes, so this function's return address is always on top of the
// stack. That lets the runtime turn a fault in it into a panic, as if raised here.
TEXT ·enter(SB), NOSPLIT, $8-24
	MOVQ code+0(FP), AX
	MOVQ f+8(FP), DI
	CALL AX
	VZEROUPPER
	MOVQ R12, ret+16(FP)
	RET

// func ResetFloatMode()
TEXT ·ResetFloatMode(SB), NOSPLIT, $8-0
	STMXCSR (SP)
	ANDL $~0x3f, (SP) // less the record of exceptions
	CMPL (SP), $0x1f80
	JEQ done
	MOVL $0x1f80, (SP)
	LDMXCSR (SP)

done:
	RET
