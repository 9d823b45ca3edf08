/* Writes recordings with everything that an export has to carry.
 * usage: export_recordings FOLDER      makes {alpha,beta,deep,cycles,wide,pod,whole}.data there,
 *                                      and series.data.000001 to 4, which hold what whole.data does
 */
#include <stdio.h>

#include "base/memory.h"
#include "synthetic.h"

#define MS NS_PER_MS
#define US NS_PER_US
#define HOSTILE "</script>\"'\\\n\x1b[31m\xff\xc3\xa9"

static void finish(struct synthetic *s, const char *folder, const char *name, uint64_t end_ns)
{
	AUTO_FREE char *path = xasprintf("%s/%s.data", folder, name);

	synthetic_sink_options(s)->path = path;
	synthetic_finish(s, end_ns);
	synthetic_destroy(s);
}

/* main, with parse inlined into handle, in a binary that is on no machine. */
static stack_id stack_in_binary(struct synthetic *s)
{
	struct catalog *catalog = synthetic_catalog(s);
	struct module module = {
		synthetic_string(s, "/nowhere/bin/server"),
		synthetic_string(s, "00112233445566778899aabbccddeeff01234567"),
	};
	struct frame frame = {
		.module = catalog_add_module(catalog, &module),
		.file = synthetic_string(s, "server.c"),
	};
	static const char *const names[] = { "main", "handle", "std::parse<int>(char*)" };
	stack_id stack = 0;

	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++) {
		frame.name = synthetic_string(s, names[i]);
		frame.offset = i ? 0x2000 : 0x1000;
		frame.line = 10 * (i + 1);
		frame.inlined = i == 2;
		stack = catalog_add_stack(catalog, stack, catalog_add_frame(catalog, &frame));
	}
	return stack;
}

/* Ten requests of 100 ms. Each waits for the worker, which wakes it 60 ms in. */
static void serve(struct synthetic *s)
{
	thread_id server = synthetic_thread(s, 100, 100, "server", 0);
	thread_id worker = synthetic_thread(s, 100, 101, "worker", 0);

	for (int i = 0; i < 10; i++) {
		int64_t start_ns = synthetic_now(s, server);
		struct record_sample *sample = synthetic_run(s, server, 20 * MS + 7, "main");

		sample->stack = stack_in_binary(s);
		sample->counters[0] = 50000;
		sample->counters[1] = 3;

		struct record_wait *wait = synthetic_wait(s, server, 40 * MS - 7, 5 * MS + 61,
							  "main;take_lock;futex_wait_[k]");

		wait->cause.reason = REASON_FUTEX;
		wait->cause.queue_reason = REASON_RUN_QUEUE;
		wait->cause.object = synthetic_object(s, "cache_lock");
		wait->waker.kind = WAKER_THREAD;
		wait->waker.task = synthetic_task(s, worker);
		wait->waker.stack = synthetic_stack(s, "work;unlock;futex_wake_[k]");
		synthetic_run(s, server, 34 * MS - 61, "main;reply;write_[k]");
		synthetic_span(s, server, "request", start_ns);
		synthetic_short_wait(s, server, 700 * US, 200 * US, "main;reply;poll_[k]");
		synthetic_run(s, server, 100 * US, "main;reply");

		synthetic_run(s, worker, 70 * MS, "work;compute");
		synthetic_block(s, worker, 30 * MS, "work;rest;do_nanosleep_[k]", REASON_SLEEP,
				NULL)
			->waker.kind = WAKER_TIMER;
	}
}

static void misbehave(struct synthetic *s)
{
	thread_id hostile = synthetic_thread(s, 200, 200, "a;b" HOSTILE, 0);
	thread_id renamed = synthetic_thread(s, 200, 201, "before", 0);
	thread_id reused = synthetic_thread(s, 200, 201, "reused", 500 * MS);
	thread_id idle = synthetic_thread(s, 300, 300, "idle", -5 * (int64_t)NS_PER_S);

	synthetic_run(s, hostile, 10 * MS, "start;f" HOSTILE);
	synthetic_block(s, hostile, 30 * MS, "start;f" HOSTILE, REASON_PIPE, "pipe" HOSTILE);
	synthetic_exit(s, hostile);
	synthetic_run(s, renamed, 11 * MS, "start;first");
	synthetic_rename(s, renamed, "after");
	synthetic_run(s, renamed, 13 * MS, "start;second");
	synthetic_exit(s, renamed);
	synthetic_run(s, reused, 17 * MS, NULL);
	synthetic_exit(s, reused);
	synthetic_block(s, idle, 60 * NS_PER_S, "loop;epoll_wait_[k]", REASON_POLL, NULL);
}

static struct synthetic *on_host(const char *host, uint64_t recording_id)
{
	struct synthetic *s = synthetic_create();
	struct record_info *info = synthetic_info(s);

	info->host = synthetic_string(s, host);
	info->recording_id = recording_id;
	return s;
}

static void add_counters(struct synthetic *s)
{
	struct record_info *info = synthetic_info(s);

	info->counter_count = 2;
	info->counters[0] = synthetic_string(s, "instructions");
	info->counters[1] = synthetic_string(s, "page-faults");
}

/* 10 ms at 3 GHz. */
static void sample_cycles(struct synthetic *s)
{
	thread_id thread = synthetic_thread(s, 100, 100, "busy", 0);

	synthetic_info(s)->sampling_event = synthetic_string(s, "cycles");
	synthetic_info(s)->weight_is_ns = false;
	synthetic_run(s, thread, 10 * MS, "main;spin")->weight = 30000000;
}

/* More frames than a perf record can hold. */
static void recurse(struct synthetic *s)
{
	thread_id thread = synthetic_thread(s, 100, 100, "deep", 0);
	struct record_sample *sample = synthetic_run(s, thread, 10 * MS, "recurse");
	frame_id frame = catalog_stack(synthetic_catalog(s), sample->stack).frame;

	for (int depth = 1; depth < 10000; depth++)
		sample->stack = catalog_add_stack(synthetic_catalog(s), sample->stack, frame);
}

/* Many stacks with long names, so that one request cannot hold them. */
static void spread(struct synthetic *s)
{
	thread_id thread = synthetic_thread(s, 100, 100, "wide", 0);

	for (int i = 0; i < 20000; i++) {
		AUTO_FREE char *stack = xasprintf("main;step_%0*d", i < 4000 ? 1200 : 1, i);

		synthetic_run(s, thread, 40 * US, stack);
	}
}

/* A Go program in a pod, a service, and two processes that get the same id in turn. */
static void inhabit(struct synthetic *s)
{
	thread_id shop = synthetic_thread(s, 100, 100, "shop", 0);
	thread_id pool = synthetic_thread(s, 200, 201, "pool-17", 0);
	thread_id proxy = synthetic_thread(s, 200, 200, "nginx", 0);
	thread_id first = synthetic_thread(s, 300, 300, "first", 0);
	thread_id second = synthetic_thread(s, 300, 300, "second", 500 * MS);
	struct record tasks = { .type = RECORD_TASK_WAITS };

	synthetic_first_record(s, shop)->inner_pid = 1;
	synthetic_first_record(s, shop)->cgroup = synthetic_string(
		s, "/kubepods/pod6f1c2a9e-41b7-4c1d-9f0a-0b1c2d3e4f50/"
		   "abababababababababababababababababababababababababababababababab");
	synthetic_first_record(s, pool)->cgroup = synthetic_first_record(s, proxy)->cgroup =
		synthetic_string(s, "/system.slice/web@1.service");
	synthetic_run(s, first, 100 * MS, "main");
	synthetic_exit(s, first);
	synthetic_run(s, second, 200 * MS, "main");
	synthetic_exit(s, second);
	tasks.task_waits = (struct record_task_waits){
		.pid = 100,
		.comm = synthetic_string(s, "shop"),
		.start_ns = SYNTHETIC_START_NS,
		.duration_ns = 500 * MS,
		.weight_ns = 7 * NS_PER_S,
		.cause = { .stack = synthetic_stack(s, "main.serve"), .reason = REASON_CHANNEL },
		.task_kind = TASK_GOROUTINE,
	};
	synthetic_add(s, 500 * MS, &tasks);
}

/* Waits reach across the checkpoints, where a series is cut. */
static void last_four_seconds(const char *folder, const char *name, uint64_t rotate_ns)
{
	struct synthetic *s = on_host("alpha", 7);
	thread_id thread = synthetic_thread(s, 100, 100, "server", 0);

	for (int i = 0; i < 13; i++) {
		synthetic_run(s, thread, (50 + i) * MS, "main;work");
		synthetic_wait(s, thread, 230 * MS, 20 * MS, "main;rest");
	}
	synthetic_sink_options(s)->rotate_ns = rotate_ns;
	finish(s, folder, name, 4 * NS_PER_S);
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("usage: export_recordings FOLDER\n", stderr);
		return 2;
	}

	struct synthetic *alpha = on_host("alpha", 1);
	struct synthetic *beta = on_host("beta", 2);
	struct synthetic *deep = on_host("alpha", 3);
	struct synthetic *cycles = on_host("alpha", 4);
	struct synthetic *wide = on_host("alpha", 5);
	struct synthetic *pod = on_host("alpha", 6);

	add_counters(alpha);
	serve(alpha);
	misbehave(alpha);
	finish(alpha, argv[1], "alpha", NS_PER_S);
	serve(beta);
	finish(beta, argv[1], "beta", NS_PER_S);
	recurse(deep);
	finish(deep, argv[1], "deep", 10 * MS);
	sample_cycles(cycles);
	finish(cycles, argv[1], "cycles", 10 * MS);
	spread(wide);
	finish(wide, argv[1], "wide", NS_PER_S);
	inhabit(pod);
	finish(pod, argv[1], "pod", NS_PER_S);
	last_four_seconds(argv[1], "whole", 0);
	last_four_seconds(argv[1], "series", NS_PER_S);
	return 0;
}
