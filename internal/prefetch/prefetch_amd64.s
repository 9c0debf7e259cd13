#include "textflag.h"

// func ForWrite(address uintptr)
TEXT ·ForWrite(SB), NOSPLIT, $0-8
	MOVQ address+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), for which the assembler has no name
	RET
