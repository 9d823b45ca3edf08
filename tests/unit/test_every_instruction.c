/* Single-steps a stock program from the loader's first instruction to its exit, and unwinds at
 * each one: prologues, PLT stubs, lazy binding, and the start files that have no CFI. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stacks/process/space_private.h"
#include "stacks/symbolize.h"
#include "stacks/unwind/arch.h"
#include "stacks/unwind_stack.h"

enum {
	CAPACITY = 64,
	COPY_SIZE = 64 * 1024
};

static void read_registers(pid_t pid, struct stack_copy *copy)
{
	struct user_regs_struct now;

	assert_int_equal(
		ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){ &now, sizeof(now) }),
		0);
#ifdef __x86_64__
	*copy = (struct stack_copy){ .pc = now.rip,
				     .registers = { now.rax, now.rdx, now.rcx, now.rbx, now.rsi,
						    now.rdi, now.rbp, now.rsp, now.r8, now.r9,
						    now.r10, now.r11, now.r12, now.r13, now.r14,
						    now.r15 } };
#else
	*copy = (struct stack_copy){ .pc = now.pc, .registers[REGISTER_SP] = now.sp };
	memcpy(copy->registers, now.regs, sizeof(now.regs));
#endif
}

static void read_stack(pid_t pid, struct stack_copy *copy)
{
	static uint8_t bytes[COPY_SIZE];

	copy->pieces[0].address = copy->registers[REGISTER_SP];
	copy->pieces[0].bytes = bytes;
	copy->pieces[0].size = process_vm_readv(
		pid, &(struct iovec){ bytes, COPY_SIZE }, 1,
		&(struct iovec){ (void *)copy->pieces[0].address, COPY_SIZE }, 1, 0);
	assert_in_range(copy->pieces[0].size, 8, COPY_SIZE);
}

static bool unwinds_whole(struct spaces *spaces, pid_t pid, struct stack_copy *copy)
{
	struct space *space = spaces_find(spaces, pid);
	struct unwound_frame frames[CAPACITY];
	struct location location;
	bool whole;

	if (!space || !space_region(space, copy->pc))
		space = spaces_attach(spaces, pid);
	read_stack(pid, copy);

	size_t count = space_unwind(space, copy, frames, CAPACITY, &whole);

	if (!whole) {
		space_locate(space, frames[count - 1].address, &location, 1);
		print_error("cut short after %zu frames, in %s at %s+%#lx\n", count, location.name,
			    location.module_path, location.offset);
	}
	return whole;
}

static void the_stack_is_whole_at_every_instruction(void **state)
{
	struct spaces *spaces = spaces_create(NULL);
	CLEANUP(map_deinit) struct map seen = { 0 };
	size_t cut_short = 0;
	pid_t pid = fork();
	int status;

	(void)state;
	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		_exit(execle("/bin/true", "true", NULL, (char *[]){ NULL }));
	}
	while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
		struct stack_copy copy;

		read_registers(pid, &copy);
		if (!map_get(&seen, copy.pc))
			cut_short += !unwinds_whole(spaces, pid, &copy);
		map_put(&seen, copy.pc, true);
		ptrace(PTRACE_SINGLESTEP, pid, 0, 0);
	}
	spaces_destroy(spaces);
	assert_int_equal(status, 0);
	assert_true(seen.count > 5000);
	assert_int_equal(cut_short, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		the_stack_is_whole_at_every_instruction) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
