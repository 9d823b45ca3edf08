/* Advice for the user, each text once. */
#pragma once

#include "base/map.h"

enum {
	NOTES_LIMIT = 64
};

struct notes {
	void (*give)(void *context, const char *text); /* may be NULL */
	void *context;
	struct map given;
};

/* Accepts a text of NULL. */
static inline void notes_give(struct notes *notes, const char *text)
{
	if (!text || !notes->give || notes->given.count >= NOTES_LIMIT ||
	    map_get(&notes->given, hash_string(text)))
		return;
	map_put(&notes->given, hash_string(text), true);
	notes->give(notes->context, text);
}
