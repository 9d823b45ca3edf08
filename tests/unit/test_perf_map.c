#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "stacks/process/jit_names.h"
#include "stacks/process/perf_map.h"

static struct perf_map *map;
static int fd;

static int create(void **state)
{
	(void)state;
	map = perf_map_create();
	fd = memfd_create("map", 0);
	return 0;
}

static int destroy(void **state)
{
	(void)state;
	perf_map_destroy(map);
	return close(fd);
}

static bool append(const char *text)
{
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	return perf_map_update(map, fd);
}

static void every_runtimes_spelling_is_read(void **state)
{
	(void)state;
	append("\xef\xbb\xbf"
	       "1000 10 JS:*f /a b.js:1:2\n"
	       "0x0000000000002000 0x0000000000000010 void A.b(int, long)\r\n"
	       "  3A00\t1F \t py::f:/x.py  \n");
	assert_string_equal(perf_map_find(map, 0x100f), "JS:*f /a b.js:1:2");
	assert_string_equal(perf_map_find(map, 0x2000), "void A.b(int, long)");
	assert_string_equal(perf_map_find(map, 0x3a1e), "py::f:/x.py");
	assert_null(perf_map_find(map, 0x1010));
	assert_null(perf_map_find(map, 0xfff));
}

static void damaged_lines_cost_only_themselves(void **state)
{
	AUTO_FREE char *endless = xasprintf("10 10 %0200000d 50 10 tail\n", 0);

	(void)state;
	append("junk\n\n20\n20 10\n20 0 empty\n-20 10 negative\n0 ffffffffffffffff all\n2z 1 z\n");
	append(endless);
	append("70 10 good\n");
	for (uint64_t address = 0; address < 0x70; address++)
		assert_null(perf_map_find(map, address));
	assert_string_equal(perf_map_find(map, 0x70), "good");
}

static void a_half_written_line_waits_for_its_end(void **state)
{
	(void)state;
	assert_false(append("10 10 fir"));
	assert_null(perf_map_find(map, 0x10));
	assert_true(append("st\n20 10 last"));
	assert_string_equal(perf_map_find(map, 0x10), "first");
	assert_true(append(""));
	assert_string_equal(perf_map_find(map, 0x20), "last");
	assert_false(append(""));
}

static void new_code_replaces_all_that_it_overlaps(void **state)
{
	(void)state;
	append("10 10 a\n20 10 b\n30 10 c\n18 10 d\n");
	assert_null(perf_map_find(map, 0x10));
	assert_string_equal(perf_map_find(map, 0x27), "d");
	assert_null(perf_map_find(map, 0x28));
	assert_string_equal(perf_map_find(map, 0x30), "c");
}

static void a_rewritten_file_is_read_afresh(void **state)
{
	(void)state;
	append("10 10 old\n");
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_true(append("20 10 new\n30 10 more\n"));
	assert_null(perf_map_find(map, 0x10));
	assert_string_equal(perf_map_find(map, 0x20), "new");
}

static void a_line_cut_by_its_writers_buffer_is_no_name(void **state)
{
	static const char start[] = "\n10 10 get_user";
	AUTO_FREE char *buffer = xasprintf("%4096s", start);

	(void)state;
	append(buffer);
	append("");
	assert_null(perf_map_find(map, 0x10));
	assert_true(append("_by_id\n"));
	assert_string_equal(perf_map_find(map, 0x10), "get_user_by_id");
}

static void a_long_file_gives_no_name_that_its_rest_may_replace(void **state)
{
	(void)state;
	append("10 10 stale\n");
	assert_true(lseek(fd, 100 << 20, SEEK_CUR) > 0);
	append("\n10 10 right\n");
	assert_null(perf_map_find(map, 0x10));
	assert_true(append(""));
	assert_string_equal(perf_map_find(map, 0x10), "right");
}

static void the_oldest_names_give_way_when_memory_is_full(void **state)
{
	(void)state;
	append("10 10 stale\n20 10 oldest\n");
	for (int i = 1; i < JIT_NAMES_MEMORY_LIMIT / 3000; i++)
		dprintf(fd, "%x00 10 %04000d\n", i, 0);
	for (append("10 10 right\n"); append("");)
		;
	assert_true(perf_map_overflowed(map));
	assert_string_equal(perf_map_find(map, 0x10), "right");
	assert_null(perf_map_find(map, 0x20));
}

static void a_huge_file_is_refused_with_the_names_read_before(void **state)
{
	(void)state;
	append("10 10 stale\n");
	assert_int_equal(ftruncate(fd, 1LL << 40), 0);
	assert_true(perf_map_update(map, fd));
	assert_true(perf_map_overflowed(map));
	assert_null(perf_map_find(map, 0x10));
	assert_false(perf_map_update(map, fd));
}

static void names_agree_with_a_table_of_every_address(void **state)
{
	enum {
		ADDRESSES = 4000,
		LONGEST = 6
	};
	static int line_at[ADDRESSES + 3 * LONGEST];
	unsigned seed = 1;

	(void)state;
	for (int line = 1; line < 8000; line++) {
		int start = LONGEST + rand_r(&seed) % ADDRESSES, size = 1 + rand_r(&seed) % LONGEST;
		AUTO_FREE char *text = xasprintf("%x %x %d\n", start, size, line);

		for (int at = start; at < start + size; at++) {
			for (int near = at - LONGEST, old = line_at[at]; near <= at + LONGEST;
			     near++)
				if (line_at[near] == old)
					line_at[near] = 0;
			line_at[at] = line;
		}
		append(text);
		for (int at = start - LONGEST; at < start + size + LONGEST; at++)
			assert_int_equal(strtol(perf_map_find(map, at) ?: "0", NULL, 10),
					 line_at[at]);
	}
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, create, destroy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_runtimes_spelling_is_read),
		TEST(damaged_lines_cost_only_themselves),
		TEST(a_half_written_line_waits_for_its_end),
		TEST(new_code_replaces_all_that_it_overlaps),
		TEST(a_rewritten_file_is_read_afresh),
		TEST(a_line_cut_by_its_writers_buffer_is_no_name),
		TEST(a_long_file_gives_no_name_that_its_rest_may_replace),
		TEST(the_oldest_names_give_way_when_memory_is_full),
		TEST(a_huge_file_is_refused_with_the_names_read_before),
		TEST(names_agree_with_a_table_of_every_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
