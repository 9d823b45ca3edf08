/* The BPF programs' records, as the recorder reads them. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "records.h"

#include "goroutine_records.h"

static inline const uint64_t *raw_kernel_frames(const struct raw_event *event)
{
	return (const uint64_t *)(event + 1);
}

/* Addresses or a struct raw_copy, as event->user_stack says. */
static inline const void *raw_user_stack(const struct raw_event *event)
{
	return raw_kernel_frames(event) + event->kernel_words;
}

static inline const struct raw_managed_frame *raw_managed_frames(const struct raw_event *event)
{
	return (const void *)(raw_kernel_frames(event) + event->kernel_words + event->user_words);
}

static inline const struct raw_object *raw_object_of(const struct raw_event *event)
{
	const void *object = raw_kernel_frames(event) + raw_stack_words(event);

	return event->object_words ? object : NULL;
}

static inline size_t raw_event_size(const struct raw_event *event)
{
	return sizeof(*event) + sizeof(uint64_t) * (raw_stack_words(event) + event->object_words);
}

static inline const struct raw_event *raw_status_event(const struct raw_status *status)
{
	return (const void *)(status + 1);
}

/* The bytes that a pass has copied of a waiting thread. */
static inline const uint8_t *raw_sampled_stack(const struct raw_event *event)
{
	return (const uint8_t *)event + raw_event_size(event);
}

static inline const char *raw_sampled_title(const struct raw_event *event)
{
	return (const char *)raw_sampled_stack(event) + raw_whole_words(event->status.stack_size);
}

static inline const struct raw_status *raw_next_status(const struct raw_status *status)
{
	const struct raw_event *event = raw_status_event(status);

	return (const void *)(raw_sampled_title(event) + raw_whole_words(event->status.title_size));
}

/* Over a vector of the bytes that the iterator wrote. */
#define raw_for_each_status(status, listing)                                                       \
	for (const struct raw_status *(status) = (const void *)(listing)->items;                   \
	     (const uint8_t *)(status) < (listing)->items + (listing)->count;                      \
	     (status) = raw_next_status(status))

/* Whether a record of `size` bytes from a ring holds all that it says it does. */
bool raw_is_well_formed(const struct raw_header *header, size_t size, size_t stack_bytes);

/* The bytes of a copied user stack. Its pieces are placed by their distance from the end. */
struct stack_bytes {
	uint8_t *end;
	/* They are the event's status.stack_size, and the thread has perhaps moved on since. */
	bool is_sampled;
};
