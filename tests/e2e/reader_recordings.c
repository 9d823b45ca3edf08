/* Writes recordings whose every time is known, for the tests of script, flame and diff.
 * usage: reader_recordings FOLDER */
#include <stdio.h>

#include "base/memory.h"
#include "synthetic.h"

#define MS NS_PER_MS
#define US NS_PER_US
#define HOSTILE "#a;b\n\x1b[31m\"</script>\xff\xc3\xa9:"

static const char *folder;

static void finish(struct synthetic *s, const char *name, uint64_t end_ns)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

	synthetic_sink_options(s)->path = path;
	synthetic_finish(s, end_ns);
	synthetic_destroy(s);
}

static stack_id with_frame(struct synthetic *s, const char *callers, struct frame frame)
{
	struct catalog *catalog = synthetic_catalog(s);

	return catalog_add_stack(catalog, synthetic_stack(s, callers),
				 catalog_add_frame(catalog, &frame));
}

/* In each 100 ms `request` parses for 10 ms, waits lock_ns for `holder`, and then 1 ms for a CPU.
 */
static void serve_one(struct synthetic *s, thread_id request, thread_id holder, uint64_t lock_ns)
{
	int64_t start_ns = synthetic_now(s, request);
	struct record_sample *sample = synthetic_run(s, request, 10 * MS, "");
	struct record_wait *wait =
		synthetic_wait(s, request, lock_ns, MS, "main;lock;futex_wait_[k]");

	/* Its address differs from build to build. */
	sample->stack = with_frame(s, "main",
				   (struct frame){ .offset = lock_ns,
						   .name = synthetic_string(s, "parse"),
						   .file = synthetic_string(s, "parse.c"),
						   .line = 12 });
	sample->counters[0] = 10 * MS;
	sample->counters[1] = 7;
	wait->cause.reason = REASON_FUTEX;
	wait->cause.object = synthetic_object(s, "cache_lock (0x10)");
	wait->waker = (struct waker){ .kind = WAKER_THREAD,
				      .task = synthetic_task(s, holder),
				      .stack = synthetic_stack(s, "main;unlock") };
	wait->cpu_holder = (struct task){ 0, 77, 78, .comm = synthetic_string(s, "hog") };
	synthetic_span(s, request, "handle", start_ns);
	synthetic_short_wait(s, request, 500 * US, 0, "main;reply");
	synthetic_run(s, request, 88 * MS + 500 * US - lock_ns, "main;render");
	synthetic_run(s, holder, 100 * MS, "main;refill");
}

static struct synthetic *server(uint64_t lock_ns, int requests)
{
	struct synthetic *s = synthetic_create();
	struct record_info *info = synthetic_info(s);
	thread_id request = synthetic_thread(s, 100, 101, "request", 0);
	thread_id holder = synthetic_thread(s, 100, 102, "holder", 0);
	thread_id spare = synthetic_thread(s, 200, 200, "spare", -(int64_t)MS);

	info->utc_offset_s = 2 * 3600; /* it starts at 00:13:20 there */
	info->counter_count = 2;
	info->counters[0] = info->sampling_event;
	info->counters[1] = synthetic_string(s, "page-faults");
	synthetic_first_record(s, spare)->inner_pid = 1;
	synthetic_first_record(s, spare)->inner_tid = 1;
	synthetic_block(s, spare, 3600 * NS_PER_S, "main;epoll_wait", REASON_POLL, NULL);
	for (int i = 0; i < requests; i++)
		serve_one(s, request, holder, lock_ns);
	return s;
}

static void write_hostile(void)
{
	struct synthetic *s = synthetic_create();
	string_id name = synthetic_string(s, HOSTILE);
	thread_id thread = synthetic_thread(s, 1, 1, HOSTILE, 0);
	thread_id kernel = synthetic_thread(s, 2, 2, "kworker/0:1", 0);
	struct record_wait *wait = synthetic_block(s, thread, 10 * MS, "", REASON_PIPE, HOSTILE);
	const struct module module = { .path = synthetic_string(s, "/a b/" HOSTILE) };

	wait->cause.stack = with_frame(
		s, "main",
		(struct frame){ .name = name,
				.module = catalog_add_module(synthetic_catalog(s), &module) });
	wait->waker = (struct waker){ .kind = WAKER_THREAD,
				      .task = { .pid = 9, .tid = 9, .comm = name },
				      .stack = wait->cause.stack };
	synthetic_first_record(s, kernel)->kernel_thread = true;
	synthetic_run(s, kernel, 10 * MS, "kthread_[k]");
	synthetic_checkpoint(s, 10 * MS)->lost[LOSS_RING_FULL] = 3;
	finish(s, "hostile.data", 10 * MS);
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("usage: reader_recordings FOLDER\n", stderr);
		return 2;
	}
	folder = argv[1];
	finish(server(20 * MS, 30), "fast.data", 3000 * MS);
	finish(server(60 * MS, 60), "slow.data", 6000 * MS);

	struct synthetic *s = server(20 * MS, 30);

	synthetic_sink_options(s)->rotate_ns = NS_PER_S;
	finish(s, "series", 3000 * MS);
	s = server(20 * MS, 10);
	synthetic_info(s)->host = synthetic_string(s, "other");
	synthetic_info(s)->start_unix_ns += NS_PER_S;
	finish(s, "other.data", 1000 * MS);
	write_hostile();
	return 0;
}
