#include "textflag.h"

// LINE copies that at CX of DX to R8, and puts how it differs from SI's at DI. Both CX and DI move on.
#define LINE(STORE) \
	VMOVDQU   (DX)(CX*1), Y0;       \
	VMOVDQU   32(DX)(CX*1), Y1;     \
	STORE     Y0, (R8)(CX*1);       \
	STORE     Y1, 32(R8)(CX*1);     \
	VPCMPEQB  (SI)(CX*1), Y0, Y0;   \
	VPCMPEQB  32(SI)(CX*1), Y1, Y1; \
	VPMOVMSKB Y0, AX;               \
	VPMOVMSKB Y1, BX;               \
	SHLQ      $32, BX;              \
	ORQ       BX, AX;               \
	NOTQ      AX;                   \
	MOVQ      AX, (DI);             \
	ADDQ      $8, DI;               \
	ADDQ      $64, CX

// func copyLinesAVX2(to *byte, differing *uint64, before, after *byte, size int)
TEXT ·copyLinesAVX2(SB), NOSPLIT, $0-40
	MOVQ to+0(FP), R8
	MOVQ differing+8(FP), DI
	MOVQ before+16(FP), SI
	MOVQ after+24(FP), DX
	XORL CX, CX

line:
	LINE(VMOVDQU)
	CMPQ CX, size+32(FP)
	JNE  line
	VZEROUPPER
	RET

// func streamChangesAVX2(to *byte, differing *uint64, before, after *byte, size, count, pitch int)
TEXT ·streamChangesAVX2(SB), NOSPLIT, $0-56
	MOVQ to+0(FP), R8
	MOVQ differing+8(FP), DI
	MOVQ before+16(FP), SI
	MOVQ after+24(FP), DX
	MOVQ count+40(FP), R9

row:
	XORL CX, CX

line:
	LINE(VMOVNTDQ)
	CMPQ CX, size+32(FP)
	JNE  line
	ADDQ CX, R8
	ADDQ pitch+48(FP), SI
	ADDQ pitch+48(FP), DX
	DECQ R9
	JNE  row
	VZEROUPPER
	RET

// func streamSumsAVX2(to, from *uint32, size int, added uint32)
TEXT ·streamSumsAVX2(SB), NOSPLIT, $0-28
	MOVQ         to+0(FP), DI
	MOVQ         from+8(FP), SI
	VBROADCASTSS added+24(FP), Y2
	XORL         CX, CX

line:
	VPADDD   (SI)(CX*1), Y2, Y0
	VPADDD   32(SI)(CX*1), Y2, Y1
	VMOVNTDQ Y0, (DI)(CX*1)
	VMOVNTDQ Y1, 32(DI)(CX*1)
	ADDQ     $64, CX
	CMPQ     CX, size+16(FP)
	JNE      line
	VZEROUPPER
	RET
