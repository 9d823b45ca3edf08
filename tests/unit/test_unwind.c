/* Unwinds this program's own stacks, where the right answer is in the source. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "own_stack.h"
#include "stacks/symbolize.h"
#include "stacks/unwind/arch.h"

#define OWN_FRAME __attribute__((noinline))
#define NOT_A_TAIL_CALL() __asm__ volatile("" ::: "memory")

enum {
	CAPACITY = 1024
};

static struct spaces *spaces;
static struct space *space;
static struct stack_copy copy;
static struct unwound_frame frames[CAPACITY];
static size_t count;
static bool whole;

static int attach(void **state)
{
	(void)state;
	spaces = spaces_create(&(struct spaces_listener){ 0 });
	space = spaces_attach(spaces, getpid());
	return 0;
}

static int detach(void **state)
{
	(void)state;
	spaces_destroy(spaces);
	return 0;
}

/* ";innermost;...;outermost;" */
static const char *unwind(void)
{
	static char text[1 << 16];
	size_t length = 0;

	count = space_unwind(space, &copy, frames, CAPACITY, &whole);
	for (size_t i = 0; i < count; i++) {
		struct location found[8];
		size_t depth = space_locate(space, frames[i].address, found, 8);

		for (size_t j = 0; j < depth; j++)
			length += snprintf(text + length, sizeof(text) - length, ";%s",
					   found[j].name);
	}
	snprintf(text + length, sizeof(text) - length, ";");
	return text;
}

static void assert_holds(const char *stack, const char *part)
{
	if (!strstr(stack, part))
		fail_msg("%s is not in %s", part, stack);
}

static inline __attribute__((always_inline)) void inlined(void)
{
	own_stack_copy(&copy);
	NOT_A_TAIL_CALL();
}

static OWN_FRAME void inner(void)
{
	inlined();
}

static OWN_FRAME void outer(void)
{
	inner();
	NOT_A_TAIL_CALL();
}

static void the_main_thread_reaches_start(void **state)
{
	(void)state;
	outer();

	const char *stack = unwind();

	assert_holds(stack, ";own_stack_copy;inlined;inner;outer;the_main_thread_reaches_start;");
	assert_holds(stack, ";main;");
	assert_holds(stack, ";__libc_start_main;_start;");
	assert_true(whole);
	assert_int_equal(frames[count - 1].rule.kind, UNWIND_RULE_OUTERMOST);
}

static void *thread_body(void *unused)
{
	outer();
	return unused;
}

static void another_thread_is_whole(void **state)
{
	pthread_t thread;

	(void)state;
	assert_int_equal(pthread_create(&thread, NULL, thread_body, NULL), 0);
	pthread_join(thread, NULL);
	assert_holds(unwind(), ";outer;thread_body;");
	assert_true(whole);
}

static uint64_t word_at(uint64_t address)
{
	uint64_t word;

	assert_in_range(address, copy.pieces[0].address,
			copy.pieces[0].address + copy.pieces[0].size - 8);
	memcpy(&word, copy.pieces[0].bytes + (address - copy.pieces[0].address), 8);
	return word;
}

static void the_simple_rules_find_the_same_frames(void **state)
{
	(void)state;
	outer();
	unwind();

	uint64_t sp = copy.registers[REGISTER_SP], fp = copy.registers[REGISTER_FP];

	assert_true(whole && count > 3);
	for (size_t i = 0; i + 1 < count; i++) {
		struct unwind_rule rule = frames[i].rule;

		assert_in_range(rule.kind, UNWIND_RULE_FROM_SP, UNWIND_RULE_FROM_FP);
		sp = (rule.kind == UNWIND_RULE_FROM_SP ? sp : fp) + rule.cfa_offset;
		fp = rule.fp_offset ? word_at(sp + rule.fp_offset) : fp;
		assert_int_equal(arch_plain_address(word_at(sp + rule.return_offset)) - 1,
				 frames[i + 1].address);
	}
}

static void on_signal(int number)
{
	(void)number;
	outer();
	NOT_A_TAIL_CALL();
}

static void a_signal_frame_is_crossed_and_never_cached(void **state)
{
	size_t complex = 0;

	(void)state;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	raise(SIGUSR1);

	const char *stack = unwind();

	assert_holds(stack, ";outer;on_signal;");
	assert_holds(stack, ";raise;a_signal_frame_is_crossed_and_never_cached;");
	assert_true(whole);
	for (size_t i = 0; i < count; i++)
		complex += frames[i].rule.kind == UNWIND_RULE_COMPLEX;
	assert_int_equal(complex, 1);
}

static void a_short_copy_gives_a_true_prefix(void **state)
{
	static struct unwound_frame all[CAPACITY];

	(void)state;
	outer();
	unwind();

	size_t total = count;

	memcpy(all, frames, sizeof(all));
	for (copy.pieces[0].size = 0, whole = false; !whole; copy.pieces[0].size += 7) {
		count = space_unwind(space, &copy, frames, CAPACITY, &whole);
		assert_int_equal(whole, count == total);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(frames[i].address, all[i].address);
	}
	assert_int_equal(space_unwind(space, &copy, frames, total - 1, &whole), total - 1);
	assert_false(whole);
}

static OWN_FRAME void large_frame(void)
{
	char *volatile unused = __builtin_alloca(5 * 4096UL);

	(void)unused;
	outer();
	NOT_A_TAIL_CALL();
}

static void only_a_missing_page_that_is_needed_cuts_the_stack(void **state)
{
	enum {
		PAGE = 4096
	};

	(void)state;
	large_frame();

	uint8_t *bytes = (uint8_t *)copy.pieces[0].bytes;

	memset(bytes + 3L * PAGE, STACK_ABSENT_BYTE, PAGE);
	assert_holds(unwind(), ";outer;large_frame;");
	assert_true(whole);
	memset(bytes + 3L * PAGE, STACK_ABSENT_BYTE, copy.pieces[0].size - 3L * PAGE);
	assert_null(strstr(unwind(), ";main;"));
	assert_false(whole);
}

static void a_probed_return_address_is_repaired(void **state)
{
	(void)state;
	outer();
	unwind();

	uint64_t *words = (uint64_t *)copy.pieces[0].bytes, original = frames[2].address + 1;

	copy.trampoline = 0x7fffffffe000;
	for (size_t i = 0; i < copy.pieces[0].size / 8; i++)
		if (arch_plain_address(words[i]) == original)
			words[i] = copy.trampoline;
	assert_string_equal(unwind(), ";own_stack_copy;inlined;inner;");
	copy.returns = &original;
	copy.return_count = 1;
	assert_holds(unwind(), ";inner;outer;a_probed_return_address_is_repaired;");
	assert_true(whole);
}

static void call_through(const char *code, size_t size)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*generated)(void (*)(void)) = (void (*)(void (*)(void)))page;

	memcpy(page, code, size);
	__builtin___clear_cache(page, page + size);
	generated(outer);
	spaces_attach(spaces, getpid());
	munmap(page, 4096);
}

static void generated_code_is_crossed_by_its_frame_pointer(void **state)
{
#ifdef __x86_64__
	static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3";
#else
	static const char code[] = "\xfd\x7b\xbd\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6"
				   "\xfd\x7b\xc3\xa8\xc0\x03\x5f\xd6";
#endif

	(void)state;
	call_through(code, sizeof(code));

	const char *stack = unwind();

	assert_holds(stack, ";outer;[jit]+0x");
	assert_holds(stack, ";call_through;generated_code_is_crossed_by_its_frame_pointer;");
	assert_true(whole);
}

#ifdef __x86_64__
static void generated_code_without_a_frame_never_skips_its_caller(void **state)
{
	enum {
		LEAF = 11
	};
	/* "push %rbp; mov %rsp, %rbp; call leaf; leave; ret; leaf: nop; jmp *%rdi" */
	static const char code[] = "\x55\x48\x89\xe5\xe8\x02\0\0\0\xc9\xc3\x90\xff\xe7";
	AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", getpid());
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t caller = 0;

	(void)state;
	memcpy(page, code, sizeof(code));
	((void (*)(void (*)(void)))page)(outer);
	spaces_attach(spaces, getpid());
	unwind();
	while (frames[caller].address - (uintptr_t)page >= 4096)
		assert_true(++caller < count);
	copy.pc = (uintptr_t)page + LEAF + 1;
	copy.registers[REGISTER_SP] = frames[caller].sp - 8;
	copy.registers[REGISTER_FP] = frames[caller].fp;
	unwind();
	assert_int_equal(count, 1);
	assert_false(whole);

	FILE *map = fopen(path, "w");

	fprintf(map, "%p %x caller\n%p 3 leaf\n", page, LEAF, page + LEAF);
	fclose(map);
	spaces_refresh(spaces);
	unlink(path);
	assert_holds(unwind(), ";leaf;caller;generated_code_without_a_frame_never_skips");
	assert_true(whole);
	munmap(page, 4096);
}
#endif

static void an_address_in_no_mapping_is_one_unnamed_frame(void **state)
{
	(void)state;
	outer();
	copy.pc = 0x1000;
	assert_string_equal(unwind(), ";[unknown]+0x1000;");
	assert_false(whole);
	assert_int_equal(frames[0].rule.kind, UNWIND_RULE_COMPLEX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_main_thread_reaches_start),
		cmocka_unit_test(another_thread_is_whole),
		cmocka_unit_test(the_simple_rules_find_the_same_frames),
		cmocka_unit_test(a_signal_frame_is_crossed_and_never_cached),
		cmocka_unit_test(a_short_copy_gives_a_true_prefix),
		cmocka_unit_test(only_a_missing_page_that_is_needed_cuts_the_stack),
		cmocka_unit_test(a_probed_return_address_is_repaired),
		cmocka_unit_test(generated_code_is_crossed_by_its_frame_pointer),
#ifdef __x86_64__
		cmocka_unit_test(generated_code_without_a_frame_never_skips_its_caller),
#endif
		cmocka_unit_test(an_address_in_no_mapping_is_one_unnamed_frame),
	};
	int failed = cmocka_run_group_tests(tests, attach, detach);

	NOT_A_TAIL_CALL();
	return failed;
}
