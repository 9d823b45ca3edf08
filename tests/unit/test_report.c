/* The report's tables and findings, and the terminal that shows them. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "diagnosis_support.h"
#include "output/text/table.h"
#include "output/words/wording.h"

static void scene_ask_range(struct scene *scene, uint64_t from_ns, uint64_t to_ns)
{
	scene->input.filter = between(from_ns, to_ns);
	scene_ask(scene, NULL);
}

TEST(a_chain_is_one_finding_and_idle_waits_are_left_out)
{
	SCENE scene = scene_start();

	scene_chain(&scene, 10);
	scene_load(&scene, NS_PER_S);
	assert_int_equal(scene.findings.list.count, 1);
	assert_says(scene_screen_text(&scene), "1. Lock contention in read_cache: ");
	assert_says(scene.text,
		    "Where: request (tid 101) waited for lock cache_lock in read_cache.");
	assert_says(scene.text, "Holder: holder (tid 102) waited to read pipe:[7] in refresh");
	assert_says(scene.text, "Behind that: backend (tid 200) slept in slow_backend");
	assert_says(scene.text, "10 x idle");
	assert_does_not_say(scene.text, "park");
	assert_says(scene_report_text(&scene), "--tid 101 --time 0.");
}

TEST(where_all_is_idle_the_idle_waits_are_shown)
{
	SCENE scene = scene_start();

	scene_stuck(&scene, scene_thread(&scene, "t", -MS), ON_CONDITION("park"), "work", 0);
	scene_load(&scene, NS_PER_S);
	assert_says(scene_report_text(&scene), "The recording cannot tell");
	assert_says(scene.text, "work: pthread_cond_wait <- park");
}

TEST(waits_spread_over_many_places_are_found_by_their_reason)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	for (int i = 0; i < 100; i++) {
		AUTO_FREE char *stack = xasprintf("start;load_%d", i);

		scene_wait(&scene, t, 10 * MS, stack, REASON_DISK_READ, "/f", 0);
	}
	scene_load(&scene, NS_PER_S);
	assert_says(scene_report_text(&scene),
		    "Slow disk I/O in load_0: threads were busy for 1.00 s, 100%");
}

TEST(spread_waits_rank_above_a_smaller_share_of_running)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	for (int i = 0; i < 100; i++) {
		AUTO_FREE char *stack = xasprintf("start;load_%d", i);

		scene_wait(&scene, t, 7 * MS, stack, REASON_DISK_READ, "/f", 0);
		synthetic_run(scene.s, t, 3 * MS, "start;parse");
	}
	scene_load(&scene, NS_PER_S);
	assert_int_equal(scene.findings.list.count, 1);
	assert_says(scene.findings.list.items[0].title, "70% of the time waiting for the disk");
}

TEST(a_lock_has_percentiles_waiters_and_releasers)
{
	SCENE scene = scene_start();
	thread_id a = scene_thread(&scene, "a", 0), b = scene_thread(&scene, "b", 0);

	for (uint64_t i = 1; i <= 100; i++)
		scene_wait(&scene, i % 2 ? a : b, i * MS, i % 2 ? ON_MUTEX("get") : ON_MUTEX("put"),
			   REASON_FUTEX, "m", i % 2 ? b : a);
	scene_wait(&scene, a, 7 * MS, ON_CONDITION("ask"), REASON_FUTEX, "c", b);
	scene_load(&scene, 3 * NS_PER_S);
	assert_int_equal(scene.summary.locks.list.count, 1);
	assert_says(scene_report_json(&scene),
		    "\"waiters\":2,\"total_ns\":5050000000,\"count\":100,\"p50_ns\":50000000,"
		    "\"p99_ns\":99000000,\"max_ns\":100000000");
	assert_says(scene_report_text(&scene), "50% released by a: hand_over");
}

TEST(sampled_waits_weigh_in_the_percentiles_by_their_number)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	scene_wait(&scene, t, 50 * MS, ON_MUTEX("get"), REASON_FUTEX, "m", 0);
	for (int i = 0; i < 199; i++)
		synthetic_short_wait(scene.s, t, 10 * US, 0, NULL);
	synthetic_short_wait(scene.s, t, 10 * US, 0, ON_MUTEX("get"))->cause =
		(struct cause){ synthetic_stack(scene.s, ON_MUTEX("get")),
				synthetic_object(scene.s, "m"), .reason = REASON_FUTEX };
	scene_load(&scene, 100 * MS);
	assert_int_equal(scene.summary.locks.list.items[0].count, 201);
	assert_int_equal(scene.summary.locks.list.items[0].p99_ns, 10 * US);
}

static void add_queueing(struct scene *scene, thread_id thread, uint64_t ns, enum reason reason)
{
	struct record_wait *wait = synthetic_wait(scene->s, thread, 0, ns, "start;spin");

	wait->cause.queue_reason = reason;
	wait->cpu_holder = (struct task){ 0, 9, 9, .comm = synthetic_string(scene->s, "backup") };
}

TEST(run_queue_time_names_who_had_the_cpu_unless_it_was_throttled)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	add_queueing(&scene, t, 600 * MS, REASON_PREEMPTED);
	add_queueing(&scene, t, 200 * MS, REASON_THROTTLED);
	scene_load(&scene, NS_PER_S);
	assert_says(scene_report_text(&scene),
		    "Who had the CPU: backup (pid 9, not recorded) 100%");
	assert_says(scene.text, "20% of the time throttled");
}

TEST(the_state_filter_keeps_one_part_of_each_wait)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	synthetic_wait(scene.s, t, 30 * MS, 20 * MS, ON_MUTEX("get"))->cause.reason = REASON_FUTEX;
	scene.input.filter.states = 1U << STATE_RUNNABLE;
	scene_load(&scene, 100 * MS);
	assert_int_equal(group_total_ns(scene_waits_in(&scene, "get")), 20 * MS);
	assert_int_equal(scene_waits_in(&scene, "get")->reason, REASON_RUN_QUEUE);
	assert_int_equal(scene.summary.cpu.all.ns, 0);
	assert_totals(&scene.summary.totals, 50 * MS, 20 * MS, 30 * MS);
}

TEST(the_slowest_calls_are_set_against_the_typical_ones)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	for (int i = 0; i < 200; i++) {
		int64_t start_ns = synthetic_now(scene.s, t);

		scene_sleep(&scene, t, 5 * MS, ASLEEP("usual"));
		if (i % 50 == 25)
			scene_sleep(&scene, t, 40 * MS, ASLEEP("miss"));
		synthetic_span(scene.s, t, "handle", start_ns);
	}
	scene_load(&scene, 1200 * MS);
	assert_says(scene_report_json(&scene),
		    "\"name\":\"handle\",\"count\":200,\"p50_ns\":5000000,"
		    "\"p90_ns\":5000000,\"p99_ns\":45000000");
	assert_says(scene_report_text(&scene), "Sleep in miss: 4 of 200 calls of handle took up to "
					       "45.0 ms against a median of 5.00 ms");
	assert_says(scene.text, "40.0 ms - +40.0 ms sleep __nanosleep <- miss");
}

TEST(counters_give_ipc_by_function_and_show_multiplexing)
{
	SCENE scene = scene_start();
	struct record_info *info = synthetic_info(scene.s);
	thread_id t = scene_thread(&scene, "t", 0);

	info->counter_count = 2;
	info->counters[0] = synthetic_string(scene.s, "cycles");
	info->counters[1] = synthetic_string(scene.s, "instructions");
	for (int i = 0; i < 10; i++) {
		struct record_sample *sample = synthetic_run(
			scene.s, t, 10 * MS, i < 6 ? "main;fast" : "main;slow;fault_[k]");

		sample->counters[0] = 1000;
		sample->counters[1] = i < 6 ? 3000 : 500;
		sample->enabled_ns = 10 * MS;
		sample->running_ns = 4 * MS;
	}
	scene_load(&scene, 100 * MS);
	assert_says(scene_report_text(&scene), "60.0 ms 6,000 18,000 3.00 fast 40.0 ms 4,000 2,000 "
					       "0.50 slow 100 ms 10,000 20,000 2.00 total");
	assert_says(scene.text, "counted 40% of the time");
}

TEST(losses_cut_stacks_and_lowered_detail_are_stated)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	scene_sleep(&scene, t, 600 * MS, ASLEEP("nap"));
	scene_sleep(&scene, t, 300 * MS, "[truncated];deep");
	scene_sleep(&scene, t, 100 * MS, NULL);
	synthetic_checkpoint(scene.s, 500 * MS)->lost[LOSS_RING_FULL] = 7;
	synthetic_add(scene.s, MS,
		      &(struct record){ RECORD_DETAIL, .detail = { SYNTHETIC_START_NS + MS, 8 * MS,
								   MS, .sample_only = false } });
	scene_load(&scene, NS_PER_S);
	assert_says(scene_report_json(&scene), "\"lost\":{\"total\":7,\"ring_full\":7");
	assert_does_not_say(scene.text, "\"overhead\"");
	assert_says(scene_report_text(&scene), "60.0% of the time on whole stacks");
	assert_says(scene.text, "100 ms of thread time lost its stack");
	assert_says(scene.text, "waits under 8.00 ms were only sampled");
}

TEST(overhead_warns_only_where_it_can_matter)
{
	static const struct {
		uint64_t on_cpu_ns, target_ns, recorder_ns;
		double share;
		bool warns;
	} cases[] = {
		{ 900 * MS, 90 * MS, 0, 0.1, true },
		{ 900 * MS, 18 * MS, 0, 0.02, false },
		{ 900 * MS, 18 * MS, 80 * MS, 0.06, true }, /* on one of two CPUs */
		{ MS, MS, 0, 1, false },                    /* it hardly runs */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCENE scene = scene_start();
		thread_id t = scene_thread(&scene, "t", 0);
		struct record_overhead overhead = { .target_ns = cases[i].target_ns,
						    .recorder_cpu_ns = cases[i].recorder_ns };

		scene_sleep(&scene, t, NS_PER_S - cases[i].on_cpu_ns, ASLEEP("nap"));
		synthetic_add(scene.s, MS,
			      &(struct record){ RECORD_OVERHEAD, .overhead = overhead });
		scene_load(&scene, NS_PER_S);
		assert_float_equal(scene.summary.overhead.share, cases[i].share, 1e-4);
		assert_int_equal(strstr(scene_report_text(&scene), "may distort") != NULL,
				 cases[i].warns);
	}
}

TEST(a_stall_that_is_written_after_its_threads_end_counts_once)
{
	for (int is_finished = 0; is_finished < 2; is_finished++) {
		SCENE scene = scene_start();
		thread_id t = scene_thread(&scene, "loop", 0);
		struct record stall = { .type = RECORD_OPEN_SPAN };

		stall.span = (struct record_span){ .thread = t,
						   .name = synthetic_string(scene.s, "stall"),
						   .start_ns = SYNTHETIC_START_NS + 50 * MS,
						   .spent.ns[STATE_ON_CPU] = 50 * MS,
						   .source = SPAN_STALL };
		synthetic_run(scene.s, t, 150 * MS, "main;compute");
		synthetic_exit(scene.s, t);
		synthetic_add(scene.s, 99 * MS, &stall);
		synthetic_checkpoint(scene.s, 100 * MS);
		stall.type = RECORD_SPAN;
		stall.span.spent.ns[STATE_ON_CPU] = 80 * MS;
		if (is_finished)
			synthetic_add(scene.s, 190 * MS, &stall);
		scene_load(&scene, 200 * MS);
		assert_says(scene_report_json(&scene),
			    is_finished ? "\"count\":1,\"total_ns\":80000000"
					: "\"count\":1,\"total_ns\":50000000");
	}
}

TEST(inner_ids_and_kernel_threads_are_marked)
{
	SCENE scene = scene_start();
	struct record_thread *inside =
		synthetic_first_record(scene.s, scene_thread(&scene, "app", 0));

	inside->inner_pid = 1;
	inside->inner_tid = 2;
	synthetic_first_record(scene.s, scene_thread(&scene, "kswapd0", 0))->kernel_thread = true;
	scene_load(&scene, NS_PER_S);
	assert_says(scene_report_text(&scene), "app 100 101 1/2");
	assert_says(scene.text, "kswapd0 [kernel]");
}

TEST(hostile_names_stay_text_and_commands_stay_one_word)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "\033[2J%s%n", 0), other = scene_thread(&scene, "\r", 0);
	AUTO_FREE char *quoted = word_quoted("it's $(x)");

	scene_wait(&scene, t, 90 * MS, ON_MUTEX("\033]0\a\xff"), REASON_FUTEX, "\033[1m", other);
	scene_load(&scene, 100 * MS);
	scene_ask(&scene, NULL);
	assert_null(strpbrk(scene_report_text(&scene), "\033\a\r\xff"));
	assert_says(scene.text, "\\x1b[2J%s%n");
	assert_null(strpbrk(scene_why_text(&scene), "\033\a\r\xff"));
	assert_string_equal(quoted, "'it'\\''s $(x)'");
}

static char *table_text(struct terminal terminal)
{
	char *text;
	size_t size;

	terminal.out = open_memstream(&text, &size);

	struct table table = table_start(&terminal, "<NAME|<EMPTY|>N|<|<REST");

	for (int row = 0; row < 2; row++) {
		table_cell(&table, "%s", row ? "é" : "日本語");
		table_blank(&table);
		table_count(&table, row ? 1000 : 5);
		table_bar(&table, &(struct totals){ { 1, 1, 1 } }, row ? 6 : 3);
		table_cell(&table, "%s", row ? "" : "the quick brown fox jumps over the lazy dog");
	}
	table_finish(&table);
	fclose(terminal.out);
	return text;
}

TEST(tables_align_by_display_width_and_wrap_on_a_terminal)
{
	AUTO_FREE char *wide = table_text((struct terminal){ .width = 70 });
	AUTO_FREE char *narrow = table_text((struct terminal){ .width = 60 });

	assert_string_equal(wide,
			    "  NAME        N              REST\n"
			    "  日本語      5  ###++++...  the quick brown fox jumps over the lazy\n"
			    "                             dog\n"
			    "  é       1,000  ##+..\n");
	assert_says(narrow, "###++++...\n      the quick brown fox jumps over the lazy dog\n");
}

TEST(colour_needs_a_terminal_and_no_objection)
{
	AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY);
	FILE *terminal = fdopen(dup(master), "w"), *file = tmpfile();

	assert_int_equal(ioctl(master, TIOCSWINSZ, &(struct winsize){ .ws_col = 132 }), 0);
	setenv("TERM", "xterm", 1);
	unsetenv("NO_COLOR");
	assert_int_equal(terminal_of(terminal).width, 132);

	AUTO_FREE char *coloured = table_text(terminal_of(terminal));

	assert_says(coloured, "\033[33m");
	assert_false(terminal_of(file).colour);
	setenv("NO_COLOR", "1", 1);
	assert_false(terminal_of(terminal).colour);
	fclose(terminal);
	fclose(file);
}

TEST(time_in_a_library_function_counts_for_each_of_its_callers)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	synthetic_run(scene.s, t, 500 * MS, "start;encode;__memcpy");
	synthetic_run(scene.s, t, 400 * MS, "start;encode");
	synthetic_run(scene.s, t, 100 * MS, "start;log_line;__memcpy");
	scene_load(&scene, NS_PER_S);
	assert_says(scene_report_text(&scene), "Where: t (tid 101) ran on a CPU in encode.");
}

TEST(each_state_of_a_split_wait_has_its_own_maximum)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0), holder = scene_thread(&scene, "holder", 0);

	scene_wait(&scene, t, 900 * MS, ON_MUTEX("get"), REASON_FUTEX, "m", 0);

	struct record_wait *last = synthetic_wait(scene.s, t, 2 * MS, 2 * MS, ON_MUTEX("get"));

	last->cause.reason = REASON_FUTEX;
	last->cause.object = synthetic_object(scene.s, "m");
	last->cause.sleep_kind = SLEEP_INTERRUPTIBLE;
	last->waker = (struct waker){ synthetic_task(scene.s, holder), .kind = WAKER_THREAD };
	scene_load(&scene, NS_PER_S);
	assert_int_equal(scene_waits_in(&scene, "get")->max_ns, 904 * MS);
	assert_int_equal(scene.summary.waits.reasons.count, 2);
	vec_for_each(group, &scene.summary.waits.reasons)
		assert_int_equal(group->max_ns, group->blocked_ns ? 902 * MS : 2 * MS);
}

TEST(two_kinds_of_lock_on_one_file_are_two_locks)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	scene_wait(&scene, t, 90 * MS, "start;flock", REASON_FILE_LOCK, "/f", 0);
	scene_wait(&scene, t, 5 * MS, "start;write", REASON_KERNEL_LOCK, "/f", 0);
	scene_load(&scene, 100 * MS);
	assert_int_equal(scene.summary.locks.list.count, 2);
	assert_int_equal(scene.summary.locks.list.items[0].reason, REASON_FILE_LOCK);
}

TEST(the_commands_of_a_filtered_report_stay_inside_its_selection)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	add_queueing(&scene, t, 500 * MS, REASON_PREEMPTED);
	synthetic_span(scene.s, t, "handle", 0);
	for (int i = 0; i < 3; i++) {
		int64_t start_ns = synthetic_now(scene.s, t);

		synthetic_run(scene.s, t, 100 * MS, "start;work");
		if (i == 1)
			add_queueing(&scene, t, 200 * MS, REASON_PREEMPTED);
		synthetic_span(scene.s, t, "handle", start_ns);
	}
	scene.input.filter = between(500 * MS, NS_PER_S);
	vec_push(&scene.input.filter.tids, 101);
	scene_load(&scene, NS_PER_S);
	assert_says(scene.findings.list.items[0].command, "--tid 101 --time 0.600000,0.900000");
}

TEST(the_longest_wait_does_not_speak_for_those_that_ended_otherwise)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0), peer = scene_thread(&scene, "peer", 0);

	synthetic_run(scene.s, peer, NS_PER_S, "start;work");
	for (int i = 0; i < 8; i++)
		scene_wait(&scene, t, 100 * MS, "start;ask", REASON_PIPE, "p", peer)->waker.stack =
			synthetic_stack(scene.s, "write;pipe_write_[k]");
	scene_wait(&scene, t, 200 * MS, "start;ask", REASON_PIPE, "p", peer)->waker.stack =
		synthetic_stack(scene.s, "exit;do_exit_[k]");
	scene_load(&scene, NS_PER_S);
	scene_ask_range(&scene, 0, NS_PER_S);
	assert_says(scene_why_text(&scene),
		    "written by peer (tid 102), which ran on a CPU in work (80% of the time)");
}

TEST(interrupts_of_different_sources_are_told_apart)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	for (int i = 0; i < 9; i++)
		scene_wait(&scene, t, (i ? 100 : 200) * MS, "start;load", REASON_PAGE_FAULT, "/f",
			   0)
			->waker = (struct waker){ .kind = WAKER_SOFTIRQ,
						  .source = synthetic_string(
							  scene.s, i ? "block" : "network") };
	scene_load(&scene, NS_PER_S);
	scene_ask_range(&scene, 0, NS_PER_S);
	assert_says(scene_why_text(&scene), "ended by an interrupt (block) (80% of the time)");
}

TEST(the_thread_that_did_most_of_the_running_is_named)
{
	SCENE scene = scene_start();
	thread_id feeder = scene_thread(&scene, "feeder", 0);

	synthetic_run(scene.s, feeder, 100 * MS, "start;feed");
	scene_sleep(&scene, feeder, 800 * MS, ASLEEP("rest"));
	synthetic_run(scene.s, scene_thread(&scene, "packer", 0), 900 * MS, "start;pack");
	scene_load(&scene, 900 * MS);
	assert_says(scene_report_text(&scene), "packer (tid 102) ran on a CPU in pack");
}

TEST(a_wait_is_placed_in_the_program_and_not_in_its_standard_library)
{
	SCENE scene = scene_start();

	scene_wait(&scene, scene_thread(&scene, "rust", 0), NS_PER_S,
		   "main;std::sys::backtrace::__rust_begin_short_backtrace;"
		   "app::save;<std::fs::File>::sync_all;std::sys::fs::fsync",
		   REASON_DISK_SYNC, "/r", 0);
	scene_wait(&scene, scene_thread(&scene, "go", 0), NS_PER_S,
		   "runtime.goexit;main.save;os.(*File).Sync;syscall.Fsync", REASON_DISK_SYNC, "/g",
		   0);
	scene_wait(&scene, scene_thread(&scene, "java", 0), NS_PER_S,
		   "java.lang.String Shop.save();Interpreter;void java.io.FileDescriptor.sync()",
		   REASON_DISK_SYNC, "/j", 0);
	scene_wait(&scene, scene_thread(&scene, "runtime", 0), NS_PER_S,
		   "<fn() as core::ops::function::FnOnce<()>>::call_once;std::io::flush;__fsync",
		   REASON_DISK_SYNC, "/t", 0);
	scene_load(&scene, NS_PER_S);
	assert_says(scene_screen_text(&scene), "sync std::io::flush");
	assert_says(scene.text, "sync java.lang.String Shop.save()");
	assert_says(scene.text, "sync app::save");
	assert_says(scene.text, "sync main.save");
	assert_says(scene_report_text(&scene), "/r: <std::fs::File>::sync_all <- app::save ");
	assert_says(scene.text, "/g: os.(*File).Sync <- main.save ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_chain_is_one_finding_and_idle_waits_are_left_out),
		cmocka_unit_test(where_all_is_idle_the_idle_waits_are_shown),
		cmocka_unit_test(waits_spread_over_many_places_are_found_by_their_reason),
		cmocka_unit_test(spread_waits_rank_above_a_smaller_share_of_running),
		cmocka_unit_test(a_lock_has_percentiles_waiters_and_releasers),
		cmocka_unit_test(sampled_waits_weigh_in_the_percentiles_by_their_number),
		cmocka_unit_test(run_queue_time_names_who_had_the_cpu_unless_it_was_throttled),
		cmocka_unit_test(the_state_filter_keeps_one_part_of_each_wait),
		cmocka_unit_test(the_slowest_calls_are_set_against_the_typical_ones),
		cmocka_unit_test(counters_give_ipc_by_function_and_show_multiplexing),
		cmocka_unit_test(losses_cut_stacks_and_lowered_detail_are_stated),
		cmocka_unit_test(overhead_warns_only_where_it_can_matter),
		cmocka_unit_test(a_stall_that_is_written_after_its_threads_end_counts_once),
		cmocka_unit_test(inner_ids_and_kernel_threads_are_marked),
		cmocka_unit_test(hostile_names_stay_text_and_commands_stay_one_word),
		cmocka_unit_test(tables_align_by_display_width_and_wrap_on_a_terminal),
		cmocka_unit_test(colour_needs_a_terminal_and_no_objection),
		cmocka_unit_test(time_in_a_library_function_counts_for_each_of_its_callers),
		cmocka_unit_test(each_state_of_a_split_wait_has_its_own_maximum),
		cmocka_unit_test(two_kinds_of_lock_on_one_file_are_two_locks),
		cmocka_unit_test(the_commands_of_a_filtered_report_stay_inside_its_selection),
		cmocka_unit_test(the_longest_wait_does_not_speak_for_those_that_ended_otherwise),
		cmocka_unit_test(interrupts_of_different_sources_are_told_apart),
		cmocka_unit_test(the_thread_that_did_most_of_the_running_is_named),
		cmocka_unit_test(a_wait_is_placed_in_the_program_and_not_in_its_standard_library),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
