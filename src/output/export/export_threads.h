/* The selected threads, for formats that know one host and tell threads apart by id alone. */
#pragma once

#include "output/labels.h"

struct export_thread {
	/* The real ids, unless an earlier thread or process has them: then made-up ones. */
	uint32_t pid, tid;
	/* With the host if there are several, and with the real id if it had to be replaced. */
	char *name, *process_name;
	bool first_of_process;
};

/* Indexed by thread_index. The entry of a thread that is not selected is zeroed. */
typedef VEC(struct export_thread) export_threads;

export_threads export_threads_of(struct labels *labels);
void export_threads_deinit(export_threads *threads);

/* A name that the thread had, with its host if there are several. */
const char *export_comm(struct labels *labels, thread_index thread, string_id comm);
/* "offcpu: TARGET on HOST". The caller frees it. */
char *export_title(const struct recording *recording);
/* "NAME (TID)", "timer", "irq: network"; NULL if it is unknown. The caller frees it. */
char *export_waker(const struct recording *recording, const struct waker *waker);
