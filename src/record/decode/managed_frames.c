#include "record/decode/managed_frames.h"

#include "base/units.h"
#include "runtime/runtime.h"

enum {
	INLINE_DEPTH_MOST = 32,
	/* A program may make new functions without end. */
	POSITIONS_MOST = 1 << 17,
	DESCRIPTION_BYTES_MOST = 32 << 20,
};

struct kept_description {
	size_t size; /* 0 if it could not be had */
	uint64_t words[];
};

static void drop_descriptions(struct managed_frames *frames)
{
	map_for_each(entry, &frames->descriptions)
		free(entry->pointer);
	map_deinit(&frames->descriptions);
	frames->description_bytes = 0;
}

void managed_frames_forget(struct managed_frames *frames)
{
	map_deinit(&frames->index);
	vec_deinit(&frames->chains);
}

void managed_frames_deinit(struct managed_frames *frames)
{
	managed_frames_forget(frames);
	drop_descriptions(frames);
	vec_deinit(&frames->pauses);
	space_memory_deinit(&frames->memory);
}

static const struct kept_description *keep(struct managed_frames *frames, uint64_t key,
					   const void *bytes, size_t size)
{
	enum {
		OVERHEAD = 64
	};

	if (frames->description_bytes >= DESCRIPTION_BYTES_MOST) {
		drop_descriptions(frames);
		programs_control(frames->processes->runtimes.programs)->description_round++;
	}

	struct kept_description *kept = xcalloc(1, sizeof(*kept) + size);

	kept->size = size;
	memcpy(kept->words, bytes, size);
	free(map_get_pointer(&frames->descriptions, key));
	map_put_pointer(&frames->descriptions, key, kept);
	frames->description_bytes += size + OVERHEAD;
	return kept;
}

static void look_for_pause(struct managed_frames *frames, const struct raw_description *description)
{
	const struct raw_header *header = &description->header;
	struct process *process = processes_of(frames->processes, &header->task);
	const struct managed *managed = space_managed(process->space);
	struct held_pause found = { .pid = header->task.pid };

	if (!managed || !managed->reader->find_pause ||
	    !managed->reader->find_pause(
		    managed->state, managed_frames_memory(frames, process, header),
		    header->task.serial,
		    (struct description){ .bytes = description->bytes, .size = description->size },
		    &found.pause))
		return;
	found.runtime = managed->runtime;
	pause_tracker_add(&frames->pauses, frames->processes->feed, &found);
}

bool managed_frames_learn(struct managed_frames *frames, const struct raw_description *description)
{
	if (!description->frame.code) {
		look_for_pause(frames, description);
		return false;
	}

	uint64_t key = raw_function_key(description->header.task.family, &description->frame);
	const struct kept_description *known = map_get_pointer(&frames->descriptions, key);
	bool was_missed = known && !known->size;

	if (!known || was_missed)
		keep(frames, key, description->bytes, description->size);
	return was_missed;
}

struct memory *managed_frames_memory(struct managed_frames *frames, struct process *process,
				     const struct raw_header *event)
{
	if (event->task.space != frames->memory_token || event->time_ns > frames->memory_ns ||
	    frames->memory.space != process->space) {
		frames->memory_token = event->task.space;
		frames->memory_ns = clock_ns(CLOCK_MONOTONIC);
		space_memory_deinit(&frames->memory);
		space_memory_init(&frames->memory, process->space);
	}
	frames->memory.memory.event_ns = event->time_ns;
	return &frames->memory.memory;
}

static struct description description_of(struct managed_frames *frames,
					 const struct managed *managed, struct memory *memory,
					 uint64_t key, const struct raw_managed_frame *frame)
{
	const struct kept_description *kept = map_get_pointer(&frames->descriptions, key);

	if (!kept && managed->reader->describe) {
		uint64_t words[RAW_DESCRIPTION_MAX / 8] = { 0 };

		kept = keep(frames, key, words,
			    managed->reader->describe(managed->state, memory, frame, words));
	}
	return kept ? (struct description){ .bytes = kept->words, .size = kept->size }
		    : (struct description){ 0 };
}

static void add_link(struct managed_frames *frames, enum runtime runtime,
		     const struct managed_location *location, bool inlined)
{
	struct feed *feed = frames->processes->feed;
	AUTO_FREE char *unknown =
		location->name ? NULL
			       : xasprintf("[unknown %s frame]", runtime_info(runtime)->name);
	struct frame frame = { .name = feed_string(feed, location->name ?: unknown),
			       .file = feed_string(feed, location->file),
			       .line = location->line,
			       .kind = FRAME_MANAGED,
			       .inlined = inlined,
			       .unnamed = !location->name,
			       .traits = location->traits };

	frame.traits.runtime = runtime;
	vec_push(&frames->chains, catalog_add_frame(feed->catalog, &frame));
}

static void add_chain(struct managed_frames *frames, struct process *process,
		      const struct raw_header *event, const struct raw_managed_frame *frame)
{
	const struct managed *managed = space_managed(process->space);
	struct memory *memory = managed_frames_memory(frames, process, event);
	struct managed_location locations[INLINE_DEPTH_MOST];
	size_t count = 0;

	if (frame->code)
		count = managed->reader->locate(
			managed->state, memory, frame,
			description_of(frames, managed, memory,
				       raw_function_key(event->task.family, frame), frame),
			locations, INLINE_DEPTH_MOST);
	if (!count)
		locations[count++] = (struct managed_location){ 0 };
	for (size_t i = count; i-- > 0;)
		add_link(frames, managed->runtime, &locations[i], i + 1 < count);
	vec_push(&frames->chains, 0);
}

stack_id managed_frames_push(struct managed_frames *frames, stack_id caller,
			     struct process *process, const struct raw_header *event,
			     const struct raw_managed_frame *frame)
{
	uint64_t key = hash_mix(raw_function_key(event->task.family, frame), frame->position);
	uint64_t place = map_get(&frames->index, key);

	if (!place) {
		if (frames->index.count >= POSITIONS_MOST)
			managed_frames_forget(frames);
		place = frames->chains.count + 1;
		add_chain(frames, process, event, frame);
		map_put(&frames->index, key, place);
	}
	for (const frame_id *id = &frames->chains.items[place - 1]; *id; id++)
		caller = catalog_add_stack(frames->processes->feed->catalog, caller, *id);
	return caller;
}
