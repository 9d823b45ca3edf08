/* A thread that keeps the rings from overflowing while the recorder's own is held up: by a helper
 * process, a checkpoint of many threads, or a slow disk. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

/* A zeroed one has no thread, and its lock works. */
struct spiller {
	pthread_mutex_t lock; /* over all rings */
	void (*spill)(void *context);
	void *context;
	pthread_t thread;
	int timer_fd;
	atomic_bool running;
};

/* Calls spill(), with the lock held, every few milliseconds while it is on. It starts on. */
MUST_CHECK struct error *spiller_start(struct spiller *spiller, void (*spill)(void *context),
				       void *context);
void spiller_stop(struct spiller *spiller);

/* Off while the recorder waits for the rings, so that an idle recording has no timer. */
void spiller_switch(struct spiller *spiller, bool on);

static inline void spiller_lock(struct spiller *spiller)
{
	pthread_mutex_lock(&spiller->lock);
}

static inline void spiller_unlock(struct spiller *spiller)
{
	pthread_mutex_unlock(&spiller->lock);
}
