#include "output/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/text_stream.h"

void labels_deinit(struct labels *labels)
{
	if (labels->texts)
		catalog_destroy(TAKE(labels->texts));
	map_deinit(&labels->frames);
	map_deinit(&labels->strings);
	labels->frames = labels->strings = (struct map){ 0 };
	memset(labels->states, 0, sizeof(labels->states));
	text_cache_deinit(&labels->json_stacks);
}

static const char *keep(struct labels *labels, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	labels->texts = labels->texts ?: catalog_create();
	return catalog_string(labels->texts, catalog_add_string(labels->texts, printable));
}

static const char *raw(const struct labels *labels, string_id text)
{
	return catalog_string(labels->recording->catalog, text);
}

const char *labels_text(struct labels *labels, string_id text)
{
	const char *label = map_get_pointer(&labels->strings, text);

	if (!label) {
		label = keep(labels, raw(labels, text));
		map_put_pointer(&labels->strings, text, (void *)label);
	}
	return label;
}

const char *labels_object(struct labels *labels, object_id object)
{
	return keep(labels, catalog_object_text(labels->recording->catalog, object));
}

const char *labels_frame(struct labels *labels, frame_id id)
{
	const char *label = map_get_pointer(&labels->frames, id);

	if (label)
		return label;

	const struct frame *frame = catalog_frame(labels->recording->catalog, id);
	const char *name = raw(labels, frame->name);
	const char *suffix = frame->kind == FRAME_KERNEL ? "_[k]" : "";
	AUTO_FREE char *text = labels->lines && frame->file && frame->line
				       ? xasprintf("%s %s:%u%s", name, raw(labels, frame->file),
						   frame->line, suffix)
				       : xasprintf("%s%s", name, suffix);

	label = keep(labels, text);
	map_put_pointer(&labels->frames, id, (void *)label);
	return label;
}

const char *labels_thread(struct labels *labels, string_id host, string_id comm, bool kernel_thread)
{
	AUTO_FREE char *text =
		xasprintf("%s%s%s%s", comm ? raw(labels, comm) : "[unnamed]",
			  kernel_thread ? "_[k]" : "", host ? "@" : "", raw(labels, host));

	return keep(labels, text);
}

static const char *bracketed(struct labels *labels, const char *kind, const char *detail)
{
	AUTO_FREE char *text = xasprintf("[%s%s%s]", kind, detail[0] ? ": " : "", detail);

	return keep(labels, text);
}

const char *labels_state(struct labels *labels, enum state state, enum reason reason)
{
	bool has_reason = state == STATE_BLOCKED && reason != REASON_OTHER;

	if (!labels->states[state][reason])
		labels->states[state][reason] =
			bracketed(labels, state_name(state), has_reason ? reason_name(reason) : "");
	return labels->states[state][reason];
}

static void append_stack(struct labels *labels, stack_id stack, label_list *list)
{
	const struct catalog *catalog = labels->recording->catalog;
	size_t first = list->count;

	for (; stack; stack = catalog_stack(catalog, stack).caller)
		vec_push(list, labels_frame(labels, catalog_stack(catalog, stack).frame));
	for (size_t end = list->count; first + 1 < end; first++, end--) {
		const char *inner = list->items[first];

		list->items[first] = list->items[end - 1];
		list->items[end - 1] = inner;
	}
}

static const char *waker_label(struct labels *labels, const struct profile_key *key)
{
	if (key->waker_kind == WAKER_THREAD)
		return labels_thread(labels, 0, key->waker_comm, false);
	return bracketed(labels, waker_kind_name(key->waker_kind), raw(labels, key->waker_comm));
}

const char *labels_root(struct labels *labels, const struct profile_key *key)
{
	const char *thread = labels_thread(labels, key->host, key->comm, key->kernel_thread);

	if (key->task_kind == TASK_THREAD)
		return thread;

	AUTO_FREE char *text = xasprintf(
		"%s [%s]", thread, key->task_kind == TASK_GOROUTINE ? "goroutines" : "async tasks");

	return keep(labels, text);
}

void labels_key(struct labels *labels, const struct profile_key *key, label_list *list)
{
	list->count = 0;
	vec_push(list, labels_root(labels, key));
	append_stack(labels, key->stack, list);
	if (key->waker_kind != WAKER_UNKNOWN) {
		vec_push(list, keep(labels, LABEL_WOKEN_BY));
		vec_push(list, waker_label(labels, key));
		append_stack(labels, key->waker_stack, list);
	}
	vec_push(list, labels_state(labels, key->state, key->reason));
}

static void write_json_stack(FILE *out, uint64_t stack, void *context)
{
	struct labels *labels = context;
	const struct catalog *catalog = labels->recording->catalog;
	/* Not at the top, where a value would end its line. */
	struct json json = { .out = out, .depth = 1, .lazy = true };

	json_begin_array(&json, NULL);
	for (; stack; stack = catalog_stack(catalog, stack).caller)
		json_string(&json, NULL, labels_frame(labels, catalog_stack(catalog, stack).frame));
	json_end_array(&json);
	write_buffer_flush(&json.buffer, out);
}

void json_put_stack(struct json *json, struct labels *labels, stack_id stack)
{
	const struct piece *piece =
		text_cache_get(&labels->json_stacks, stack, write_json_stack, labels);

	json_put_literal(json, piece->bytes, piece->size);
}

void json_label(struct json *json, const struct labels *labels, string_id label)
{
	if (label)
		json_name(json, "label", labels, label);
}

void json_lock_holder(struct json *json, const struct labels *labels, object_id process)
{
	const struct object *object = catalog_object(labels->recording->catalog, process);

	if (!process)
		return;
	json_begin_object(json, "lock_holder");
	json_uint(json, "pid", object->pid);
	json_name(json, "name", labels, object->name);
	json_end_object(json);
}

void json_cgroup(struct json *json, const struct labels *labels, object_id cgroup)
{
	const struct object *object = catalog_object(labels->recording->catalog, cgroup);

	if (!cgroup)
		return;
	json_begin_object(json, "cgroup");
	json_name(json, "path", labels, object->name);
	json_uint(json, "quota_ns", object->quota_ns);
	json_uint(json, "period_ns", object->period_ns);
	json_end_object(json);
}

enum {
	BYTES_MAX = 64 << 20,
	BYTES_BESIDE_A_PIECE = 64, /* the map's and the allocator's */
};

void text_cache_deinit(struct text_cache *cache)
{
	map_for_each(entry, &cache->pieces)
		free(entry->pointer);
	map_deinit(&cache->pieces);
	*cache = (struct text_cache){ 0 };
}

const struct piece *text_cache_add(struct text_cache *cache, uint64_t key, piece_writer *writer,
				   void *context)
{
	AUTO_FREE char *text = NULL;
	FILE *out = text_stream_open(&text);

	if (cache->bytes > BYTES_MAX)
		text_cache_deinit(cache);
	writer(out, key, context);
	fclose(out);

	size_t size = strlen(text);
	struct piece *piece = xcalloc(1, sizeof(*piece) + size);

	*piece = (struct piece){ memcpy(piece + 1, text, size), size };
	cache->bytes += size + BYTES_BESIDE_A_PIECE;
	map_put_pointer(&cache->pieces, key, piece);
	return piece;
}
