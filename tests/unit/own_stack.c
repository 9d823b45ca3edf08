#include "own_stack.h"

#include <pthread.h>
#include <sys/param.h>
#include <ucontext.h>

static void take_registers(const mcontext_t *machine, struct stack_copy *copy)
{
#ifdef __x86_64__
	static const int slots[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
				     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
				     REG_R12, REG_R13, REG_R14, REG_R15 };

	for (int i = 0; i < 16; i++)
		copy->registers[i] = machine->gregs[slots[i]];
	copy->pc = machine->gregs[REG_RIP];
	copy->pieces[0].address = machine->gregs[REG_RSP];
#else
	for (int i = 0; i < 31; i++)
		copy->registers[i] = machine->regs[i];
	copy->pc = machine->pc;
	copy->pieces[0].address = copy->registers[31] = machine->sp;
#endif
}

/* Word by word, and unchecked, since the sanitizer poisons parts of every frame. */
__attribute__((noinline, no_sanitize("address"))) void own_stack_copy(struct stack_copy *copy)
{
	static uint64_t words[OWN_STACK_CAPACITY / 8];
	static ucontext_t context;
	pthread_attr_t attributes;
	void *bottom;
	size_t size;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &bottom, &size);
	pthread_attr_destroy(&attributes);
	getcontext(&context);
	*copy = (struct stack_copy){ .pieces[0].bytes = (const uint8_t *)words };
	take_registers(&context.uc_mcontext, copy);

	size_t unused = copy->pieces[0].address - (uintptr_t)bottom;
	const volatile uint64_t *stack = (const uint64_t *)((char *)bottom + unused);

	copy->pieces[0].size = MIN(size - unused, sizeof(words));
	for (size_t i = 0; i < copy->pieces[0].size / 8; i++)
		words[i] = stack[i];
}
