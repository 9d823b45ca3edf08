/* Finds the two stacks of a thread that runs Go: its goroutine's, and the system stack that the
 * runtime and C code use. Shared by the BPF programs and the recorder, which each define
 * read_user_word() first. Tested with Go 1.19 and 1.26.
 *
 * Nothing says where the runtime keeps its pointer to the running `g`, so candidates are tried:
 * the register that Go code has it in, then the words of thread-local storage. */
#pragma once

enum {
	G_STACK_LOW = 0,
	G_STACK_HIGH = 8,
	G_M = 48,
	G_SAVED_SP = 56,
	G_SAVED_PC = 64,
	G_SAVED_SELF = 72,
	M_G0 = 0,
	/* Go 1.25 dropped a word that lay before each of these two. */
	G_SAVED_LINK = 96,
	M_CURRENT_G = 192,
	GO_TLS_WORDS = 512,
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
	GO_REGISTER = 14,
	GO_TLS_STRIDE = -8,
#else
	GO_REGISTER = 28,
	GO_TLS_STRIDE = 8,
#endif
};

static __always_inline __u64 go_tls_slot(__u64 thread_pointer, __u32 index)
{
	return thread_pointer + (__s64)GO_TLS_STRIDE * (index + 1);
}

/* 0 if `base` is no pointer. A read that faults costs as much as dozens that do not. */
static __always_inline __u64 go_field(void *memory, __u64 base, __u64 offset)
{
	return base >> 16 && !(base >> 48) && !(base % 8) ? read_user_word(memory, base + offset)
							  : 0;
}

/* Fills `go` only if `g` is one of the runtime's. */
static __always_inline bool go_stacks_from(void *memory, __u64 g, struct raw_go_stacks *go)
{
	__u64 m = go_field(memory, g, G_M), g0 = go_field(memory, m, M_G0);

	if (!g0 || go_field(memory, g0, G_M) != m)
		return false;

	__u64 sp = go_field(memory, g0, G_SAVED_SP), low = go_field(memory, g0, G_STACK_LOW);
	__u64 high = go_field(memory, g0, G_STACK_HIGH);

	if (sp <= low || sp > high)
		return false;
	*go = (struct raw_go_stacks){ .m = m, .system = { low, high, sp } };
	for (__u64 dropped = 0; dropped <= 8; dropped += 8) {
		g = go_field(memory, m, M_CURRENT_G - dropped);
		if (go_field(memory, g, G_M) != m || go_field(memory, g, G_SAVED_SELF) != g)
			continue;
		go->goroutine.low = go_field(memory, g, G_STACK_LOW);
		go->goroutine.high = go_field(memory, g, G_STACK_HIGH);
		go->goroutine.saved_sp = go_field(memory, g, G_SAVED_SP);
		go->saved_pc = go_field(memory, g, G_SAVED_PC);
		go->saved_link = go_field(memory, g, G_SAVED_LINK - dropped);
		break;
	}
	return true;
}
