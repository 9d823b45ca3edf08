#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "stacks/elf/bytes.h"
#include "stacks/symbolize.h"
#include "stacks/symbols/demangle.h"

static void symbols_read_as_in_the_source(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN4shop4Cart3addEi", "shop::Cart::add" },
		{ "_ZN4shop4Cart3addEi.isra.0.cold", "shop::Cart::add" },
		{ "_Z3maxIiET_S0_S0_", "max<int>" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
		{ "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
		  "app::main::{{closure}}" },
		{ "_ZN47_$LT$r..part..Thing$u20$as$u20$r..cold..Run$GT$3run17h0123456789abcdefE."
		  "cold",
		  "<r::part::Thing as r::cold::Run>::run" },
		{ "_RNvNtCs1234_3app5store4load", "app::store::load" },
		{ "pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait" },
		{ "__GI___lll_lock_wait", "__lll_lock_wait" },
		{ "parse.constprop.3", "parse" },
		{ "main.partition", "main.partition" },
		{ "_Znot mangled", "_Znot mangled" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = demangle(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void long_parameters_do_not_keep_a_name_mangled(void **state)
{
	AUTO_FREE char *symbol = xasprintf("_ZN4shop4Cart3addE2000T%01999d", 0);
	AUTO_FREE char *name = demangle(symbol);

	(void)state;
	assert_string_equal(name, "shop::Cart::add");
}

static void only_suffixes_mark_a_piece_of_a_function(void **state)
{
	(void)state;
	assert_true(symbol_is_piece("parse.cold"));
	assert_true(symbol_is_piece("parse.isra.0.part.1"));
	assert_false(symbol_is_piece("parse.isra.0"));
	assert_false(symbol_is_piece("_ZN23_$LT$r..coldstore..part..T$GT$3runE"));
}

/* After `start`, which ends in the type numbered 1: types that each hold the one before twice. */
static char *doubled_sixty_times(const char *start, const char *end)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	AUTO_FREE char *symbol = xstrdup(start);

	for (int i = 1; i <= 60; i++) {
		AUTO_FREE char *shorter = symbol;
		AUTO_FREE char *last = xasprintf("S%c%c_", digits[i / 36], digits[i % 36]);

		symbol = xasprintf("%sS0_I%s%sE", shorter, last, last);
	}
	return xasprintf("%s%s", symbol, end);
}

static void a_name_that_doubles_sixty_times_is_cut(void **state)
{
	AUTO_FREE char *whole = doubled_sixty_times("_Z1fI1aIiiE", "Evv");
	AUTO_FREE char *name = demangle(whole);

	(void)state;
	assert_memory_equal(name, "f<a<int, int>, a<a<", strlen("f<a<int, int>, a<a<"));
	assert_int_equal(strlen(name), NAME_LENGTH_LIMIT);
}

static struct location locate(struct space *space, uint64_t address)
{
	struct location found[16];

	return found[space_locate(space, address, found, ARRAY_SIZE(found)) - 1];
}

static void the_public_alias_wins(void **state)
{
	static const char *const names[] = {
		"nanosleep", "read", "free", "open", "lseek", "fsync", "pthread_mutex_lock"
	};
	struct spaces *spaces = spaces_create(NULL);
	struct space *space = spaces_attach(spaces, getpid());
	void *libc = dlopen("libc.so.6", RTLD_NOW);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(locate(space, (uintptr_t)dlsym(libc, names[i]) + 1).name,
				    names[i]);
	spaces_destroy(spaces);
}

static long counters[8];

static void variables_are_named_with_their_offset(void **state)
{
	struct spaces *spaces = spaces_create(NULL);
	struct space *space = spaces_attach(spaces, getpid());

	(void)state;
	assert_string_equal(space_name_data(space, (uintptr_t)counters), "counters");
	assert_string_equal(space_name_data(space, (uintptr_t)&counters[5]), "counters+0x28");
	assert_null(space_name_data(space, (uintptr_t)spaces));
	spaces_destroy(spaces);
}

static void memory_where_a_library_was_has_none_of_its_names(void **state)
{
	void *library = dlopen("libformw.so.6", RTLD_NOW);
	uintptr_t address = (uintptr_t)dlsym(library, "TYPE_ALPHA");
	struct spaces *early = spaces_create(NULL), *late = spaces_create(NULL);
	struct space *space = spaces_attach(late, getpid());
	Dl_info info;

	(void)state;
	assert_string_equal(space_name_data(spaces_attach(early, getpid()), address), "TYPE_ALPHA");
	assert_true(dladdr((void *)address, &info));
	assert_int_equal(dlclose(library), 0);
	assert_null(space_name_data(space, address));
	assert_ptr_equal(mmap(info.dli_fbase, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			 info.dli_fbase);
	assert_null(space_name_data(space, address));
	spaces_destroy(early);
	spaces_destroy(late);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_read_as_in_the_source),
		cmocka_unit_test(long_parameters_do_not_keep_a_name_mangled),
		cmocka_unit_test(only_suffixes_mark_a_piece_of_a_function),
		cmocka_unit_test(a_name_that_doubles_sixty_times_is_cut),
		cmocka_unit_test(the_public_alias_wins),
		cmocka_unit_test(variables_are_named_with_their_offset),
		cmocka_unit_test(memory_where_a_library_was_has_none_of_its_names),
	};

	/* Yama would keep the helper from reading its parent. */
	prctl(PR_SET_PTRACER, getpid());
	return cmocka_run_group_tests(tests, NULL, NULL);
}
