#include "store/catalog.h"

#include "base/map.h"
#include "base/vec.h"
#include "runtime/runtime.h"

enum {
	CHUNK_BYTES = 32 * 1024
};

/* Finds ids by content. Slots keep the hash, so that growing needs no access to the items. */
struct index {
	struct slot {
		uint32_t hash, id;
	} * slots;
	size_t count, capacity;
};

/* The index knows a frame by what it was when added, whatever it was named later. */
struct frame_entry {
	struct frame frame;
	string_id added_name;
	bool added_unnamed;
};

struct object_entry {
	struct object object;
	char *text; /* once it has been asked for */
};

struct catalog {
	VEC(const char *) strings;
	VEC(struct module) modules;
	VEC(struct frame_entry) frames;
	VEC(struct stack) stacks;
	VEC(struct object_entry) objects;
	struct index string_index, module_index, frame_index, stack_index, object_index;
	VEC(char *) chunks; /* hold the strings' bytes */
	char *spare;
	size_t spare_bytes, chunk_bytes;
};

typedef bool matcher(const struct catalog *catalog, uint32_t id, const void *key);

static void index_grow(struct index *index)
{
	size_t capacity = index->capacity ? index->capacity * 2 : 64;
	struct slot *slots = xcalloc(capacity, sizeof(*slots));

	for (size_t i = 0; i < index->capacity; i++) {
		size_t at = index->slots[i].hash & (capacity - 1);

		if (!index->slots[i].id)
			continue;
		while (slots[at].id)
			at = (at + 1) & (capacity - 1);
		slots[at] = index->slots[i];
	}
	free(index->slots);
	index->slots = slots;
	index->capacity = capacity;
}

/* The id of the item that matches; without one, enters and returns `fresh`. */
static inline uint32_t index_intern(struct index *index, uint32_t hash, matcher *matches,
				    const struct catalog *catalog, const void *key, size_t fresh)
{
	if (index->count * 3 >= index->capacity * 2)
		index_grow(index);
	for (size_t at = hash;; at++) {
		struct slot *slot = &index->slots[at & (index->capacity - 1)];

		if (!slot->id) {
			*slot = (struct slot){ hash, (uint32_t)fresh };
			index->count++;
			return slot->id;
		}
		if (slot->hash == hash && matches(catalog, slot->id, key))
			return slot->id;
	}
}

struct catalog *catalog_create(void)
{
	struct catalog *catalog = xcalloc(1, sizeof(*catalog));

	vec_push(&catalog->strings, "");
	vec_add(&catalog->modules);
	vec_add(&catalog->frames);
	vec_add(&catalog->stacks);
	vec_add(&catalog->objects);
	return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	vec_for_each(chunk, &catalog->chunks)
		free(*chunk);
	vec_for_each(entry, &catalog->objects)
		free(entry->text);
	vec_deinit(&catalog->chunks);
	vec_deinit(&catalog->objects);
	vec_deinit(&catalog->strings);
	vec_deinit(&catalog->modules);
	vec_deinit(&catalog->frames);
	vec_deinit(&catalog->stacks);
	free(catalog->string_index.slots);
	free(catalog->module_index.slots);
	free(catalog->frame_index.slots);
	free(catalog->stack_index.slots);
	free(catalog->object_index.slots);
	free(catalog);
}

static char *add_chunk(struct catalog *catalog, size_t size)
{
	char *chunk = xcalloc(size, 1);

	vec_push(&catalog->chunks, chunk);
	catalog->chunk_bytes += size;
	return chunk;
}

static const char *keep_bytes(struct catalog *catalog, const char *text, size_t size)
{
	if (size > CHUNK_BYTES / 8)
		return memcpy(add_chunk(catalog, size), text, size);
	if (size > catalog->spare_bytes) {
		catalog->spare = add_chunk(catalog, CHUNK_BYTES);
		catalog->spare_bytes = CHUNK_BYTES;
	}
	catalog->spare_bytes -= size;
	return memcpy(catalog->spare + catalog->spare_bytes, text, size);
}

static bool string_matches(const struct catalog *catalog, uint32_t id, const void *key)
{
	return !strcmp(catalog->strings.items[id], key);
}

string_id catalog_add_string(struct catalog *catalog, const char *text)
{
	if (!text || !*text)
		return 0;

	size_t length = strlen(text);
	string_id id = index_intern(&catalog->string_index, hash_bytes(0, text, length),
				    string_matches, catalog, text, catalog->strings.count);

	if (id == catalog->strings.count)
		vec_push(&catalog->strings, keep_bytes(catalog, text, length + 1));
	return id;
}

static bool module_matches(const struct catalog *catalog, uint32_t id, const void *key)
{
	const struct module *known = &catalog->modules.items[id], *module = key;

	return known->path == module->path && known->build_id == module->build_id;
}

module_id catalog_add_module(struct catalog *catalog, const struct module *module)
{
	module_id id = index_intern(&catalog->module_index,
				    hash_mix(0, key_of_two(module->path, module->build_id)),
				    module_matches, catalog, module, catalog->modules.count);

	if (id == catalog->modules.count)
		vec_push(&catalog->modules, *module);
	return id;
}

static bool frame_matches(const struct catalog *catalog, uint32_t id, const void *key)
{
	const struct frame_entry *entry = &catalog->frames.items[id];
	const struct frame *known = &entry->frame, *frame = key;

	return known->offset == frame->offset && known->module == frame->module &&
	       entry->added_name == frame->name && entry->added_unnamed == frame->unnamed &&
	       known->file == frame->file && known->line == frame->line &&
	       known->kind == frame->kind && known->inlined == frame->inlined;
}

frame_id catalog_add_frame(struct catalog *catalog, const struct frame *frame)
{
	uint64_t hash = hash_mix(0, frame->offset);

	hash = hash_mix(hash, key_of_two(frame->module, frame->name));
	hash = hash_mix(hash, key_of_two(frame->file, frame->line));

	frame_id id = index_intern(&catalog->frame_index, hash, frame_matches, catalog, frame,
				   catalog->frames.count);

	if (id == catalog->frames.count)
		vec_push(&catalog->frames, (struct frame_entry){ .frame = *frame,
								 .added_name = frame->name,
								 .added_unnamed = frame->unnamed });
	return id;
}

static bool stack_matches(const struct catalog *catalog, uint32_t id, const void *key)
{
	const struct stack *known = &catalog->stacks.items[id], *stack = key;

	return known->frame == stack->frame && known->caller == stack->caller;
}

stack_id catalog_add_stack(struct catalog *catalog, stack_id caller, frame_id frame)
{
	struct stack stack = { frame, caller };
	stack_id id = index_intern(&catalog->stack_index, hash_mix(0, key_of_two(caller, frame)),
				   stack_matches, catalog, &stack, catalog->stacks.count);

	if (id == catalog->stacks.count)
		vec_push(&catalog->stacks, stack);
	return id;
}

stack_id catalog_add_marker(struct catalog *catalog, stack_id caller, const char *marker)
{
	struct frame frame = { .name = catalog_add_string(catalog, marker), .kind = FRAME_MARKER };

	return catalog_add_stack(catalog, caller, catalog_add_frame(catalog, &frame));
}

static bool object_matches(const struct catalog *catalog, uint32_t id, const void *key)
{
	struct object known = object_identity(catalog->objects.items[id].object);

	return !memcmp(&known, key, sizeof(known));
}

object_id catalog_add_object(struct catalog *catalog, const struct object *object)
{
	struct object key = object_identity(*object);
	object_id id = index_intern(&catalog->object_index, hash_bytes(0, &key, sizeof(key)),
				    object_matches, catalog, &key, catalog->objects.count);

	if (id == catalog->objects.count)
		vec_push(&catalog->objects, (struct object_entry){ .object = *object });
	return id;
}

void catalog_classify_frame(struct catalog *catalog, frame_id id, enum runtime host)
{
	struct frame *frame = &catalog->frames.items[id].frame;
	const char *path = catalog_string(catalog, catalog_module(catalog, frame->module)->path);

	if (frame->kind == FRAME_KERNEL)
		frame->traits.layer = LAYER_SYSTEM;
	else if (frame->kind != FRAME_MARKER)
		frame->traits = runtime_classify(catalog_string(catalog, frame->name), path, host);
	if (frame->traits.layer == LAYER_APPLICATION && runtime_info(host)->is_library_source &&
	    runtime_info(host)->is_library_source(catalog_string(catalog, frame->file)))
		frame->traits.layer = LAYER_LIBRARY;
}

void catalog_name_frame(struct catalog *catalog, frame_id frame, string_id name)
{
	struct frame *known = &catalog->frames.items[frame].frame;

	if (known->unnamed && name) {
		known->name = name;
		known->unnamed = false;
		catalog_classify_frame(catalog, frame, known->traits.runtime);
	}
}

string_id catalog_copy_string(struct catalog *to, const struct catalog *from, string_id id)
{
	return catalog_add_string(to, catalog_string(from, id));
}

module_id catalog_copy_module(struct catalog *to, const struct catalog *from, module_id id)
{
	struct module module = *catalog_module(from, id);

	module.path = catalog_copy_string(to, from, module.path);
	module.build_id = catalog_copy_string(to, from, module.build_id);
	return id ? catalog_add_module(to, &module) : 0;
}

frame_id catalog_copy_frame(struct catalog *to, const struct catalog *from, frame_id id)
{
	if (!id)
		return 0;

	struct frame frame = catalog_frame_as_added(from, id);

	frame.module = catalog_copy_module(to, from, frame.module);
	frame.name = catalog_copy_string(to, from, frame.name);
	frame.file = catalog_copy_string(to, from, frame.file);

	frame_id copy = catalog_add_frame(to, &frame);

	if (frame.unnamed && !catalog_frame(from, id)->unnamed)
		catalog_name_frame(to, copy,
				   catalog_copy_string(to, from, catalog_frame(from, id)->name));
	return copy;
}

stack_id catalog_copy_stack(struct catalog *to, const struct catalog *from, stack_id id)
{
	VEC(frame_id) frames = { 0 };
	stack_id copy = 0;

	for (; id; id = catalog_stack(from, id).caller)
		vec_push(&frames, catalog_copy_frame(to, from, catalog_stack(from, id).frame));
	while (frames.count)
		copy = catalog_add_stack(to, copy, frames.items[--frames.count]);
	vec_deinit(&frames);
	return copy;
}

object_id catalog_copy_object(struct catalog *to, const struct catalog *from, object_id id)
{
	struct object object = *catalog_object(from, id);

	object.name = catalog_copy_string(to, from, object.name);
	return id ? catalog_add_object(to, &object) : 0;
}

const char *catalog_string(const struct catalog *catalog, string_id id)
{
	return catalog->strings.items[id];
}

const struct module *catalog_module(const struct catalog *catalog, module_id id)
{
	return &catalog->modules.items[id];
}

const struct frame *catalog_frame(const struct catalog *catalog, frame_id id)
{
	return &catalog->frames.items[id].frame;
}

struct frame catalog_frame_as_added(const struct catalog *catalog, frame_id id)
{
	const struct frame_entry *entry = &catalog->frames.items[id];
	struct frame frame = entry->frame;

	frame.name = entry->added_name;
	frame.unnamed = entry->added_unnamed;
	return frame;
}

struct stack catalog_stack(const struct catalog *catalog, stack_id id)
{
	return catalog->stacks.items[id];
}

const struct object *catalog_object(const struct catalog *catalog, object_id id)
{
	return &catalog->objects.items[id].object;
}

const char *catalog_object_text(const struct catalog *catalog, object_id id)
{
	struct object_entry *entry = &catalog->objects.items[id];

	if (!entry->text)
		entry->text =
			object_text(&entry->object, catalog_string(catalog, entry->object.name));
	return entry->text;
}

struct catalog_counts catalog_counts(const struct catalog *catalog)
{
	return (struct catalog_counts){ .strings = catalog->strings.count,
					.modules = catalog->modules.count,
					.frames = catalog->frames.count,
					.stacks = catalog->stacks.count,
					.objects = catalog->objects.count };
}

size_t catalog_memory_bytes(const struct catalog *catalog)
{
	size_t slots = catalog->string_index.capacity + catalog->module_index.capacity +
		       catalog->frame_index.capacity + catalog->stack_index.capacity +
		       catalog->object_index.capacity;

	return catalog->chunk_bytes + slots * sizeof(struct slot) +
	       catalog->strings.capacity * sizeof(const char *) +
	       catalog->modules.capacity * sizeof(struct module) +
	       catalog->frames.capacity * sizeof(struct frame_entry) +
	       catalog->stacks.capacity * sizeof(struct stack) +
	       catalog->objects.capacity * sizeof(struct object_entry);
}
