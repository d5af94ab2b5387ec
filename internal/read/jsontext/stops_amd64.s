//go:build !purego

#include "textflag.h"

#define SPLAT(char, X, Y) \
	MOVL         $char, AX \
	VMOVD        AX, X     \
	VPBROADCASTB X, Y

// As signed bytes, both control characters and non-ASCII bytes are below a space.
#define STOPS(from, to) \
	VMOVDQU   from(SI), Y3 \
	VPCMPEQB  Y3, Y0, Y4   \
	VPCMPEQB  Y3, Y1, Y5   \
	VPCMPGTB  Y3, Y2, Y6   \
	VPOR      Y4, Y5, Y4   \
	VPOR      Y4, Y6, Y4   \
	VPMOVMSKB Y4, AX       \
	MOVL      AX, to(DI)

// func findStopsAVX2(stops, data *byte, blocks int)
TEXT ·findStopsAVX2(SB), NOSPLIT, $0-24
	MOVQ stops+0(FP), DI
	MOVQ data+8(FP), SI
	MOVQ blocks+16(FP), CX
	SPLAT(0x22, X0, Y0)
	SPLAT(0x5c, X1, Y1)
	SPLAT(0x20, X2, Y2)

block:
	STOPS(0, 0)
	STOPS(32, 4)
	ADDQ $64, SI
	ADDQ $8, DI
	DECQ CX
	JNZ  block
	VZEROUPPER
	RET
