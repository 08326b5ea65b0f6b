#include "textflag.h"

// The AVX-512 code keeps to the upper sixteen registers, which need no VZEROUPPER.

// JOIN puts the masks in K1 to K4 into AX.
#define JOIN \
	KUNPCKWD K1, K2, K1; \
	KUNPCKWD K3, K4, K3; \
	KUNPCKDQ K1, K3, K1; \
	KMOVQ    K1, AX

// HALF applies a test, which leaves a dword of ones for each of eight lanes that pass, to 32 lanes.
// Packing works within each half of a register, which Y7 undoes.
#define HALF(TEST, a, b, c, d, result) \
	TEST(a, Y3);          \
	TEST(b, Y4);          \
	TEST(c, Y5);          \
	TEST(d, Y6);          \
	VPACKSSDW Y4, Y3, Y3; \
	VPACKSSDW Y6, Y5, Y5; \
	VPACKSSWB Y5, Y3, Y3; \
	VPERMD    Y3, Y7, Y3; \
	VPMOVMSKB Y3, result

// WHOLE leaves a bit for each lane in AX.
#define WHOLE(TEST) \
	VPMOVZXBD laneOrder<>(SB), Y7;      \
	HALF(TEST, 0, 32, 64, 96, AX);      \
	HALF(TEST, 128, 160, 192, 224, BX); \
	VZEROUPPER;                         \
	SHLQ      $32, BX;                  \
	ORQ       BX, AX

DATA  laneOrder<>(SB)/8, $0x0703060205010400
GLOBL laneOrder<>(SB), RODATA|NOPTR, $8

#define MATCH16(at, result) \
	VPADDD   at(DX), Z16, Z18;    \
	VPCMPEQD at(DI), Z17, result; \
	VPCMPEQD at(SI), Z18, result, result

#define MATCH8(at, result) \
	VPADDD   at(DX), Y0, result;     \
	VPCMPEQD at(SI), result, result; \
	VPCMPEQD at(DI), Y1, Y2;         \
	VPAND    Y2, result, result

#define ATMOST8(at, result) \
	VPMAXUD  at(SI), Y0, result; \
	VPCMPEQD Y0, result, result

// func Matching(low, high, offsets *alu.Lanes, origin, sameHigh uint32) uint64
TEXT ·Matching(SB), NOSPLIT, $0-40
	MOVQ low+0(FP), SI
	MOVQ high+8(FP), DI
	MOVQ offsets+16(FP), DX
	CMPB ·useAVX512(SB), $0
	JEQ  narrower
	VBROADCASTSS origin+24(FP), Z16
	VBROADCASTSS sameHigh+28(FP), Z17
	MATCH16(0, K1)
	MATCH16(64, K2)
	MATCH16(128, K3)
	MATCH16(192, K4)
	JOIN
	MOVQ AX, ret+32(FP)
	RET

narrower:
	CMPB ·useAVX2(SB), $0
	JEQ  portable
	VBROADCASTSS origin+24(FP), Y0
	VBROADCASTSS sameHigh+28(FP), Y1
	WHOLE(MATCH8)
	MOVQ AX, ret+32(FP)
	RET

portable:
	JMP ·matchingPortable(SB)

// func AtMost(values *alu.Lanes, limit uint32) uint64
TEXT ·AtMost(SB), NOSPLIT, $0-24
	MOVQ values+0(FP), SI
	CMPB ·useAVX2(SB), $0
	JEQ  portable
	VBROADCASTSS limit+8(FP), Y0
	WHOLE(ATMOST8)
	MOVQ AX, ret+16(FP)
	RET

portable:
	JMP ·atMostPortable(SB)

// func DifferingBytes(a, b *[64]byte) uint64
TEXT ·DifferingBytes(SB), NOSPLIT, $0-24
	MOVQ a+0(FP), SI
	MOVQ b+8(FP), DI
	CMPB ·useAVX512(SB), $0
	JEQ  narrower
	VMOVDQU64 (SI), Z16
	VPCMPB    $4, (DI), Z16, K1
	KMOVQ     K1, AX
	MOVQ      AX, ret+16(FP)
	RET

narrower:
	CMPB ·useAVX2(SB), $0
	JEQ  portable
	VMOVDQU   (SI), Y0
	VMOVDQU   32(SI), Y1
	VPCMPEQB  (DI), Y0, Y0
	VPCMPEQB  32(DI), Y1, Y1
	VPMOVMSKB Y0, AX
	VPMOVMSKB Y1, BX
	VZEROUPPER
	SHLQ      $32, BX
	ORQ       BX, AX
	NOTQ      AX
	MOVQ      AX, ret+16(FP)
	RET

portable:
	JMP ·differingBytesPortable(SB)
