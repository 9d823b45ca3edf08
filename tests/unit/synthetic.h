/* Writes valid recordings for tests. Say what each thread does, in turn; the totals, tallies, open
 * waits and checkpoints (one a second) follow from that.
 *
 *	struct synthetic *s = synthetic_create();
 *	thread_id t = synthetic_thread(s, 100, 100, "server", 0);
 *
 *	synthetic_run(s, t, 5 * NS_PER_MS, "main;parse");
 *	synthetic_block(s, t, 20 * NS_PER_MS, "main;read;pipe_read_[k]", REASON_PIPE, "pipe:[1]");
 *	const char *path = synthetic_finish(s, NS_PER_S);
 *	...
 *	synthetic_destroy(s);
 *
 * Instants are offsets from SYNTHETIC_START_NS. What a thread does past the end is left out, so a
 * wait that reaches past it stays open. A thread that is told nothing more runs, unsampled. The
 * pointers returned may be edited, times and totals aside, until synthetic_finish(). */
#pragma once

#include "base/units.h"
#include "store/sink.h"

#define SYNTHETIC_START_NS (1000 * NS_PER_S)
#define SYNTHETIC_START_UNIX_NS (1700000000 * NS_PER_S)

struct synthetic;

struct synthetic *synthetic_create(void);
/* Also removes the folder of synthetic_path(), with all that it holds. */
void synthetic_destroy(struct synthetic *s);

const char *synthetic_path(const struct synthetic *s);
struct catalog *synthetic_catalog(struct synthetic *s);
/* Preset: a threshold of 1 ms, 2 CPUs, cpu-clock. */
struct record_info *synthetic_info(struct synthetic *s);
struct sink_options *synthetic_sink_options(struct synthetic *s);

string_id synthetic_string(struct synthetic *s, const char *text);
/* From the text that users see; NULL or "" is 0. */
object_id synthetic_object(struct synthetic *s, const char *text);
/* "outermost;...;innermost". "name_[k]" is a kernel frame, "[name]" a marker; NULL or "" is 0. */
stack_id synthetic_stack(struct synthetic *s, const char *folded);

/* Up to 0 it is found at the start (below 0: to begin a wait before it); later it is forked. */
thread_id synthetic_thread(struct synthetic *s, uint32_t pid, uint32_t tid, const char *comm,
			   int64_t at_ns);
struct record_thread *synthetic_first_record(struct synthetic *s, thread_id thread);
/* For wakers and CPU holders. */
struct task synthetic_task(struct synthetic *s, thread_id thread);
/* How far the thread has come. */
int64_t synthetic_now(struct synthetic *s, thread_id thread);

/* On a CPU, with one sample of that weight half-way. With a NULL stack: none, and returns NULL. */
struct record_sample *synthetic_run(struct synthetic *s, thread_id thread, uint64_t ns,
				    const char *stack);
/* A timeline wait, whatever its length. */
struct record_wait *synthetic_wait(struct synthetic *s, thread_id thread, uint64_t blocked_ns,
				   uint64_t runnable_ns, const char *stack);
struct record_wait *synthetic_block(struct synthetic *s, thread_id thread, uint64_t blocked_ns,
				    const char *stack, enum reason reason, const char *object);
/* A wait that only counts in the totals. With a stack it is also sampled, at its own weight. */
struct record_short_wait *synthetic_short_wait(struct synthetic *s, thread_id thread,
					       uint64_t blocked_ns, uint64_t runnable_ns,
					       const char *stack);
/* Checkpoints that find the thread in its latest wait name this owner of the lock. */
void synthetic_lock_owner(struct synthetic *s, thread_id thread, thread_id owner);
/* Goes into the thread's next tally. */
void synthetic_lose(struct synthetic *s, thread_id thread, enum state state, uint64_t weight);
/* A span from start_ns until now. */
struct record_span *synthetic_span(struct synthetic *s, thread_id thread, const char *name,
				   int64_t start_ns);
struct record_thread *synthetic_rename(struct synthetic *s, thread_id thread, const char *comm);
struct record_thread_end *synthetic_exit(struct synthetic *s, thread_id thread);

/* Any other record, as it is. Up to 0 it precedes the first checkpoint. */
struct record *synthetic_add(struct synthetic *s, int64_t at_ns, const struct record *record);
/* One more checkpoint, or the usual one at that instant; for its `lost`. */
struct record_checkpoint *synthetic_checkpoint(struct synthetic *s, uint64_t at_ns);

/* Writes the file and returns its path. */
const char *synthetic_finish(struct synthetic *s, uint64_t end_ns);
/* The same without the END record, as after kill -9. */
const char *synthetic_cut_short(struct synthetic *s, uint64_t end_ns);
/* Hands the records, END included, to a function instead of a file. Once only, like the above. */
void synthetic_play(struct synthetic *s, uint64_t end_ns,
		    void (*take)(void *context, const struct record *record), void *context);
