#include "textflag.h"

DATA numbers<>+0(SB)/8, $0x0000000100000000
DATA numbers<>+8(SB)/8, $0x0000000300000002
DATA numbers<>+16(SB)/8, $0x0000000500000004
DATA numbers<>+24(SB)/8, $0x0000000700000006
GLOBL numbers<>(SB), RODATA|NOPTR, $32

// Inactive lanes count as all ones for the least, in Y0, and as zero for the greatest, in Y1.
#define EIGHT_LANES(offset) \
	VMOVDQU   offset(SI), Y2 \
	VPSUBD    Y4, Y2, Y2     \
	VPAND     Y6, Y7, Y3     \
	VPCMPEQD  Y8, Y3, Y3     \
	VPOR      Y3, Y2, Y9     \
	VPANDN    Y2, Y3, Y2     \
	VPMINUD   Y9, Y0, Y0     \
	VPMAXUD   Y2, Y1, Y1     \
	VPADDD    Y5, Y4, Y4     \
	VPSRLD    $8, Y7, Y7

#define HALF_WAVE(mask, offset) \
	VMOVD        mask, X7  \
	VPBROADCASTD X7, Y7    \
	EIGHT_LANES(offset)    \
	EIGHT_LANES(offset+32) \
	EIGHT_LANES(offset+64) \
	EIGHT_LANES(offset+96)

#define FOLD(operation, y, x) \
	VEXTRACTI128 $1, y, X2    \
	operation    X2, x, x     \
	VPSHUFD      $0x4e, x, X2 \
	operation    X2, x, x     \
	VPSHUFD      $0xb1, x, X2 \
	operation    X2, x, x

// func spreadAVX2(values *alu.Lanes, lanes uint64, stride uint32) (least, greatest uint32)
TEXT ·spreadAVX2(SB), NOSPLIT, $0-32
	MOVQ         values+0(FP), SI
	MOVQ         lanes+8(FP), AX
	MOVL         stride+16(FP), BX
	VMOVD        BX, X5
	VPBROADCASTD X5, Y5
	VPMULLD      numbers<>(SB), Y5, Y4 // what eight lanes subtract
	VPSLLD       $3, Y5, Y5            // and what the next eight subtract more
	VPCMPEQD     Y0, Y0, Y0
	VPSRLD       $31, Y0, Y6
	VPSLLVD      numbers<>(SB), Y6, Y6 // each lane's bit
	VPXOR        Y1, Y1, Y1
	VPXOR        Y8, Y8, Y8
	HALF_WAVE(AX, 0)
	SHRQ         $32, AX
	HALF_WAVE(AX, 128)
	FOLD(VPMINUD, Y0, X0)
	FOLD(VPMAXUD, Y1, X1)
	VMOVD        X0, AX
	VMOVD        X1, BX
	VZEROUPPER
	MOVL         AX, least+24(FP)
	MOVL         BX, greatest+28(FP)
	RET
