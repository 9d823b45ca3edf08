/* One or more recording files as a whole: what is known once they have been scanned. */
#pragma once

#include "analysis/scan/endpoint.h"
#include "analysis/scan/interval.h"
#include "analysis/scan/task_waits.h"
#include "base/units.h"
#include "base/vec.h"
#include "store/record.h"

/* Indexes recording.threads; unlike a thread_id it is dense and unique across files. */
typedef uint32_t thread_index;
#define NO_THREAD UINT32_MAX

struct thread {
	uint32_t pid, tid, inner_pid, inner_tid;
	string_id comm;  /* its last; of a selected one, the last that was selected */
	string_id label; /* its process's script or title: the one that it had for longest */
	string_id selected_comm; /* while scanning */
	string_id cgroup;        /* its last; a task has its process's */
	uint64_t task_number;
	uint32_t source;
	thread_index parent;
	bool kernel_thread;
	uint8_t task_kind;
	bool selected; /* by the filters, with some time inside the range */
	/* The rest is clipped to the range. The state filter does not touch it. */
	bool exited;
	uint64_t first_ns, last_ns;
	struct totals totals;
	struct totals
		other_names; /* a selected thread's time that is not in `totals` for its name */
	uint64_t switches;
};

/* Whether its time is a part of the selection's thread time. */
static inline bool thread_is_counted(const struct thread *thread)
{
	return thread->selected && thread->task_kind == TASK_THREAD;
}

/* Whether the thread has other ids in its own PID namespace. */
static inline bool thread_has_inner_ids(const struct thread *thread)
{
	return thread->inner_tid &&
	       (thread->inner_pid != thread->pid || thread->inner_tid != thread->tid);
}

/* Under any name. */
static inline uint64_t thread_on_cpu_ns(const struct thread *thread)
{
	return thread->totals.ns[STATE_ON_CPU] + thread->other_names.ns[STATE_ON_CPU];
}

struct histogram {
	uint64_t counts[HISTOGRAM_BUCKETS];
};

/* One run of the recorder: a file, or the files of a series. */
struct source {
	struct record_info info;
	uint64_t end_ns;
	uint64_t end_skew_ns; /* of its END record */
	/* Already added to all its times. Not 0 only when it has another clock than the first
	 * source, which is the earliest. */
	int64_t shift_ns;
	VEC(struct record_event) events;
};

/* A record_pause, clipped to the range. */
struct pause {
	uint64_t start_ns, duration_ns;
	thread_index thread, requester; /* the latter may be NO_THREAD */
	stack_id stack;
	string_id operation, cause;
	uint8_t runtime;
	bool collects_garbage;
};

struct note {
	string_id text;
	bool warning; /* a fault found while reading, rather than the recorder's advice */
};

/* The shortest and the longest that a sampling period was; both 0 if it is not known. */
struct period_range {
	uint64_t least_ns, most_ns;
};

struct recording {
	struct catalog *catalog;
	VEC(struct source) sources;
	bool many_hosts; /* label threads with their host */
	/* The range: the files' window, narrowed by --time. */
	uint64_t start_ns, end_ns, start_unix_ns;
	uint64_t window_start_ns; /* what --time offsets count from */
	uint64_t recorded_ns;     /* the range without the gaps between files */
	bool complete;
	VEC(struct thread) threads;
	struct map process_cgroups; /* for recording_cgroup_of() */
	/* By thread_index, if the visitor asks for them: they are most of a thread's memory. */
	VEC(struct histogram) histograms;
	/* Likewise. Of the selected processes, whatever the filters on states and idleness. */
	struct task_wait_sums task_waits;
	uint32_t counter_count;
	string_id counters[COUNTERS_MAX];
	uint64_t counters_enabled_ns, counters_running_ns; /* differ under multiplexing */
	uint64_t lost[LOSS_COUNT];
	uint64_t highest_threshold_ns; /* over info.threshold_ns if the detail was lowered */
	struct period_range sample_periods, wait_periods;
	uint64_t sample_only_ns; /* of recorded_ns: no hook saw the waits */
	interval_vec sample_only_runs;
	uint64_t file_bytes;
	bool has_overhead;
	struct record_overhead overhead;               /* summed */
	VEC(struct record_program_cost) program_costs; /* summed by name */
	VEC(struct pause) pauses;                      /* of all processes, selected or not */
	VEC(struct note) notes;
	/* Of the selected processes, inside the range. */
	VEC(struct endpoint_totals) endpoints;
	struct stall_totals stalls;            /* that have ended */
	VEC(struct record_listener) listeners; /* with the highest peak, and all drops */
};

void recording_deinit(struct recording *recording);

/* Both keep each text once. */
void recording_add_note(struct recording *recording, string_id text);
void recording_add_warning(struct recording *recording, const char *text);
/* What to label the thread with: 0 unless there are many hosts. */
string_id recording_host_of(const struct recording *recording, thread_index thread);
/* Where one of the process's threads was last seen to be. */
static inline string_id recording_cgroup_of(const struct recording *recording, uint32_t source,
					    uint32_t pid)
{
	return (string_id)map_get(&recording->process_cgroups, key_of_two(source, pid));
}

/* The highest that a source was asked for. */
uint64_t recording_threshold_ns(const struct recording *recording);
bool recording_was_sample_only(const struct recording *recording, uint64_t time_ns);
/* Of all causes. */
uint64_t recording_lost_count(const struct recording *recording);

/* The wall clock at an instant, as "03:12:07.250" in the zone of the first source. */
struct formatted recording_clock_time(const struct recording *recording, uint64_t time_ns);

/* The name; if there are several of its family, with "*" for each number. */
char *family_name(const struct recording *recording, string_id comm, bool several_names);
/* The same for names that differ only in their digits, as those of a pool's threads do. */
uint64_t key_of_family(const char *comm);
