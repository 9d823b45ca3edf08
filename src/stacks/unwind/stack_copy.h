/* A copy of a user stack, and the frames and rules that unwinding it gives. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/reader.h"

/* By DWARF number, for the architecture that we run on. */
enum {
	UNWIND_REGISTER_COUNT = 32
};

/* Half before the pc and half after: enough to tell a prologue or an epilogue. */
enum {
	UNWIND_CODE_BYTES = 32
};

/* Pages that could not be read are filled with this, which makes no address. */
enum {
	STACK_ABSENT_BYTE = 0xff
};

struct stack_piece {
	uint64_t address; /* of bytes[0] */
	const uint8_t *bytes;
	size_t size;
};

/* Where Go's runtime last left each of a thread's two stacks. Zero for what there is not. */
struct go_stacks {
	uint64_t goroutine_low, goroutine_high;
	uint64_t goroutine_sp, system_sp;
	uint64_t saved_pc, saved_link; /* the goroutine's */
};

struct stack_copy {
	uint64_t pc;
	uint64_t registers[UNWIND_REGISTER_COUNT];
	/* The stack in use, from a little below the stack pointer, then those of its callers. */
	struct stack_piece pieces[3];
	/* For words outside the pieces, or NULL. */
	uint64_t (*read_more)(void *memory, uint64_t address);
	void *memory;
	struct go_stacks go;
	/* What uretprobes replaced with `trampoline`, innermost first. */
	uint64_t trampoline;
	const uint64_t *returns;
	size_t return_count;
	const uint8_t *code; /* UNWIND_CODE_BYTES around the pc, or NULL to read the process */
	struct memory *live; /* for a runtime's reader, or NULL */
};

/* How to step out of a frame knowing only pc, sp, the frame pointer and (in the innermost frame on
 * arm64) the link register. The recorder teaches these to the kernel side. */
enum unwind_rule_kind {
	UNWIND_RULE_COMPLEX, /* does not fit, or is a guess that must not be reused */
	UNWIND_RULE_FROM_SP, /* CFA = sp + cfa_offset; the caller's sp is the CFA */
	UNWIND_RULE_FROM_FP,
	UNWIND_RULE_OUTERMOST,
};

struct unwind_rule {
	enum unwind_rule_kind kind;
	int32_t cfa_offset;
	int32_t return_offset; /* from the CFA; 0 if the address is still in the link register */
	int32_t fp_offset;     /* from the CFA; 0 if the frame pointer is unchanged */
};

struct unwound_frame {
	uint64_t address; /* pc, less 1 if it is a return address: where to look things up */
	struct unwind_rule rule;
	uint64_t sp, fp;
};
