#include "textflag.h"

// func enter(code uintptr, f *Frame) (index int, last *turn)
//
// Whenever translated code touches the program's memory, this function's return address is on top
// of the stack. That lets the runtime turn a fault in it into a panic, as if raised here.
TEXT ·enter(SB), NOSPLIT, $8-32
	MOVQ code+0(FP), AX
	MOVQ f+8(FP), DI
	CALL AX
	VZEROUPPER
	MOVQ R12, index+16(FP)
	MOVQ DI, last+24(FP)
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
