/* The names of frames, threads and states as every output shows them. */
#pragma once

#include <stdio.h>

#include "analysis/summary/profile.h"
#include "base/map.h"
#include "output/json.h"

/* Pieces of output that are made once, since a timeline repeats a few stacks and names millions of
 * times. */

/* A zeroed one is empty. Its memory is bounded. */
struct text_cache {
	struct map pieces;
	size_t bytes;
};

struct piece {
	const char *bytes;
	size_t size;
};

typedef void piece_writer(FILE *out, uint64_t key, void *context);

void text_cache_deinit(struct text_cache *cache);
const struct piece *text_cache_add(struct text_cache *cache, uint64_t key, piece_writer *writer,
				   void *context);

/* What the writer makes of the key. It lasts until the next call. */
static inline const struct piece *text_cache_get(struct text_cache *cache, uint64_t key,
						 piece_writer *writer, void *context)
{
	return map_get_pointer(&cache->pieces, key) ?: text_cache_add(cache, key, writer, context);
}

/* Separates a wait's own frames from its waker's name and frames. */
#define LABEL_WOKEN_BY "[woken by]"

/* Start with { .recording = ... } once the scan is over. Each label is printable, lasts until
 * labels_deinit(), and is kept once: equal labels are equal pointers. */
struct labels {
	const struct recording *recording;
	bool lines; /* "name file:line" where that is known */
	struct catalog *texts;
	struct map frames, strings;
	const char *states[STATE_COUNT][REASON_COUNT];
	struct text_cache json_stacks;
};

typedef VEC(const char *) label_list;

void labels_deinit(struct labels *labels);

const char *labels_text(struct labels *labels, string_id text);
const char *labels_object(struct labels *labels, object_id object);
/* "name", or "name_[k]" in the kernel. */
const char *labels_frame(struct labels *labels, frame_id id);
/* "comm", "comm_[k]" for a kernel thread, and "@host" after it unless host is 0. */
const char *labels_thread(struct labels *labels, string_id host, string_id comm,
			  bool kernel_thread);
/* The same, but tasks get a root of their own, so that their time is not taken for a thread's. */
const char *labels_root(struct labels *labels, const struct profile_key *key);
/* "[on-cpu]", "[runnable]", "[blocked]" or "[blocked: REASON]". */
const char *labels_state(struct labels *labels, enum state state, enum reason reason);

/* Replaces the list with the key's folded frames: the thread; its stack from the outermost frame
 * in; if it has a waker, LABEL_WOKEN_BY, the waker and its stack likewise; the state. */
void labels_key(struct labels *labels, const struct profile_key *key, label_list *list);

void json_put_stack(struct json *json, struct labels *labels, stack_id stack);

/* Each writes one member, or nothing for the id 0. */
void json_label(struct json *json, const struct labels *labels, string_id label);
void json_lock_holder(struct json *json, const struct labels *labels, object_id process);
void json_cgroup(struct json *json, const struct labels *labels, object_id cgroup);

/* An array of labels, innermost first. */
JSON_INLINE void json_stack(struct json *json, const char *key, struct labels *labels,
			    stack_id stack)
{
	json_key(json, key);
	json_put_stack(json, labels, stack);
}

JSON_INLINE void json_wait_object(struct json *json, const struct labels *labels, object_id object)
{
	json_string(json, "object", catalog_object_text(labels->recording->catalog, object));
}

/* Nothing for a thread. */
JSON_INLINE void json_task_number(struct json *json, const struct thread *thread)
{
	if (thread->task_kind != TASK_THREAD)
		json_uint(json, task_kind_name(thread->task_kind), thread->task_number);
}

/* A string of the recording. */
JSON_INLINE void json_name(struct json *json, const char *key, const struct labels *labels,
			   string_id name)
{
	json_string(json, key, catalog_string(labels->recording->catalog, name));
}
