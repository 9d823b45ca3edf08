/* All that differs between x86-64 and arm64. */
#pragma once

#include "maps.h"

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* futex_wait(address, value, mask, flags, timeout) is told as the futex() that does the same.
 * Callers read the registers as volatile. The compiler would otherwise choose between their
 * addresses, which makes Linux 7.3 verify the whole program a second time. */
static __always_inline void respell_futex_wait(struct raw_syscall *syscall, __s64 futex_number,
					       __u64 timeout)
{
	enum {
		SYS_FUTEX_WAIT = 455,
		WAIT_BITSET = 9,
		PRIVATE = 128
	};
	const __u64 *given = syscall->arguments;

	if (syscall->number == SYS_FUTEX_WAIT)
		*syscall = (struct raw_syscall){ futex_number,
						 { given[0], WAIT_BITSET | (given[3] & PRIVATE),
						   given[1], timeout } };
}

#if defined(__TARGET_ARCH_x86)

/* An epilogue's rules point at registers that it has popped already. */
enum {
	SYS_FUTEX = 202,
	RED_ZONE = 128,
	SP_REGISTER = 7,
	SIGNAL_STACK_TO_SP = 144 /* in a ucontext_t */
};

static __always_inline bool is_32_bit(struct pt_regs *regs)
{
	enum {
		USER32_CS = 0x23
	};

	return BPF_CORE_READ_BITFIELD(regs, cs) == USER32_CS;
}

static __always_inline void unwinding_begin(struct unwinding *unwinding, struct pt_regs *regs)
{
	*unwinding = (struct unwinding){ .address = regs->ip, .sp = regs->sp, .fp = regs->bp };
}

static __always_inline __u64 user_pc(struct pt_regs *regs)
{
	return regs->ip;
}

static __always_inline __u64 code_address(__u64 return_address)
{
	return return_address;
}

static __always_inline void copy_registers(struct raw_copy *copy, struct pt_regs *regs)
{
	__u64 *r = copy->registers;

	copy->pc = r[16] = regs->ip;
	r[0] = regs->ax, r[1] = regs->dx, r[2] = regs->cx, r[3] = regs->bx;
	r[4] = regs->si, r[5] = regs->di, r[6] = regs->bp, r[7] = regs->sp;
	r[8] = regs->r8, r[9] = regs->r9, r[10] = regs->r10, r[11] = regs->r11;
	r[12] = regs->r12, r[13] = regs->r13, r[14] = regs->r14, r[15] = regs->r15;
}

static __always_inline __s64 syscall_number(volatile struct pt_regs *regs)
{
	return (__s64)regs->orig_ax;
}

static __always_inline void read_syscall(struct raw_syscall *syscall, volatile struct pt_regs *regs)
{
	*syscall = (struct raw_syscall){ syscall_number(regs),
					 { regs->di, regs->si, regs->dx, regs->r10 } };
	respell_futex_wait(syscall, SYS_FUTEX, regs->r8);
}

static __always_inline bool is_epoll_wait(__s64 number)
{
	return number == 232 || number == 281 || number == 441; /* with epoll_pwait and pwait2 */
}

/* About how many descriptors a poll() or select() watches; 0 for other calls. */
static __always_inline __u32 selected_count(const struct raw_syscall *call)
{
	if (call->number == 7 || call->number == 271) /* poll and ppoll */
		return call->arguments[1];
	return call->number == 23 || call->number == 270 ? call->arguments[0] : 0;
}

/* At a kprobe on a function's entry. `number` is a constant up to 3. */
static __always_inline __u64 kernel_argument(struct pt_regs *regs, int number)
{
	return number == 0 ? regs->di : number == 2 ? regs->dx : number == 3 ? regs->cx : regs->si;
}

/* The kernel stack pointer at the task's last switch. */
static __always_inline __u64 switched_out_sp(struct task_struct *task)
{
	return task->thread.sp;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

enum {
	SP_GAIN_AT_RETURN = 8,
	PC_GAIN_AT_TRAP = 1
};

/* Of the current task's call that began at `sp`. `otherwise` if it cannot be told. */
static __always_inline __u64 return_address_at(__u64 sp, __u64 otherwise)
{
	__u64 address = 0;

	return bpf_probe_read_user(&address, sizeof(address), (void *)sp) ? otherwise : address;
}

static __always_inline __u64 return_address_at_entry(struct pt_regs *regs)
{
	return return_address_at(regs->sp, 0);
}

#else

enum {
	SYS_FUTEX = 98,
	RED_ZONE = 0,
	SP_REGISTER = 31,
	SIGNAL_STACK_TO_SP = 416
};

static __always_inline bool is_32_bit(struct pt_regs *regs)
{
	enum {
		PSR_MODE32 = 0x10
	};

	return regs->pstate & PSR_MODE32;
}

static __always_inline bool is_epoll_wait(__s64 number)
{
	return number == 22 || number == 441; /* epoll_pwait and epoll_pwait2 */
}

static __always_inline __u32 selected_count(const struct raw_syscall *call)
{
	if (call->number == 73) /* ppoll */
		return call->arguments[1];
	return call->number == 72 ? call->arguments[0] : 0;
}

static __always_inline __u64 kernel_argument(struct pt_regs *regs, int number)
{
	return regs->regs[number];
}

static __always_inline void unwinding_begin(struct unwinding *unwinding, struct pt_regs *regs)
{
	*unwinding = (struct unwinding){
		.address = regs->pc, .sp = regs->sp, .fp = regs->regs[29], .link = regs->regs[30]
	};
}

static __always_inline __u64 user_pc(struct pt_regs *regs)
{
	return regs->pc;
}

/* Without the pointer authentication code. */
static __always_inline __u64 code_address(__u64 return_address)
{
	return return_address & learnt.address_mask;
}

static __always_inline void copy_registers(struct raw_copy *copy, struct pt_regs *regs)
{
	bpf_core_read(copy->registers, 31 * sizeof(__u64), &regs->regs);
	copy->registers[SP_REGISTER] = regs->sp;
	copy->pc = regs->pc;
}

static __always_inline __s64 syscall_number(volatile struct pt_regs *regs)
{
	return regs->syscallno;
}

static __always_inline void read_syscall(struct raw_syscall *syscall, volatile struct pt_regs *regs)
{
	*syscall = (struct raw_syscall){
		syscall_number(regs), { regs->orig_x0, regs->regs[1], regs->regs[2], regs->regs[3] }
	};
	respell_futex_wait(syscall, SYS_FUTEX, regs->regs[4]);
}

static __always_inline __u64 switched_out_sp(struct task_struct *task)
{
	return task->thread.cpu_context.sp;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

enum {
	SP_GAIN_AT_RETURN = 0,
	PC_GAIN_AT_TRAP = 0
};

/* A function keeps it where it likes. */
static __always_inline __u64 return_address_at(__u64 sp, __u64 otherwise)
{
	return otherwise;
}

static __always_inline __u64 return_address_at_entry(struct pt_regs *regs)
{
	return regs->regs[30];
}

#endif
