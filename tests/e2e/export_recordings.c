/* Writes recordings with everything that an export has to carry.
 * usage: export_recordings FOLDER      makes {alpha,beta,deep,cycles}.data there */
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
	return 0;
}
