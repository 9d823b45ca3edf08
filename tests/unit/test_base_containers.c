#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/heap.h"
#include "base/map.h"
#include "base/vec.h"

static void empty_map_has_nothing(void **state)
{
	struct map map = { 0 };

	(void)state;
	assert_int_equal(map_get(&map, 0), 0);
	assert_null(map_get_pointer(&map, 7));
	assert_null(map_next(&map, NULL));
	map_remove(&map, 7);
	assert_int_equal(map.count, 0);
}

/* Few keys and many removals, so that runs collide, wrap around and close up. */
static void map_agrees_with_an_array(void **state)
{
	enum {
		KEYS = 190
	};
	uint64_t model[KEYS] = { 0 };
	struct map map = { 0 };
	unsigned seed = 1;

	(void)state;
	for (uint64_t step = 1; step <= 5000; step++) {
		uint64_t key = rand_r(&seed) % KEYS;
		size_t present = 0, visited = 0;

		model[key] = rand_r(&seed) % 4 ? step : 0;
		if (model[key])
			map_put(&map, key << 32, step);
		else
			map_remove(&map, key << 32);

		for (uint64_t i = 0; i < KEYS; i++) {
			assert_int_equal(map_get(&map, i << 32), model[i]);
			present += model[i] != 0;
		}
		map_for_each(entry, &map) {
			assert_int_equal(entry->value, model[entry->key >> 32]);
			visited++;
		}
		assert_int_equal(map.count, present);
		assert_int_equal(visited, present);
	}
	map_deinit(&map);
}

/* Nearly full, so that runs wrap around the end of the table. */
static void sweep_meets_each_key_once_while_removing(void **state)
{
	enum {
		KEYS = 48
	};

	(void)state;
	for (unsigned round = 0, seed = 1; round < 500; round++) {
		unsigned visits[KEYS] = { 0 };
		struct map map = { 0 };
		size_t kept = 0;

		for (uint64_t i = 0; i < KEYS; i++)
			map_put(&map, key_of_two(round + 1, i), i + 1);
		map_sweep(sweep, &map) {
			visits[sweep.entry.value - 1]++;
			if (rand_r(&seed) % 2)
				map_remove(&map, sweep.entry.key);
			else
				kept++;
		}
		for (size_t i = 0; i < KEYS; i++)
			assert_int_equal(visits[i], 1);
		assert_int_equal(map.count, kept);
		map_deinit(&map);
	}
}

static void map_keeps_pointers_under_extreme_keys(void **state)
{
	struct map map = { 0 };
	int first, last;

	(void)state;
	map_put_pointer(&map, 0, &first);
	map_put_pointer(&map, UINT64_MAX, &last);
	assert_ptr_equal(map_get_pointer(&map, 0), &first);
	assert_ptr_equal(map_get_pointer(&map, UINT64_MAX), &last);
	map_deinit(&map);
}

static void hash_depends_on_each_byte_and_the_length(void **state)
{
	char bytes[19] = { 0 };
	uint64_t whole = hash_bytes(0, bytes, sizeof(bytes));

	(void)state;
	for (size_t i = 0; i < sizeof(bytes); i++) {
		assert_int_not_equal(hash_bytes(0, bytes, i), whole);
		bytes[i] = 1;
		assert_int_not_equal(hash_bytes(0, bytes, sizeof(bytes)), whole);
		bytes[i] = 0;
	}
}

static int compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void vec_grows_and_sorts(void **state)
{
	VEC(int) numbers = { 0 };
	int expected = 0;

	(void)state;
	vec_for_each(number, &numbers)
		fail();
	for (int i = 999; i > 0; i--)
		vec_push(&numbers, i);
	assert_int_equal(*vec_add(&numbers), 0);
	vec_sort(&numbers, compare_ints);
	vec_for_each(number, &numbers)
		assert_int_equal(*number, expected++);
	assert_int_equal(expected, 1000);
	vec_deinit(&numbers);
	assert_int_equal(numbers.count, 0);
}

static void vec_takes_its_own_item_while_growing(void **state)
{
	VEC(int) numbers = { 0 };

	(void)state;
	vec_push(&numbers, 42);
	for (int i = 0; i < 100; i++)
		vec_push(&numbers, numbers.items[i]);
	assert_int_equal(numbers.items[100], 42);
	vec_deinit(&numbers);
}

static bool is_less(const int *a, const int *b)
{
	return *a < *b;
}

static void heap_gives_its_items_in_order(void **state)
{
	VEC(int) heap = { 0 };

	(void)state;
	heap_build(&heap, is_less);
	for (int i = 0; i < 101; i++)
		vec_push(&heap, i * 37 % 101 / 2);
	heap_build(&heap, is_less);
	for (int i = 0; i < 101; i++) {
		assert_int_equal(heap.items[0], i / 2);
		heap.items[0] = heap.items[--heap.count];
		heap_sift_down(&heap, 0, is_less);
	}
	vec_deinit(&heap);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(empty_map_has_nothing),
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(sweep_meets_each_key_once_while_removing),
		cmocka_unit_test(map_keeps_pointers_under_extreme_keys),
		cmocka_unit_test(hash_depends_on_each_byte_and_the_length),
		cmocka_unit_test(vec_grows_and_sorts),
		cmocka_unit_test(vec_takes_its_own_item_while_growing),
		cmocka_unit_test(heap_gives_its_items_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
