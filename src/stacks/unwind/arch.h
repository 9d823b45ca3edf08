/* What unwinding must know about the machine, and about its code that has no CFI. */
#pragma once

#include "stacks/elf/bytes.h"
#include "stacks/elf/machine.h"
#include "stacks/unwind/step.h"

enum {
	STACK_ALIGNMENT = 16
};

/* The instructions around a pc. Either side may be short or empty. */
struct code {
	struct bytes bytes;
	size_t pc;    /* an index into them */
	bool returns; /* pc is a return address, rather than where the thread stopped */
};

/* Without the signature that pointer authentication puts in its upper bits. */
uint64_t arch_plain_address(uint64_t address);
bool arch_follows_call(struct code code);
/* Of the call before the pc, if it is direct. The index may lie outside the code. */
bool arch_call_target(struct code code, size_t *target);
/* Where the C library's clone() returns in both threads, and where it calls the new one's code. */
bool arch_clone_step(struct code code, struct step *step);

/* Stubs that nothing calls, yet are returned to: from a signal handler, from a coroutine. */
bool arch_trampoline_step(struct code code, struct step *step);
/* For generated code: prologues, epilogues and other short sequences whose frame is evident. */
bool arch_evident_step(struct code code, struct step *step);
/* The code is a whole PLT section. */
void arch_plt_step(struct code code, bool has_header, struct step *step);
/* For code that has pushed nothing since it was called. */
void arch_frameless_step(struct step *step);
void arch_frame_pointer_step(struct step *step);
/* For the frame of one of CPython's trampolines, whose code can no longer be read. */
void arch_python_step(uint64_t sp, uint64_t fp, struct step *step);
void arch_go_step(int64_t frame_size, bool returns, struct step *step);

/* How many bytes from a program's entry point surely belong to that function. */
size_t arch_entry_size(struct bytes entry);
