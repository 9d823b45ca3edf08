/* The present label of each process that an event has named, in the target or outside it. */
#pragma once

#include "base/map.h"
#include "record/bpf/raw.h"
#include "record/common/feed.h"
#include "record/target/label.h"

/* Starts zeroed, but for the feed. */
struct titles {
	struct feed *feed;
	struct map sent;      /* by pid and address space */
	struct map looked_up; /* by pid: those that ran none of our hooks */
};

void titles_deinit(struct titles *titles);

/* `comm` is the main thread's. Returns the label. */
string_id titles_learn(struct titles *titles, const struct raw_identity *task,
		       struct argument_bytes arguments);
string_id titles_label(struct titles *titles, const struct raw_identity *task);

/* These two read /proc some time after the event, so they give a script but never a title. */
string_id titles_script(struct titles *titles, uint32_t pid);
/* 0 if it is not known who holds the lock. */
object_id titles_lock_holder(struct titles *titles, struct raw_lock_holder holder);

/* At a checkpoint: forgets the processes that nobody has asked about since the last one. */
void titles_tidy(struct titles *titles);
void titles_migrate(struct titles *titles, const struct migration *migration);
