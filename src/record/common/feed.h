/* Where the recorder's parts put their records. It keeps the first error, so that they need not
 * pass it up from callbacks, and holds records back until the recording's INFO is known. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "store/record.h"

struct consumer {
	void *context;
	struct error *(*put)(void *context, const struct record *record);
	/* As sink_switch_catalog(). Without it, the catalog is never replaced and only grows. */
	struct error *(*switch_catalog)(void *context, struct catalog *catalog);
};

struct feed {
	struct catalog *catalog;
	struct consumer consumer;
	/* Optional: sees each record after the consumer, and may put others. */
	void (*observe)(void *observer, const struct record *record);
	void *observer;
	struct error *error;
	bool is_open;
	VEC(struct record) held;
	uint64_t counts[RECORD_TYPE_COUNT];
	uint64_t lost[LOSS_COUNT]; /* that the recorder itself has counted, in all */
};

void feed_init(struct feed *feed);
void feed_deinit(struct feed *feed);

void feed_put(struct feed *feed, const struct record *record);
/* Puts `first` before what was held back, and lets all later records through. */
void feed_open(struct feed *feed, const struct record *first, size_t count);
/* Advice for whoever reads the recording. */
void feed_note(struct feed *feed, const char *text);

static inline string_id feed_string(struct feed *feed, const char *text)
{
	return catalog_add_string(feed->catalog, text);
}

/* A task's name as the kernel holds it: 16 bytes, whose NUL may be missing during a rename. */
string_id feed_comm(struct feed *feed, const char *comm);

/* Moving ids to a fresh catalog. */
struct migration {
	const struct catalog *from;
	struct catalog *to;
};

void migrate_string(const struct migration *migration, string_id *id);
void migrate_object(const struct migration *migration, object_id *id);
void migrate_stack(const struct migration *migration, stack_id *id);
void migrate_cause(const struct migration *migration, struct cause *cause);
void migrate_waker(const struct migration *migration, struct waker *waker);
