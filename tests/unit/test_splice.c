/* Where managed frames stand among the native ones. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/memory.h"
#include "record/decode/splice.h"

#include <cmocka.h>

enum {
	OTHER = 1,
	LOOP = 2 /* the interpreter's */
};

static bool runs_frames(void *state, uint64_t address)
{
	(void)state;
	return address == LOOP;
}

static const struct runtime_reader reader = { .runs_frames = runs_frames };
static const struct managed managed = { .reader = &reader };
static const uint64_t addresses[] = { OTHER, LOOP, OTHER, LOOP, OTHER, LOOP, OTHER };

/* The frames have these places, and the native ones those stack pointers. */
static void expect(const uint64_t *sps, bool whole, const uint64_t *places, const size_t *expected,
		   size_t count)
{
	struct native_frame natives[ARRAY_SIZE(addresses)];
	struct raw_managed_frame frames[4];
	size_t hosts[ARRAY_SIZE(frames)];

	for (size_t i = 0; i < ARRAY_SIZE(natives); i++)
		natives[i] = (struct native_frame){ addresses[i], .sp = sps[i] };
	for (size_t i = 0; i < count; i++)
		frames[i] = (struct raw_managed_frame){ .code = 1, .place = places[i] };
	splice_place_by_address(frames, count, natives, ARRAY_SIZE(natives), whole);
	splice_find_hosts(&managed, (struct native_stack){ addresses, ARRAY_SIZE(natives), whole },
			  frames, count, hosts);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(hosts[i], expected[i]);
}

static const uint64_t rising[] = { 100, 200, 300, 400, 500, 600, 700 };

static void frames_go_by_their_stack_address(void **state)
{
	(void)state;
	expect(rising, true, (uint64_t[]){ RAW_PLACE_SAME, 299, 400, 650 },
	       (size_t[]){ 1, 1, 3, 5 }, 4);
}

static void a_frame_beyond_a_cut_stack_is_outermost(void **state)
{
	(void)state;
	expect(rising, false, (uint64_t[]){ 250, 900 }, (size_t[]){ 1, 7 }, 2);
}

static void a_signal_stack_may_lie_higher(void **state)
{
	(void)state;
	expect((uint64_t[]){ 9100, 9200, 9300, 400, 500, 600, 700 }, true, (uint64_t[]){ 450, 650 },
	       (size_t[]){ 3, 5 }, 2);
}

static void a_wrong_address_keeps_the_order(void **state)
{
	(void)state;
	expect(rising, true, (uint64_t[]){ 450, 50, 650 }, (size_t[]){ 3, 3, 5 }, 3);
}

static void frames_without_an_address_pair_up_from_the_end_that_is_there(void **state)
{
	const uint64_t in_turn[] = { RAW_PLACE_IN_TURN, RAW_PLACE_IN_TURN };

	(void)state;
	expect(rising, true, in_turn, (size_t[]){ 3, 5 }, 2);
	expect(rising, false, in_turn, (size_t[]){ 1, 3 }, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_go_by_their_stack_address),
		cmocka_unit_test(a_frame_beyond_a_cut_stack_is_outermost),
		cmocka_unit_test(a_signal_stack_may_lie_higher),
		cmocka_unit_test(a_wrong_address_keeps_the_order),
		cmocka_unit_test(frames_without_an_address_pair_up_from_the_end_that_is_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
