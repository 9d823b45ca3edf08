/* Who is taught which unwind rules. The processes and their files do not exist. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/units.h"
#include "record/bpf/unwind_cache.h"
#include "record/decode/processes.h"

enum {
	PARENT = 1 << 30, /* above any pid_max */
	CHILD,
	SIBLING,
	PROGRAM = 0x10000000,
	PLUGIN = 0x20000000,
	FAMILY = 7,
};

static struct feed feed;
static struct processes processes;
static struct raw_rule_bucket *table;

static struct raw_identity identity_of(uint32_t pid)
{
	return (struct raw_identity){ .space = hash_mix(0, pid),
				      .family = hash_mix(0, FAMILY),
				      .pid = pid };
}

static struct process_rules *process_rules_of(uint32_t pid)
{
	struct raw_identity task = identity_of(pid);

	return &processes_of(&processes, &task)->rules;
}

static void map_file(uint32_t pid, uint64_t start, const char *path)
{
	processes_map(&processes, pid, &(struct mapping){ start, 0x1000, .path = path });
}

static void teach(uint32_t pid, uint64_t address, int32_t frame_size)
{
	struct unwound_frame frame = { address,
				       .rule = { UNWIND_RULE_FROM_SP, frame_size, -8, 0 } };

	unwind_cache_add(&processes.unwind_cache, process_rules_of(pid), &frame, 1);
}

/* The frame size that the BPF programs would find, or 0. */
static int32_t looked_up(uint32_t pid, uint64_t address)
{
	uint64_t tokens[] = { identity_of(pid).family, identity_of(pid).space };

	for (size_t i = 0; i < ARRAY_SIZE(tokens); i++) {
		uint64_t key = address ^ tokens[i];
		const struct raw_rule_entry *ways = table[raw_rule_bucket_of(key)].ways;

		for (int way = 0; way < RAW_RULE_WAYS; way++)
			if (ways[way].check == raw_rule_check(key, ways[way].rule))
				return (union raw_rule){ .bits = ways[way].rule }
					       .cfa_offset_and_kind /
				       4;
	}
	return 0;
}

static int create(void **state)
{
	(void)state;
	table = xcalloc(1 << RAW_RULE_BUCKET_BITS, sizeof(*table));
	feed_init(&feed);
	processes_init(&processes, &feed, table, NULL);
	process_rules_of(PARENT);
	map_file(PARENT, PROGRAM, "/none/program");
	processes_fork(&processes, PARENT, CHILD);
	processes_fork(&processes, PARENT, SIBLING);
	return 0;
}

static int destroy(void **state)
{
	(void)state;
	processes_deinit(&processes);
	feed_deinit(&feed);
	free(table);
	return 0;
}

static void a_sibling_knows_what_a_child_has_learnt(void **state)
{
	(void)state;
	teach(CHILD, PROGRAM + 1, 32);
	process_rules_of(SIBLING);
	assert_int_equal(looked_up(SIBLING, PROGRAM + 1), 32);
}

static void code_loaded_after_the_fork_is_taught_apart(void **state)
{
	(void)state;
	map_file(CHILD, PLUGIN, "/none/one");
	teach(CHILD, PLUGIN + 1, 32);
	assert_int_equal(looked_up(SIBLING, PLUGIN + 1), 0);
	map_file(SIBLING, PLUGIN, "/none/other");
	teach(SIBLING, PLUGIN + 1, 64);
	assert_int_equal(looked_up(CHILD, PLUGIN + 1), 32);
	assert_int_equal(looked_up(SIBLING, PLUGIN + 1), 64);
}

static void assert_withdrawn(void)
{
	uint64_t addresses[] = { PROGRAM + 1, PROGRAM + 2 };

	assert_int_equal(looked_up(SIBLING, PROGRAM + 1), 0);
	assert_int_equal(process_rules_trusted_frames(process_rules_of(SIBLING), 0, addresses, 2),
			 1);
	assert_int_equal(
		process_rules_trusted_frames(process_rules_of(SIBLING), UINT64_MAX, addresses, 2),
		2);
	teach(CHILD, PROGRAM + 1, 32);
	assert_int_equal(looked_up(CHILD, PROGRAM + 1), 32);
	assert_int_equal(looked_up(SIBLING, PROGRAM + 1), 0);
}

static void a_member_that_replaces_shared_code_ends_the_sharing(void **state)
{
	(void)state;
	process_rules_of(SIBLING);
	teach(CHILD, PROGRAM + 1, 32);
	map_file(SIBLING, PROGRAM, "/none/other");
	assert_withdrawn();
}

static void so_does_one_that_is_met_only_afterwards(void **state)
{
	(void)state;
	teach(CHILD, PROGRAM + 1, 32);
	map_file(SIBLING, PROGRAM, "/none/other");
	process_rules_of(SIBLING);
	assert_withdrawn();
}

static void even_if_all_others_have_gone_by_then(void **state)
{
	(void)state;
	teach(CHILD, PROGRAM + 1, 32);
	processes_exec(&processes, PARENT);
	processes_exec(&processes, CHILD);
	map_file(SIBLING, PROGRAM, "/none/other");
	process_rules_of(SIBLING);
	assert_int_equal(looked_up(SIBLING, PROGRAM + 1), 0);
}

static void an_exec_takes_nothing_from_the_family(void **state)
{
	(void)state;
	process_rules_of(SIBLING);
	teach(CHILD, PROGRAM + 1, 32);
	processes_exec(&processes, SIBLING);
	map_file(SIBLING, PROGRAM, "/none/other");
	process_rules_of(SIBLING);
	assert_int_equal(looked_up(PARENT, PROGRAM + 1), 32);
}

#define IN_FAMILY(test) cmocka_unit_test_setup_teardown(test, create, destroy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FAMILY(a_sibling_knows_what_a_child_has_learnt),
		IN_FAMILY(code_loaded_after_the_fork_is_taught_apart),
		IN_FAMILY(a_member_that_replaces_shared_code_ends_the_sharing),
		IN_FAMILY(so_does_one_that_is_met_only_afterwards),
		IN_FAMILY(even_if_all_others_have_gone_by_then),
		IN_FAMILY(an_exec_takes_nothing_from_the_family),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
