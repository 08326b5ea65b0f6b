#include "textflag.h"

// func differingLinesAVX2(differing *uint64, a, b *byte, size int)
TEXT ·differingLinesAVX2(SB), NOSPLIT, $0-32
	MOVQ differing+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	XORL CX, CX

line:
	VMOVDQU   (DX)(CX*1), Y0
	VMOVDQU   32(DX)(CX*1), Y1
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
	CMPQ      CX, size+24(FP)
	JNE       line
	VZEROUPPER
	RET
