/* The recorded processes: each one's address space, and what the kernel side knows of it. */
#pragma once

#include "record/bpf/programs.h"
#include "record/bpf/runtime_table.h"
#include "record/bpf/unwind_cache.h"
#include "record/common/feed.h"

/* A frame of JIT code whose name may still come. */
struct unnamed_frame {
	uint64_t address;
	frame_id frame;
};

struct process {
	uint32_t pid;
	struct space *space;
	struct process_rules rules;
	uint64_t family; /* the token of its last event since its exec, or 0 */
	struct runtime_listing listing;
	uint32_t silent_checkpoints; /* since anything was heard of it */
	VEC(struct unnamed_frame) unnamed;
	uint64_t unnamed_version; /* of the space, when they were last looked up */
};

struct processes {
	struct feed *feed;
	struct unwind_cache unwind_cache;
	struct runtime_table runtimes;
	struct spaces *spaces;
	struct map by_pid;
	bool muted;
	bool has_new_files; /* were mapped; for the recorder to clear */
};

void processes_init(struct processes *processes, struct feed *feed, struct raw_rule_bucket *rules,
		    struct programs *programs);
void processes_deinit(struct processes *processes);

/* The time of the record at hand. */
static inline void processes_set_time(struct processes *processes, uint64_t time_ns)
{
	processes->unwind_cache.now_ns = time_ns;
}

/* Reads a process from /proc, unless it is known. */
struct process *processes_attach(struct processes *processes, uint32_t pid);
/* A process that will be recorded from its exec on; what it maps until then is ours. */
void processes_expect(struct processes *processes, uint32_t pid);
/* The process of a recorded task. */
struct process *processes_of(struct processes *processes, const struct raw_identity *task);
/* At a checkpoint, for each task that lives still. */
void processes_keep(struct processes *processes, const struct raw_identity *task);
void processes_fork(struct processes *processes, uint32_t parent_pid, uint32_t pid);

/* The kernel reports these for every process; those that are not recorded are ignored. */
void processes_map(struct processes *processes, uint32_t pid, const struct mapping *mapping);
void processes_exec(struct processes *processes, uint32_t pid);
/* After such reports were lost. */
void processes_read_again(struct processes *processes);

/* At a checkpoint: names what perf maps have told since, and drops processes that have gone. */
void processes_tidy(struct processes *processes);
/* After all else has moved: only the frames that are still in use go on waiting for a name. */
void processes_migrate(struct processes *processes, const struct migration *migration);
