#include "textflag.h"

// func copy16(to, from *[4]uint32)
TEXT ·copy16(SB), NOSPLIT, $0-16
	MOVQ   to+0(FP), AX
	MOVQ   from+8(FP), BX
	MOVUPS (BX), X0
	MOVUPS X0, (AX)
	RET
