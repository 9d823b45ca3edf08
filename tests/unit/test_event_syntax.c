#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <linux/perf_event.h>

#include "base/vec.h"
#include "record/perf/event_syntax.h"

static struct event_group parse(const char *text)
{
	struct event_group group = { 0 };
	struct error *error = event_group_parse(&group, text);

	if (error)
		fail_msg("%s: %s", text, error->message);
	return group;
}

/* The numbers are those that `perf stat -vv -e NAME` prints. */
static void names_have_perfs_numbers(void **state)
{
	static const struct {
		const char *typed, *label;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{ "cycles", "cycles", 0, 0 },
		{ " CPU_Cycles\r\n", "cpu-cycles", 0, 0 },
		{ "instructions", "instructions", 0, 1 },
		{ "cache-misses", "cache-misses", 0, 3 },
		{ "branches", "branches", 0, 4 },
		{ "branch-misses", "branch-misses", 0, 5 },
		{ "ref-cycles", "ref-cycles", 0, 9 },
		{ "cpu-clock", "cpu-clock", 1, 0 },
		{ "faults", "faults", 1, 2 },
		{ "cs", "cs", 1, 3 },
		{ "major-faults", "major-faults", 1, 6 },
		{ "L1-dcache-loads", "L1-dcache-loads", 3, 0 },
		{ "l1d-miss", "L1-dcache-load-misses", 3, 0x10000 },
		{ "L1-icache-load-misses", "L1-icache-load-misses", 3, 0x10001 },
		{ "llc-store-misses", "LLC-store-misses", 3, 0x10102 },
		{ "dTLB-prefetches", "dTLB-prefetches", 3, 0x203 },
		{ "branch-load-misses", "branch-load-misses", 3, 0x10005 },
		{ "node-write", "node-stores", 3, 0x106 },
		{ "r1A8", "r1a8", 4, 0x1a8 },
		{ "r0xffffffffffffffff", "rffffffffffffffff", 4, UINT64_MAX },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct event_group group = parse(cases[i].typed);

		assert_int_equal(group.count, 1);
		assert_string_equal(group.events[0].label, cases[i].label);
		assert_int_equal(group.events[0].event.type, cases[i].type);
		assert_int_equal(group.events[0].event.config, cases[i].config);
	}
}

static void groups_and_modifiers(void **state)
{
	static const struct {
		const char *typed, *labels[3];
		size_t part_count;
	} cases[] = {
		{ "cycles:U", { "cycles:u" }, 1 },
		{ "cycles:pkp", { "cycles:kpp" }, 1 },
		{ "cycles:P:u", { "cycles:uP" }, 1 },
		{ "{cycles}", { "cycles" }, 1 },
		{ " { cycles , instructions : k } ", { "cycles", "instructions:k" }, 1 },
		{ "{cycles:pp,instructions}:uS", { "cycles:upp", "instructions:u" }, 1 },
		{ "cycles:u,cycles:k", { "cycles:u", "cycles:k" }, 2 },
		{ "cs,{cycles,faults}:u", { "cs", "cycles:u", "faults:u" }, 2 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct event_group group = parse(cases[i].typed);

		assert_int_equal(group.part_count, cases[i].part_count);
		for (size_t j = 0; j < ARRAY_SIZE(cases[i].labels); j++)
			assert_string_equal(group.events[j].label, cases[i].labels[j] ?: "");
	}
}

static void mistakes_are_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "cylces", "did you mean cycles?" },
		{ "pagefaults", "did you mean page-faults?" },
		{ "L1-dcache-load-mises", "did you mean L1-dcache-load-misses?" },
		{ "xyzzy-plugh", "the nearest name is" },
		{ "LLC-", "unknown event" },
		{ "r", "unknown event" },
		{ "r10000000000000000", "unknown event" },
		{ "", "expected an event at the end" },
		{ "{}", "expected an event before '}'" },
		{ "{cycles,", "expected an event at the end" },
		{ "{cycles,,cs}", "expected an event before ',cs}'" },
		{ "{cycles,cs", "expected ',' or '}' at the end" },
		{ "{{cycles}}", "expected an event before '{cycles}}'" },
		{ "cycles}", "before '}'" },
		{ "cycles cs", "before 'cs'" },
		{ "cycles:", "expected a modifier" },
		{ "cycles:x", "unknown modifier ':x'" },
		{ "cycles:pppp", "the most precise is :ppp" },
		{ "sched:sched_switch", "tracepoints are not supported" },
		{ "cpu/event=0x3c,umask=0/", "raw code" },
		{ "{cycles,CYCLES}", "cycles is given twice" },
		{ "{r1,r2,r3,r4,r5,r6,r7,r8,r9}", "at most 8" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct event_group group = { 0 };
		struct error *error = event_group_parse(&group, cases[i][0]);

		if (!error || !error->usage || !strstr(error->message, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], error ? error->message : "accepted");
		error_destroy(error);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_have_perfs_numbers),
		cmocka_unit_test(groups_and_modifiers),
		cmocka_unit_test(mistakes_are_explained),
	};

	return cmocka_run_group_tests_name("event syntax", tests, NULL, NULL);
}
