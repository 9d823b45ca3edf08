/* The recorder's parts that need no kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/units.h"
#include "record/bpf/unwind_cache.h"
#include "record/common/feed.h"
#include "record/decode/object.h"
#include "record/decode/reason.h"
#include "record/overload/detail.h"
#include "record/overload/priority.h"
#include "record/threads/thread_table.h"

struct traits {
	struct kernel_trait frames[32];
	size_t count;
};

/* Function names, innermost first. */
static struct traits traits_of(const char *names)
{
	AUTO_FREE char *copy = xstrdup(names);
	struct traits traits = { 0 };

	for (char *rest = copy, *name; (name = strsep(&rest, " "));)
		traits.frames[traits.count++] = kernel_trait_of(name);
	return traits;
}

static void wakers_are_told_by_their_context(void **state)
{
	static const struct {
		const char *names;
		enum waker_kind kind;
		const char *source;
	} cases[] = {
		{ "try_to_wake_up futex_wake do_syscall_64", WAKER_THREAD, "" },
		{ "try_to_wake_up hrtimer_wakeup sysvec_apic_timer_interrupt do_syscall_64",
		  WAKER_TIMER, "" },
		{ "try_to_wake_up process_timeout __do_softirq kthread", WAKER_TIMER, "" },
		{ "try_to_wake_up bio_endio handle_irq_event do_syscall_64", WAKER_IRQ, "block" },
		{ "try_to_wake_up blk_done_softirq handle_softirqs el1_interrupt el0_svc",
		  WAKER_SOFTIRQ, "block" },
		{ "try_to_wake_up process_backlog net_rx_action __do_softirq __dev_queue_xmit "
		  "do_syscall_64",
		  WAKER_THREAD, "loopback" },
		/* A send that an interrupt landed on, or that ran a real device's softirq, is not
		   to blame. */
		{ "try_to_wake_up process_backlog net_rx_action __do_softirq common_interrupt "
		  "__dev_queue_xmit do_syscall_64",
		  WAKER_SOFTIRQ, "network" },
		{ "try_to_wake_up net_rx_action __do_softirq __dev_queue_xmit do_syscall_64",
		  WAKER_SOFTIRQ, "network" },
		/* A signal handled on the way back from an interrupt is the thread's own doing. */
		{ "try_to_wake_up do_exit irqentry_exit_to_user_mode asm_sysvec_reschedule_ipi",
		  WAKER_THREAD, "" },
		{ "try_to_wake_up complete", WAKER_UNKNOWN, "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct traits traits = traits_of(cases[i].names);
		struct wake_context context = kernel_frames_waker(traits.frames, traits.count);

		assert_string_equal(waker_kind_name(context.kind), waker_kind_name(cases[i].kind));
		assert_string_equal(context.source ?: "", cases[i].source);
	}
}

static void only_our_own_frames_are_trimmed(void **state)
{
	struct traits hook =
		traits_of("0xffffffffc0001234 bpf_trace_run1 __bpf_trace_sched_exit_tp __schedule");
	struct traits ours =
		traits_of("memcpy bpf_prog_12ab_offcpu_resume bpf_trace_run1 __schedule");
	struct traits theirs = traits_of("bpf_prog_12ab_filter bpf_trace_run2 do_syscall_64");
	struct traits interrupted =
		traits_of("bpf_prog_12ab_offcpu_waking bpf_trace_run1 try_to_wake_up "
			  "common_interrupt bpf_prog_34cd_offcpu_threads do_syscall_64");

	(void)state;
	assert_int_equal(kernel_frames_own(hook.frames, hook.count, true), 3);
	assert_int_equal(kernel_frames_own(ours.frames, ours.count, false), 3);
	assert_int_equal(kernel_frames_own(theirs.frames, theirs.count, false), 0);
	assert_int_equal(kernel_frames_own(interrupted.frames, interrupted.count, true), 2);
}

static enum reason reason_for(int64_t number, unsigned mode, const char *names,
			      enum sleep_kind sleep)
{
	struct traits traits = traits_of(names);
	struct raw_object object = { .mode = mode };

	return reason_of(&(struct raw_syscall){ .number = number }, mode ? &object : NULL,
			 kernel_frames_reason(traits.frames, traits.count), sleep);
}

static void the_stack_overrules_the_call_only_where_it_is_sure(void **state)
{
	(void)state;
	assert_int_equal(reason_for(SYS_write, S_IFREG, "schedule", SLEEP_UNINTERRUPTIBLE),
			 REASON_DISK_WRITE);
	assert_int_equal(
		reason_for(SYS_write, S_IFREG, "rwsem_down_write_slowpath", SLEEP_UNINTERRUPTIBLE),
		REASON_KERNEL_LOCK);
	assert_int_equal(reason_for(SYS_write, S_IFREG, "jbd2_log_wait_commit ext4_sync_file",
				    SLEEP_UNINTERRUPTIBLE),
			 REASON_DISK_SYNC);
	assert_int_equal(reason_for(SYS_write, S_IFIFO, "schedule_rtlock rt_spin_lock pipe_write",
				    SLEEP_UNINTERRUPTIBLE),
			 REASON_KERNEL_LOCK);
	assert_int_equal(reason_for(SYS_futex, 0, "rt_mutex_slowlock_block futex_lock_pi",
				    SLEEP_INTERRUPTIBLE),
			 REASON_FUTEX);
	assert_int_equal(reason_for(SYS_read, S_IFREG, "devkmsg_read", SLEEP_INTERRUPTIBLE),
			 REASON_OTHER);
	assert_int_equal(reason_for(SYS_read, S_IFCHR, "n_tty_read", SLEEP_INTERRUPTIBLE),
			 REASON_TERMINAL);
	assert_int_equal(reason_for(SYS_restart_syscall, 0, "do_nanosleep", SLEEP_INTERRUPTIBLE),
			 REASON_SLEEP);
	assert_int_equal(reason_for(-1, 0, "schedule worker_thread", SLEEP_IDLE),
			 REASON_KERNEL_IDLE);
	assert_int_equal(reason_for(-1, 0, "schedule some_work process_one_work worker_thread",
				    SLEEP_UNINTERRUPTIBLE),
			 REASON_OTHER);
}

static void objects_read_as_people_write_them(void **state)
{
	struct raw_object file = { .mode = S_IFREG, .name = "log\0lib\0var", .name_size = 12 };
	struct raw_object six = { .mode = S_IFSOCK,
				  .family = 10,
				  .protocol = 6,
				  .local_port = 1,
				  .remote_port = 2,
				  .local_address[15] = 1,
				  .remote_address[15] = 1 };
	struct raw_object hidden = {
		.mode = S_IFSOCK, .family = 1, .inode = 7, .name = "\0bus", .name_size = 4
	};
	struct catalog *catalog = catalog_create();

	(void)state;
	assert_string_equal(catalog_object_text(catalog, object_add(catalog, &file)),
			    "/var/lib/log");
	file.name_is_cut = true;
	assert_string_equal(catalog_object_text(catalog, object_add(catalog, &file)),
			    ".../var/lib/log");
	assert_string_equal(catalog_object_text(catalog, object_add(catalog, &six)),
			    "tcp [::1]:1->[::1]:2");
	assert_string_equal(catalog_object_text(catalog, object_add(catalog, &hidden)),
			    "unix @bus socket:[7]");
	catalog_destroy(catalog);
}

static void anchors_add_up_whatever_is_reported(void **state)
{
	struct anchor anchor = { 0 };
	struct totals truth = { 0 };

	(void)state;
	for (uint64_t step = 1; step < 10000; step++) {
		struct anchor before = anchor;
		struct totals reported;

		truth.ns[hash_mix(1, step) % STATE_COUNT] += hash_mix(2, step) % 100;
		reported = truth;
		reported.ns[hash_mix(3, step) % STATE_COUNT] /= 1 + (step % 5 == 0);
		anchor_advance(&anchor, totals_sum(&truth), &reported);
		assert_int_equal(totals_sum(&anchor.totals), anchor.time_ns);
		for (int i = 0; i < STATE_COUNT; i++) {
			assert_true(anchor.totals.ns[i] >= before.totals.ns[i]);
			assert_in_range(anchor.totals.ns[i] + 1000, truth.ns[i],
					truth.ns[i] + 2000);
		}
	}
}

static void detail_falls_under_lasting_load_and_comes_back(void **state)
{
	struct detail detail = { .asked_threshold_ns = NS_PER_MS, .asked_period_ns = NS_PER_MS };

	(void)state;
	for (uint64_t second = 0; second < 6; second++)
		assert_false(detail_update(&detail, second % 2 == 0, second * NS_PER_S));
	/* Slow drains, one after the other. */
	assert_false(detail_update(&detail, true, 6 * NS_PER_S));
	assert_false(detail_update(&detail, true, 8 * NS_PER_S + 1));
	assert_true(detail_update(&detail, true, 8 * NS_PER_S + 2));
	assert_int_equal(detail_threshold_ns(&detail), 4 * NS_PER_MS);
	assert_int_equal(detail_period_ns(&detail), 4 * NS_PER_MS);
	assert_false(detail_update(&detail, false, 9 * NS_PER_S));
	assert_true(detail_update(&detail, false, 11 * NS_PER_S));
	assert_int_equal(detail_threshold_ns(&detail), NS_PER_MS);
}

static void the_priority_is_high_only_while_it_is_needed(void **state)
{
	struct priority priority = { .cpu_count = 2 };
	const struct {
		uint64_t ms;
		struct workload_signs signs;
		enum priority_level level;
	} steps[] = {
		{ 100, { .thread_count = 9 }, PRIORITY_HIGH },
		{ 500, { .thread_count = 9, .ring_percent = 5 }, PRIORITY_NORMAL },
		{ 600, { .thread_count = 17 }, PRIORITY_HIGH },
		{ 700, { .thread_count = 1000 }, PRIORITY_REAL_TIME },
		{ 800, { .thread_count = 9 }, PRIORITY_NORMAL },
		{ 1000, { .ring_percent = 25 }, PRIORITY_HIGH },
		{ 10000, { 0 }, PRIORITY_HIGH },
		{ 12000, { 0 }, PRIORITY_NORMAL },
		{ 13000, { .late_ns = 50 * NS_PER_MS }, PRIORITY_HIGH },
		{ 30000, { .has_new_files = true }, PRIORITY_REAL_TIME },
		{ 30900, { 0 }, PRIORITY_REAL_TIME },
		{ 31100, { 0 }, PRIORITY_HIGH },
	};

	(void)state;
	priority_begin_recording(&priority, 0);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		assert_int_equal(
			priority_needed(&priority, &steps[i].signs, steps[i].ms * NS_PER_MS),
			steps[i].level);
}

static void count_removed(void *context, uint64_t address, uint64_t rule)
{
	assert_int_equal(rule, address + 1);
	++*(size_t *)context;
}

static void rules_are_forgotten_by_space_and_range(void **state)
{
	AUTO_FREE struct raw_rule_bucket *table =
		xcalloc(1 << RAW_RULE_BUCKET_BITS, sizeof(*table));
	uint64_t one = hash_mix(0, 1), other = hash_mix(0, 2);
	size_t removed = 0;

	(void)state;
	for (uint64_t address = 0x1000; address < 0x1100; address++) {
		rule_table_add(table, one, address, 99);
		rule_table_add(table, one, address, address + 1);
		rule_table_add(table, other, address, address + 1);
	}
	rule_table_forget(table, one, 0x1010, 0x10, count_removed, &removed);
	assert_int_equal(removed, 0x10);
	rule_table_forget(table, one, 0, 0x2000, count_removed, &removed);
	rule_table_forget(table, other, 0, 0x2000, count_removed, &removed);
	assert_int_equal(removed, 0x200);
	assert_int_equal(rule_pack(&(struct unwind_rule){ UNWIND_RULE_FROM_SP, 16, -40000, 0 }), 0);
}

static void a_stack_keeps_its_frames_in_a_new_catalog(void **state)
{
	struct catalog *old = catalog_create();
	struct migration migration = { old, catalog_create() };
	struct cause cause = { .object = catalog_add_object(
				       old, &(struct object){ .kind = OBJECT_PIPE, .inode = 1 }) };

	(void)state;
	catalog_add_marker(old, 0, "unused");
	cause.stack = catalog_add_marker(old, catalog_add_marker(old, 0, "outer"), "inner");
	migrate_cause(&migration, &cause);
	catalog_destroy(old);
	assert_string_equal(catalog_object_text(migration.to, cause.object), "pipe:[1]");
	assert_int_equal(cause.stack,
			 catalog_add_marker(migration.to,
					    catalog_add_marker(migration.to, 0, "outer"), "inner"));
	assert_int_equal(catalog_counts(migration.to).stacks, 3);
	catalog_destroy(migration.to);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wakers_are_told_by_their_context),
		cmocka_unit_test(only_our_own_frames_are_trimmed),
		cmocka_unit_test(the_stack_overrules_the_call_only_where_it_is_sure),
		cmocka_unit_test(objects_read_as_people_write_them),
		cmocka_unit_test(anchors_add_up_whatever_is_reported),
		cmocka_unit_test(detail_falls_under_lasting_load_and_comes_back),
		cmocka_unit_test(the_priority_is_high_only_while_it_is_needed),
		cmocka_unit_test(rules_are_forgotten_by_space_and_range),
		cmocka_unit_test(a_stack_keeps_its_frames_in_a_new_catalog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
