#include "stacks/unwind/arch.h"

#ifdef __x86_64__

#include <sys/ucontext.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define MOV_RSP_TO_RBP "\x48\x89\xe5"
#define MOV_RSP_TO_RBP_REVERSED "\x48\x8b\xec"
#define MOV_RBX_TO_RSP "\x48\x89\xdc"
#define SUB_8_FROM_RSP "\x48\x83\xec\x08"
#define ADD_8_TO_RSP "\x48\x83\xc4\x08"
#define CALL_RCX "\xff\xd1"
#define CALL_RELATIVE "\xe8"
#define PUSH_IMMEDIATE "\x68"
#define JMP_RELATIVE "\xe9"
#define JMP_SHORT "\xeb"
#define JMP_R12 "\x41\xff\xe4"
#define RET "\xc3"
#define SYSCALL "\x0f\x05"
#define TEST_EAX "\x85\xc0"
#define CLEAR_EBP "\x31\xed"
#define POP_RDI "\x5f"
#define JNZ_SHORT "\x75"
#define TEST_RAX "\x48\x85\xc0"
#define JZ_OVER_RET "\x74\x01" RET
#define RT_SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00" SYSCALL

/* An index before the start wraps around, and so matches nothing. */
#define AT(code, distance, literal) BYTES_MATCH((code).bytes, (code).pc + (distance), literal)

uint64_t arch_plain_address(uint64_t address)
{
	return address;
}

bool arch_follows_call(struct code code)
{
	if (AT(code, -5, CALL_RELATIVE))
		return true;
	/* Indirect: 0xff, a ModRM byte with operation 2, and up to five more. */
	for (size_t length = 2; length <= 7; length++)
		if (AT(code, -length, "\xff") &&
		    (bytes_number(code.bytes, code.pc - length + 1, 1) & 0x38) == 0x10)
			return true;
	return false;
}

bool arch_call_target(struct code code, size_t *target)
{
	*target = code.pc + (int32_t)bytes_number(code.bytes, code.pc - 4, 4);
	return AT(code, -5, CALL_RELATIVE);
}

/* With this many words pushed on top of the return address. */
static bool step_over_words(struct step *step, int64_t words)
{
	step_begin(step, STEP_EXACT, REGISTER_SP, 8 * words + 8);
	step_add_saved(step, REGISTER_RETURN, -8);
	return true;
}

static bool step_over_pushed_fp(struct step *step)
{
	step_over_words(step, 1);
	step_add_saved(step, REGISTER_FP, -16);
	return true;
}

static void signal_step(struct step *step)
{
	static const uint8_t slots[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
					 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
					 REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };

	step_begin(step, STEP_EXACT, REGISTER_SP, offsetof(ucontext_t, uc_mcontext.gregs));
	for (size_t number = 0; number < ARRAY_SIZE(slots); number++)
		step_add_saved(step, number, 8L * slots[number]);
	step->interrupts = true;
}

bool arch_trampoline_step(struct code code, struct step *step)
{
	if (AT(code, 0, RT_SIGRETURN) || AT(code, -7, RT_SIGRETURN) ||
	    (!code.returns && AT(code, -9, RT_SIGRETURN)))
		signal_step(step);
	else if (code.returns && !arch_follows_call(code) &&
		 (AT(code, 0, MOV_RBX_TO_RSP) || AT(code, 0, ENDBR64 MOV_RBX_TO_RSP)))
		*step = (struct step){ .kind = STEP_OUTERMOST }; /* of makecontext() */
	else
		return false;
	step->trampoline = true;
	return true;
}

/* glibc ends the CFI of clone() before the system call, since it would be wrong in the child. */
static bool is_in_clone_tail(struct code code)
{
	for (size_t back = 0; back <= 13; back++) {
		if (!AT(code, -back, SYSCALL TEST_RAX))
			continue;
		/* A short or a long jump to the error path lies between. */
		return (back <= 9 && AT(code, 7 - back, JZ_OVER_RET)) ||
		       AT(code, 11 - back, JZ_OVER_RET);
	}
	return false;
}

/* musl's is "syscall; test %eax, %eax; jnz parent; xor %ebp, %ebp; pop %rdi", and
 * then the new thread's. */
bool arch_clone_step(struct code code, struct step *step)
{
	enum {
		CHILD_START = 6,
		CHILD_BYTES_MOST = 32
	};
	bool is_in_both = !code.returns && is_in_clone_tail(code);

	for (size_t back = 2; !is_in_both && back < CHILD_START + CHILD_BYTES_MOST; back++) {
		if (!AT(code, -back, SYSCALL TEST_EAX JNZ_SHORT) ||
		    !AT(code, CHILD_START - back, CLEAR_EBP POP_RDI))
			continue;
		is_in_both = back < CHILD_START;
		if (!is_in_both &&
		    back - CHILD_START <
			    bytes_number(code.bytes, code.pc - back + CHILD_START - 1, 1)) {
			*step = (struct step){ .kind = STEP_OUTERMOST };
			return true;
		}
	}
	if (is_in_both) {
		step_over_words(step, 0);
		step->kind = STEP_AFTER_CLONE;
	}
	return is_in_both;
}

static bool is_at_function_start(struct code code)
{
	return AT(code, 0, PUSH_RBP MOV_RSP_TO_RBP) ||
	       AT(code, 0, PUSH_RBP MOV_RSP_TO_RBP_REVERSED) ||
	       AT(code, 0, SUB_8_FROM_RSP CALL_RCX);
}

bool arch_evident_step(struct code code, struct step *step)
{
	/* CPython's trampolines, which in some versions keep no frame pointer. */
	if (AT(code, -6, SUB_8_FROM_RSP CALL_RCX ADD_8_TO_RSP RET) ||
	    AT(code, -4, SUB_8_FROM_RSP CALL_RCX ADD_8_TO_RSP RET))
		return step_over_words(step, 1);
	if (code.returns)
		return false;
	if (AT(code, 0, RET) || AT(code, 0, ENDBR64) || AT(code, -4, ENDBR64 JMP_RELATIVE) ||
	    AT(code, -4, ENDBR64 JMP_SHORT) || is_at_function_start(code))
		return step_over_words(step, 0);
	if (AT(code, 0, ADD_8_TO_RSP RET))
		return step_over_words(step, 1);
	if (AT(code, -1, PUSH_RBP MOV_RSP_TO_RBP) ||
	    AT(code, -1, PUSH_RBP MOV_RSP_TO_RBP_REVERSED) || AT(code, 0, POP_RBP RET))
		return step_over_pushed_fp(step);
	return false;
}

void arch_plt_step(struct code code, bool has_header, struct step *step)
{
	size_t within = code.pc % 16;

	if (has_header && code.pc < 16)
		step_over_words(step, within < 6 ? 1 : 2);
	else if (has_header && ((within >= 11 && AT(code, 6 - within, PUSH_IMMEDIATE)) ||
				(within >= 9 && AT(code, -within, ENDBR64 PUSH_IMMEDIATE))))
		step_over_words(step, 1);
	else
		step_over_words(step, 0);
}

void arch_frameless_step(struct step *step)
{
	step_over_words(step, 0);
}

void arch_frame_pointer_step(struct step *step)
{
	step_begin(step, STEP_FRAME_POINTER, REGISTER_FP, 16);
	step_add_saved(step, REGISTER_RETURN, -8);
	step_add_saved(step, REGISTER_FP, -16);
}

void arch_python_step(uint64_t sp, uint64_t fp, struct step *step)
{
	if (fp == sp)
		step_over_pushed_fp(step);
	else
		step_over_words(step, 1);
}

void arch_go_step(int64_t frame_size, bool returns, struct step *step)
{
	step_over_words(step, frame_size / 8);
	/* Every frame begins with the caller's rbp, by the time of its first call. */
	if (frame_size && returns)
		step_add_saved(step, REGISTER_FP, -16);
}

size_t arch_entry_size(struct bytes entry)
{
	/* glibc's loader makes two calls, then jumps to the program. */
	for (size_t i = 0; i < 128; i++)
		if (BYTES_MATCH(entry, i, JMP_R12))
			return i + strlen(JMP_R12);
	for (size_t i = 0; i < 48; i++)
		if (BYTES_MATCH(entry, i, CALL_RELATIVE))
			return i + 5;
	return 1;
}

#endif
