#include "textflag.h"

// func copyLinesAVX2(to *byte, differing *uint64, before, after *byte, size int)
TEXT ·copyLinesAVX2(SB), NOSPLIT, $0-40
	MOVQ to+0(FP), R8
	MOVQ differing+8(FP), DI
	MOVQ before+16(FP), SI
	MOVQ after+24(FP), DX
	XORL CX, CX

line:
	VMOVDQU   (DX)(CX*1), Y0
	VMOVDQU   32(DX)(CX*1), Y1
	VMOVDQU   Y0, (R8)(CX*1)
	VMOVDQU   Y1, 32(R8)(CX*1)
	VPCMPEQB  (SI)(CX*1), Y0, Y0
	VPCMPEQB  32(SI)(CX*1), Y1, Y1
	VPMOVMSKB Y0, AX
	VPMOVMSKB Y1, BX
	SHLQ      $32, BX
	ORQ       BX, AX
	NOTQ      AX
	MOVQ      AX, (DI)
	ADDQ      $8, DI
	ADDQ      $64, CX
	CMPQ      CX, size+32(FP)
	JNE       line
	VZEROUPPER
	RET
