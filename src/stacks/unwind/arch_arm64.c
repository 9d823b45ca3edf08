#include "stacks/unwind/arch.h"

#ifdef __aarch64__

#include <signal.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#define MOV_X8(number) (0xd2800008U | (number) << 5)
#define SVC_0 0xd4000001U
#define RET 0xd65f03c0U
#define BTI_C 0xd503245fU
#define PACIASP 0xd503233fU
#define CBZ_X0_OVER_ONE 0xb4000040U
#define POP_X1_X0 0xa8c103e1U
#define PUSH_X16_X30 0xa9bf7bf0U

static uint32_t instruction(struct code code, ptrdiff_t distance)
{
	return bytes_number(code.bytes, code.pc + 4 * distance, 4);
}

static bool is_call(uint32_t word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

static bool is_register_jump(uint32_t word)
{
	return (word & 0xfffffc1f) == 0xd61f0000;
}

/* stp x29, x30, [sp, #-N]! */
static bool pushes_frame_record(uint32_t word)
{
	return (word & 0xffe07fff) == 0xa9a07bfd;
}

uint64_t arch_plain_address(uint64_t address)
{
	register uint64_t link __asm__("x30") = address;

	/* XPACLRI knows this kernel's address size, and does nothing on older processors. */
	__asm__("hint #7" : "+r"(link));
	return link;
}

bool arch_follows_call(struct code code)
{
	return is_call(instruction(code, -1));
}

bool arch_call_target(struct code code, size_t *target)
{
	uint32_t word = instruction(code, -1);

	*target = code.pc - 4 + 4L * ((int32_t)(word << 6) >> 6);
	return (word & 0xfc000000) == 0x94000000;
}

bool arch_trampoline_step(struct code code, struct step *step)
{
	bool found = false;

	for (ptrdiff_t back = 0; back <= (code.returns ? 0 : 2); back++)
		found |= instruction(code, -back) == MOV_X8(SYS_rt_sigreturn) &&
			 instruction(code, 1 - back) == SVC_0;
	if (!found)
		return false;
	/* x0 to x30, sp and pc lie in a row, in the order of their DWARF numbers. */
	step_begin(step, STEP_EXACT, REGISTER_SP,
		   sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs));
	for (int number = 0; number <= REGISTER_PC; number++)
		step_add_saved(step, number, 8L * number);
	step->interrupts = step->trampoline = true;
	return true;
}

/* glibc's is "mov x8, #number; svc; cmp x0, #0; b.eq child; b.lt error; ret". */
static bool is_in_clone_tail(struct code code)
{
	for (ptrdiff_t back = 0; back <= 4; back++)
		if ((instruction(code, -1 - back) == MOV_X8(SYS_clone) ||
		     instruction(code, -1 - back) == MOV_X8(SYS_clone3)) &&
		    instruction(code, 4 - back) == RET && instruction(code, -back) == SVC_0 &&
		    instruction(code, 1 - back) == 0xf100001f &&
		    (instruction(code, 2 - back) & 0xff00001f) == 0x54000000)
			return true;
	return false;
}

/* musl's is "svc; cbz x0, child; ret", and then the new thread's, up to its own svc. */
bool arch_clone_step(struct code code, struct step *step)
{
	enum {
		CHILD_START = 3,
		CHILD_INSTRUCTIONS_MOST = 6
	};
	ptrdiff_t back = 1;

	if (!code.returns && is_in_clone_tail(code)) {
		step_begin(step, STEP_AFTER_CLONE, REGISTER_SP, 0);
		return true;
	}
	while (back < CHILD_START + CHILD_INSTRUCTIONS_MOST && instruction(code, -back) != SVC_0)
		back++;
	if (instruction(code, -back) != SVC_0 || instruction(code, 1 - back) != CBZ_X0_OVER_ONE ||
	    instruction(code, 2 - back) != RET)
		return false;
	/* Other system calls end alike, but only this one goes on to call what its stack holds. */
	if (instruction(code, CHILD_START - back) != POP_X1_X0 &&
	    instruction(code, CHILD_START + 1 - back) != POP_X1_X0)
		return false;
	step_begin(step, back < CHILD_START ? STEP_AFTER_CLONE : STEP_OUTERMOST, REGISTER_SP, 0);
	return true;
}

bool arch_evident_step(struct code code, struct step *step)
{
	uint32_t next = instruction(code, 0), previous = instruction(code, -1);

	if (code.returns)
		return false;
	if (next == RET || next == BTI_C || next == PACIASP || pushes_frame_record(next))
		step_begin(step, STEP_EXACT, REGISTER_SP, 0);
	else if (pushes_frame_record(previous))
		step_begin(step, STEP_EXACT, REGISTER_SP, 8L * (128 - (previous >> 15 & 127)));
	else
		return false;
	return true;
}

void arch_plt_step(struct code code, bool has_header, struct step *step)
{
	bool pushed = false;

	for (size_t at = 0; has_header && code.pc < 32 && at < code.pc; at += 4)
		pushed |= bytes_number(code.bytes, at, 4) == PUSH_X16_X30;
	step_begin(step, STEP_EXACT, REGISTER_SP, pushed ? 16 : 0);
}

void arch_frameless_step(struct step *step)
{
	step_begin(step, STEP_EXACT, REGISTER_SP, 0);
}

void arch_frame_pointer_step(struct step *step)
{
	step_begin(step, STEP_FRAME_POINTER, REGISTER_FP, 16);
	step_add_saved(step, REGISTER_RETURN, -8);
	step_add_saved(step, REGISTER_FP, -16);
	/* The record may lie anywhere in its frame, so this does not give the caller's sp. */
	step->provisional = true;
}

void arch_python_step(uint64_t sp, uint64_t fp, struct step *step)
{
	(void)sp;
	(void)fp;
	arch_frame_pointer_step(step);
}

void arch_go_step(int64_t frame_size, bool returns, struct step *step)
{
	(void)returns;
	step_begin(step, STEP_EXACT, REGISTER_SP, frame_size);
	if (frame_size)
		step_add_saved(step, REGISTER_RETURN, -frame_size);
}

size_t arch_entry_size(struct bytes entry)
{
	size_t first_call_end = 0;

	/* glibc's loader makes two calls, then jumps to the program. */
	for (size_t at = 0; at < 192; at += 4) {
		uint32_t word = bytes_number(entry, at, 4);

		if (word == RET)
			break;
		if (is_register_jump(word))
			return at + 4;
		if (is_call(word) && !first_call_end)
			first_call_end = at + 4;
	}
	return first_call_end ? first_call_end : 4;
}

#endif
