/* The containers and shortcuts that make readers fast, each against the plain way. */
#include <inttypes.h>
#include <sys/stat.h>

#include "analysis/scan/list_arena.h"
#include "base/budget.h"
#include "base/map.h"
#include "base/text_stream.h"
#include "output/json.h"
#include "scan_support.h"
#include "store_support.h"

TEST(an_arena_gives_each_list_back_in_order)
{
	enum {
		LISTS = 300
	};
	struct list_arena arena = { .item_bytes = 3 * sizeof(uint64_t) };
	size_t counts[LISTS + 1] = { 0 };
	uint64_t seed = 1;

	/* Enough for the mapping to grow; low lists get many items, and odd ones none. */
	for (int i = 0; i < 200000; i++) {
		uint32_t list = seeded_random(&seed) % (1 + seeded_random(&seed) % LISTS) & ~1U;
		const uint64_t item[] = { list, counts[list]++, ~(uint64_t)list };

		memcpy(list_arena_add(&arena, list), item, sizeof(item));
	}
	list_arena_arrange(&arena);
	for (uint32_t list = 0; list <= LISTS; list++) {
		size_t count;
		const uint64_t *items = list_arena_list(&arena, list, &count);

		assert_int_equal(count, counts[list]);
		for (size_t i = 0; i < count; i++)
			assert_memory_equal(&items[3 * i],
					    ((uint64_t[]){ list, i, ~(uint64_t)list }),
					    arena.item_bytes);
	}
	list_arena_deinit(&arena);
}

static void assert_numbers_as_printf(uint64_t whole, double fraction)
{
	AUTO_FREE char *text = NULL;
	AUTO_FREE char *expected =
		xasprintf("%" PRIu64 "\n%.15g\n%012" PRIu64, whole, fraction, whole);
	struct json json = { .out = text_stream_open(&text) };

	json_uint(&json, NULL, whole);
	json_double(&json, NULL, fraction);
	write_buffer_number(&json.buffer, json.out, whole, 12, '0');
	write_buffer_flush(&json.buffer, json.out);
	fclose(json.out);
	assert_string_equal(text, expected);
}

TEST(numbers_read_as_printf_writes_them)
{
	uint64_t power = 1;

	for (int digits = 0; digits < 20; digits++, power *= 10) {
		assert_numbers_as_printf(power, (double)power / 1e6);
		assert_numbers_as_printf(power - 1, (double)(power - 1) / 1e6);
	}
	for (uint64_t i = 0; i < 20000; i++) {
		uint64_t number = hash_mix(0, i) >> i % 64;

		assert_numbers_as_printf(number, (double)number / (i % 3 ? 1e6 : 7e3));
	}
}

TEST(the_lowest_memory_limit_above_a_cgroup_counts)
{
	static const char *const limits[][2] = { { "a", "3000\n" },
						 { "a/b", "max\n" },
						 { "a/b/c", "5000\n" } };
	struct synthetic *s = synthetic_create();
	const char *path = synthetic_path(s);
	AUTO_FREE char *mount = xstrndup(path, strrchr(path, '/') - path);

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		AUTO_FREE char *folder = xasprintf("%s/%s", mount, limits[i][0]);
		AUTO_FREE char *file = xasprintf("%s/memory.max", folder);

		assert_int_equal(mkdir(folder, 0700), 0);
		save_bytes(file, limits[i][1], strlen(limits[i][1]));
	}
	assert_int_equal(cgroup_memory_limit(mount, "/a/b/c"), 3000);
	assert_int_equal(cgroup_memory_limit(mount, "/"), UINT64_MAX);
	assert_int_equal(cgroup_memory_limit(mount, "/other"), UINT64_MAX);
	synthetic_destroy(s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_arena_gives_each_list_back_in_order),
		cmocka_unit_test(numbers_read_as_printf_writes_them),
		cmocka_unit_test(the_lowest_memory_limit_above_a_cgroup_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
