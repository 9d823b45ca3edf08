/* Turns a thread's events into the recording's waits, samples and spans. */
#pragma once

#include "record/threads/thread_table.h"

/* Takes what the event owns. */
void thread_events_enter(struct thread_table *table, struct decoded_event *event);
