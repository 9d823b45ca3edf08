/* What passes between the recorder and a helper: some bytes, and at most one descriptor. */
#pragma once

#include "base/vec.h"
#include "stacks/elf/bytes.h"

struct message {
	VEC(uint8_t) data;
	int fd; /* owned; -1 for none */
};

static inline void message_deinit(struct message *message)
{
	vec_deinit(&message->data);
	close_pointee(&message->fd);
	message->fd = -1;
}

/* Declares an empty one for the rest of the scope. */
#define AUTO_MESSAGE(name) CLEANUP(message_deinit) struct message name = { .fd = -1 }

/* Appends zeros, and returns them. */
static inline void *message_extend(struct message *message, size_t size)
{
	vec_reserve(&message->data, message->data.count + size + 1);
	message->data.count += size;
	return memset(message->data.items + message->data.count - size, 0, size);
}

static inline void message_add(struct message *message, const void *data, size_t size)
{
	if (size)
		memcpy(message_extend(message, size), data, size);
}

#define MESSAGE_ADD(message, value) message_add(message, &(value), sizeof(value))

/* NULL arrives as "". */
static inline void message_add_string(struct message *message, const char *text)
{
	message_add(message, text ?: "", strlen(text ?: "") + 1);
}

static inline struct bytes message_bytes(const struct message *message)
{
	return (struct bytes){ .data = message->data.items, .size = message->data.count };
}

/* These read from the front of a message that may hold anything. */

static inline bool bytes_take(struct bytes *from, void *to, size_t size)
{
	if (from->size < size)
		return false;
	if (size)
		memcpy(to, from->data, size);
	*from = bytes_from(*from, size);
	return true;
}

#define BYTES_TAKE(from, value) bytes_take(from, &(value), sizeof(value))

/* Borrowed. "" unless the string ends in time. */
static inline const char *bytes_take_string(struct bytes *from)
{
	const char *text = (const char *)from->data;
	size_t length = from->size ? strnlen(text, from->size) : 0;
	bool ends = length < from->size;

	*from = bytes_from(*from, length + 1);
	return ends ? text : "";
}
