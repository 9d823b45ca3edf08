#include "record/threads/thread_names.h"

#include "base/units.h"

/* A thread that is younger than the pages is found at a later look. */
#define PAGES_FRESH_NS (20 * NS_PER_MS)

enum {
	COMM_LENGTH = 15
};

void thread_names_deinit(struct thread_names *names)
{
	space_memory_deinit(&names->memory);
}

/* The first, second, fourth and so on. Most threads get their name at once, and keep it. */
static bool is_due(uint32_t *count)
{
	++*count;
	return !(*count & (*count - 1));
}

static struct memory *memory_of(struct thread_names *names, const struct space *space,
				const struct raw_header *header)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (names->memory.space != space || names->memory_space != header->task.space ||
	    names->memory_ns < header->time_ns || now_ns - names->memory_ns > PAGES_FRESH_NS) {
		space_memory_deinit(&names->memory);
		space_memory_init(&names->memory, space);
		names->memory_space = header->task.space;
		names->memory_ns = now_ns;
	}
	return &names->memory.memory;
}

static bool is_short_for(const char *comm, const char *name)
{
	return !strncmp(comm, name, COMM_LENGTH);
}

bool thread_names_update(struct thread_names *names, struct thread_name *name,
			 const struct raw_header *header, const char *leader_comm)
{
	const struct raw_identity *task = &header->task;

	/* The first thread's name stands for its process. */
	if (task->tid == task->pid || header->kind == RAW_EXIT ||
	    !(header->kind == RAW_STATUS ? is_due(&name->checkpoints)
					 : !name->text && is_due(&name->events)))
		return false;

	struct process *process = map_get_pointer(&names->processes->by_pid, task->pid);
	const struct managed *managed = process ? space_managed(process->space) : NULL;
	char text[THREAD_NAME_SIZE];

	if (!managed || !managed->reader->thread_name ||
	    !managed->reader->thread_name(
		    managed->state, memory_of(names, process->space, header),
		    (struct thread_key){ header->thread_pointer, task->inner_tid }, text))
		return false;
	/* A name that the program has given to the kernel is the one that its users know. */
	if (!name->text && !name->has_inherited_comm && !is_short_for(task->comm, text) &&
	    !(leader_comm && is_short_for(task->comm, leader_comm)))
		return false;
	if (!strcmp(name->text ?: "", text))
		return false;
	free(name->text);
	name->text = xstrdup(text);
	return true;
}

void thread_name_renamed(struct thread_name *name, const char *comm)
{
	name->has_inherited_comm = false;
	name->events = 0;
	if (name->text && !is_short_for(comm, name->text))
		free(TAKE(name->text));
}
