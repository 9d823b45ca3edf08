#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "stacks/perf_map.h"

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

static void a_huge_file_is_refused(void **state)
{
	(void)state;
	assert_int_equal(ftruncate(fd, 1LL << 40), 0);
	assert_false(perf_map_update(map, fd));
	assert_true(perf_map_overflowed(map));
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
		TEST(a_huge_file_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
