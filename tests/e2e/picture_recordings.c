/* Writes the recordings that the tests and the benchmark of the pictures draw.
 *
 * usage: picture_recordings FILE chain|slower|hostile|server|goroutines|build
 *        picture_recordings FILE crowd THREADS WAITS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "store/latency.h"
#include "synthetic.h"

#define MS NS_PER_MS
#define US NS_PER_US
#define LOCK_WAIT "pthread_mutex_lock;do_futex_[k];futex_wait_[k];schedule_[k]"
#define LOCK_WAKE "pthread_mutex_unlock;do_futex_[k];futex_wake_[k]"

enum {
	ROUNDS = 10,
	IDLE_THREADS = 30,
};

static void woken_by(struct synthetic *s, struct record_wait *wait, thread_id waker,
		     const char *stack)
{
	wait->waker = (struct waker){ .task = synthetic_task(s, waker),
				      .stack = synthetic_stack(s, stack),
				      .kind = WAKER_THREAD };
}

static void run_until(struct synthetic *s, thread_id thread, uint64_t ns, const char *stack)
{
	synthetic_run(s, thread, ns - synthetic_now(s, thread), stack);
}

static void add_idle_workers(struct synthetic *s)
{
	for (uint32_t i = 0; i < IDLE_THREADS; i++) {
		thread_id worker = synthetic_thread(s, 100, 200 + i, "worker", -(int64_t)NS_PER_S);

		synthetic_block(s, worker, 60 * NS_PER_S,
				"work;pthread_cond_wait;do_futex_[k];futex_wait_[k]", REASON_FUTEX,
				"jobs (0x9000)");
	}
}

/* Every 100 ms, `request` waits for a lock that `holder` keeps while `backend` reads a disk.
 * The read takes read_ms, and 1 ms more with each round. */
static void chain(struct synthetic *s, uint64_t read_ms, const char *own_work)
{
	thread_id request = synthetic_thread(s, 100, 101, "request", 0);
	thread_id holder = synthetic_thread(s, 100, 102, "holder", 0);
	thread_id backend = synthetic_thread(s, 100, 103, "backend", 0);

	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint64_t read_ns = (read_ms + round) * MS, end_ns = (round + 1) * 100 * MS;
		struct record_wait *wait;

		wait = synthetic_block(s, backend, read_ns,
				       "serve;slow_backend;read;io_schedule_[k]", REASON_DISK_READ,
				       "/data/table");
		wait->waker =
			(struct waker){ .source = synthetic_string(s, "block"), .kind = WAKER_IRQ };
		run_until(s, backend, end_ns, "serve;compress");

		wait = synthetic_block(s, holder, read_ns + MS, "refresh;read;pipe_read_[k]",
				       REASON_PIPE, "pipe:[7]");
		woken_by(s, wait, backend, "serve;write;pipe_write_[k]");
		synthetic_run(s, holder, 4 * MS, "refresh;rebuild");
		run_until(s, holder, end_ns, "refresh;tidy");

		synthetic_run(s, request, 5 * MS, "main;parse");
		wait = synthetic_wait(s, request, read_ns, 10 * MS, "main;lookup;" LOCK_WAIT);
		wait->cause.reason = REASON_FUTEX;
		wait->cause.object = synthetic_object(s, "cache_lock (0x4000)");
		wait->cpu_holder = (struct task){ .pid = 900,
						  .tid = 900,
						  .comm = synthetic_string(s, "neighbour") };
		woken_by(s, wait, holder, "refresh;" LOCK_WAKE);
		synthetic_run(s, request, US, "main;parse;rarely_seen");
		synthetic_short_wait(s, request, 500 * US, 100 * US, "main;log;write");
		run_until(s, request, end_ns, own_work);
	}
	add_idle_workers(s);
}

static void add_label(struct synthetic *s, thread_id thread, const char *text)
{
	synthetic_add(s, synthetic_now(s, thread) + 1,
		      &(struct record){
			      .type = RECORD_LABEL,
			      .label = { .thread = thread, .label = synthetic_string(s, text) } });
}

/* Served from start_ns until the thread's now. */
static void add_request(struct synthetic *s, thread_id thread, const char *endpoint,
			int64_t start_ns)
{
	int64_t now_ns = synthetic_now(s, thread) - 1;
	uint64_t ns = now_ns + 1 - start_ns;
	struct request_group group = { .endpoint = synthetic_object(s, endpoint),
				       .pid = synthetic_task(s, thread).pid,
				       .role = REQUEST_SERVED };

	synthetic_add(s, now_ns,
		      &(struct record){ .type = RECORD_REQUEST,
					.request = { .group = group,
						     .first_thread = thread,
						     .last_thread = thread,
						     .weight = 1,
						     .start_ns = SYNTHETIC_START_NS + start_ns,
						     .duration_ns = ns,
						     .first_answer_ns = ns } });
	synthetic_add(s, now_ns,
		      &(struct record){ .type = RECORD_REQUEST_COUNTS,
					.request_counts = { .group = group,
							    .counts = { .answered = 1,
									.total_ns = ns,
									.max_ns = ns } } });
	synthetic_add(s, now_ns,
		      &(struct record){ .type = RECORD_LATENCIES,
					.latencies = { .group = group,
						       .first_bucket = latency_bucket(ns),
						       .counts = { 1 } } });
}

static void rest_until(struct synthetic *s, thread_id thread, uint64_t ns)
{
	synthetic_block(s, thread, ns - synthetic_now(s, thread), "main;epoll_wait;ep_poll_[k]",
			REASON_POLL, NULL)
		->waker.kind = WAKER_SOFTIRQ;
}

/* A request of 2 ms begins at each 50 ms. The one at 1 s waits 1.5 s more for a lock, and a timeout
 * splits that wait after 1 s. */
static void sessions(struct synthetic *s)
{
	thread_id holder = synthetic_thread(s, 301, 301, "db", 0);
	thread_id session = synthetic_thread(s, 302, 302, "db", 0);

	add_label(s, holder, "db: in transaction");
	add_label(s, session, "db: UPDATE");
	rest_until(s, holder, 900 * MS);
	synthetic_block(s, holder, 1601 * MS, "main;transaction;nanosleep", REASON_SLEEP, NULL)
		->waker.kind = WAKER_TIMER;
	rest_until(s, holder, 5 * NS_PER_S);
	for (uint64_t start_ns = 50 * MS; start_ns < 4 * NS_PER_S; start_ns += 50 * MS) {
		if (synthetic_now(s, session) >= (int64_t)start_ns)
			continue;
		rest_until(s, session, start_ns);
		synthetic_run(s, session, MS, "main;handle;plan");
		if (start_ns == NS_PER_S) {
			const char *stack = "main;handle;update_row;" LOCK_WAIT;

			synthetic_block(s, session, NS_PER_S, stack, REASON_FUTEX, "row (0x10)")
				->waker.kind = WAKER_TIMER;
			woken_by(s,
				 synthetic_block(s, session, 500 * MS, stack, REASON_FUTEX,
						 "row (0x10)"),
				 holder, "main;commit;" LOCK_WAKE);
		}
		synthetic_run(s, session, MS, "main;handle;reply");
		add_request(s, session, "tcp 127.0.0.1:5432", (int64_t)start_ns);
	}
	rest_until(s, session, 5 * NS_PER_S);
}

/* Three wait for a mutex, for one second. */
static void add_goroutines(struct synthetic *s, uint32_t pid, int64_t start_ns)
{
	struct record_task_waits waits = {
		.pid = pid,
		.comm = synthetic_string(s, "loop"),
		.start_ns = SYNTHETIC_START_NS + start_ns,
		.duration_ns = NS_PER_S,
		.weight_ns = 3 * NS_PER_S,
		.cause = { .stack = synthetic_stack(s, "main.reserve"), .reason = REASON_MUTEX },
		.task_kind = TASK_GOROUTINE,
	};

	synthetic_add(s, start_ns + 999 * (int64_t)MS,
		      &(struct record){ .type = RECORD_TASK_WAITS, .task_waits = waits });
}

/* Requests of 100 ms wait in goroutines, while their thread rests. */
static void goroutines(struct synthetic *s)
{
	thread_id loop = synthetic_thread(s, 400, 400, "loop", 0);

	for (int64_t start_ns = 0; start_ns < 900 * (int64_t)MS; start_ns += 100 * MS) {
		rest_until(s, loop, start_ns + 99 * MS);
		synthetic_run(s, loop, MS, "main;reply");
		add_request(s, loop, "tcp 127.0.0.1:80", start_ns);
	}
	rest_until(s, loop, 2 * NS_PER_S);
	add_goroutines(s, 400, 0);
}

/* Besides the sessions, a process whose event loop stalls from 3.0 to 3.03 s, whose runtime pauses
 * from 3.5 to 3.54 s, and in which three goroutines wait for a mutex in the second second. */
static void server(struct synthetic *s)
{
	sessions(s);

	thread_id loop = synthetic_thread(s, 400, 400, "loop", 0);

	rest_until(s, loop, 3000 * MS);
	synthetic_run(s, loop, 30 * MS, "main;hash_password");
	synthetic_span(s, loop, "epoll_wait", 3000 * MS)->source = SPAN_STALL;
	rest_until(s, loop, 3500 * MS);
	synthetic_run(s, loop, 40 * MS, "main;collect");
	rest_until(s, loop, 5 * NS_PER_S);
	synthetic_add(s, 3540 * MS,
		      &(struct record){ .type = RECORD_PAUSE,
					.pause = { .start_ns = SYNTHETIC_START_NS + 3500 * MS,
						   .duration_ns = 40 * MS,
						   .pid = 400,
						   .thread = loop,
						   .requester = loop,
						   .stack = synthetic_stack(s, "main;tidy_heap"),
						   .operation = synthetic_string(s, "FullGC"),
						   .collects_garbage = true } });
	add_goroutines(s, 400, NS_PER_S);
}

/* Forty compilers live for 10 ms each. From 0.5 s on, `tar` waits for `gzip`, which is preempted.
 */
static void build(struct synthetic *s)
{
	for (uint32_t i = 0; i < 40; i++) {
		thread_id compiler =
			synthetic_thread(s, 200 + i, 200 + i, "cc1", (i + 1) * 10 * MS);

		synthetic_run(s, compiler, 2 * MS, "main;optimise");
		synthetic_block(s, compiler, 8 * MS, "main;read", REASON_DISK_READ, "/src/a.c");
		synthetic_exit(s, compiler);
	}

	thread_id tar = synthetic_thread(s, 300, 300, "tar", 500 * MS);
	thread_id gzip = synthetic_thread(s, 301, 301, "gzip", 500 * MS);

	for (int round = 0; round < 5; round++) {
		synthetic_run(s, gzip, 70 * MS, "main;deflate");
		synthetic_wait(s, gzip, 0, 20 * MS, "main;deflate")->cause.queue_reason =
			REASON_PREEMPTED;
		synthetic_run(s, gzip, 10 * MS, "main;checksum");
		synthetic_run(s, tar, 5 * MS, "main;dump_file");
		woken_by(s, synthetic_block(s, tar, 95 * MS, "main;flush", REASON_PIPE, "pipe:[9]"),
			 gzip, "main;read");
	}
}

/* Each name is a thread's, a function's, an object's and a waker's. */
static void hostile(struct synthetic *s)
{
	static const char *const names[] = {
		"</script><script>window.broken=1</script>",
		"<img src=x onerror=\"window.broken=1\">",
		"]]></style></title><!--",
		"'\"&amp&#0 {{script}} \\",
		"line\nbreak\r\033[31m",
		"bad\xff\xc0\xaf\xed\xa0\x80\xef\xbf\xbf",
		"__proto__",
		"日本語の関数名",
	};

	synthetic_info(s)->target = synthetic_string(s, names[0]);
	synthetic_info(s)->host = synthetic_string(s, names[1]);
	synthetic_add(s, 0,
		      &(struct record){ .type = RECORD_NOTE,
					.note = { .text = synthetic_string(s, names[1]) } });
	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++) {
		thread_id thread = synthetic_thread(s, 100, 101 + i, names[i], 0);
		struct record_wait *wait;

		synthetic_run(s, thread, 100 * MS, names[i]);
		wait = synthetic_block(s, thread, 800 * MS, names[i], REASON_DISK_READ, names[i]);
		wait->waker = (struct waker){
			.task = { .pid = 9, .tid = 9, .comm = synthetic_string(s, names[i]) },
			.kind = WAKER_THREAD
		};
		synthetic_run(s, thread, 100 * MS, names[i]);
	}
	/* And a process's title, an endpoint's name and a pause's. */
	add_label(s, synthetic_thread(s, 50, 50, "titled", 0), names[1]);
	add_request(s, 1, names[1], 0);
	synthetic_add(s, 200 * MS,
		      &(struct record){ .type = RECORD_PAUSE,
					.pause = { .start_ns = SYNTHETIC_START_NS,
						   .duration_ns = 200 * MS,
						   .pid = 100,
						   .thread = 1,
						   .operation = synthetic_string(s, names[1]) } });
}

static uint64_t random_below(uint64_t limit)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (state >> 24) % limit;
}

static stack_id deep_stack(struct synthetic *s, unsigned variant, const char *innermost)
{
	char text[1024];
	int used = 0;

	for (unsigned depth = 0; depth < 24; depth++)
		used += snprintf(text + used, sizeof(text) - used, "level_%u_%u;", depth,
				 variant >> (23 - depth) / 3);
	snprintf(text + used, sizeof(text) - used, "%s", innermost);
	return synthetic_stack(s, text);
}

/* Irregular times, many deep stacks, and every other wait ended by another thread, so that neither
 * compression nor the paths have it easy. Returns how long it takes. */
static uint64_t crowd(struct synthetic *s, uint32_t thread_count, uint64_t wait_count)
{
	AUTO_FREE thread_id *threads = xcalloc(thread_count, sizeof(*threads));
	stack_id lock_stacks[256], disk_stacks[256], work_stacks[256];
	int64_t end_ns = 0;

	for (unsigned i = 0; i < ARRAY_SIZE(lock_stacks); i++) {
		lock_stacks[i] = deep_stack(s, i, LOCK_WAIT);
		disk_stacks[i] = deep_stack(s, i, "read;io_schedule_[k]");
		work_stacks[i] = deep_stack(s, i, "compute");
	}
	for (uint32_t i = 0; i < thread_count; i++) {
		AUTO_FREE char *name = xasprintf("pool-%u-%u", i % 16, i / 16);

		threads[i] = synthetic_thread(s, 100, 101 + i, name, 0);
	}
	for (uint64_t i = 0; i < wait_count; i++) {
		uint32_t at = i % thread_count;
		/* Each of the 16 pools has its own code. */
		unsigned variant = at % 16 * 16 + random_below(16);
		bool for_lock = at && random_below(2);
		struct record_sample *sample =
			synthetic_run(s, threads[at], 1 + random_below(2 * MS),
				      random_below(8) ? NULL : "compute");
		struct record_wait *wait = synthetic_wait(
			s, threads[at], MS + random_below(20 * MS), random_below(MS), "wait");

		if (sample)
			sample->stack = work_stacks[variant];
		wait->cause.stack = (for_lock ? lock_stacks : disk_stacks)[variant];
		wait->cause.reason = for_lock ? REASON_FUTEX : REASON_DISK_READ;
		wait->waker.kind = WAKER_IRQ;
		if (for_lock)
			woken_by(s, wait, threads[random_below(at)], LOCK_WAKE);
		if (synthetic_now(s, threads[at]) > end_ns)
			end_ns = synthetic_now(s, threads[at]);
	}
	for (uint32_t i = 0; i < thread_count; i++)
		synthetic_exit(s, threads[i]);
	return end_ns + MS;
}

int main(int argc, char **argv)
{
	const char *scenario = argc > 2 ? argv[2] : "";
	struct synthetic *s = synthetic_create();
	uint64_t end_ns = NS_PER_S;

	if (!strcmp(scenario, "chain")) {
		chain(s, 40, "main;render");
	} else if (!strcmp(scenario, "slower")) {
		chain(s, 70, "main;render_anew");
	} else if (!strcmp(scenario, "hostile")) {
		hostile(s);
	} else if (!strcmp(scenario, "server")) {
		server(s);
		end_ns = 4 * NS_PER_S;
	} else if (!strcmp(scenario, "goroutines")) {
		goroutines(s);
	} else if (!strcmp(scenario, "build")) {
		build(s);
	} else if (!strcmp(scenario, "crowd") && argc == 5 && strtoul(argv[3], NULL, 10)) {
		end_ns = crowd(s, strtoul(argv[3], NULL, 10), strtoull(argv[4], NULL, 10));
	} else {
		fputs("usage: picture_recordings FILE SCENARIO [THREADS WAITS]\n", stderr);
		synthetic_destroy(s);
		return 2;
	}
	synthetic_sink_options(s)->path = argv[1];
	synthetic_finish(s, end_ns);
	synthetic_destroy(s);
	return 0;
}
