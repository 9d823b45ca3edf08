#include "record/decode/titles.h"

#include "record/target/task_status.h"
#include "stacks/files/proc.h"

struct title {
	string_id label;
	bool is_in_use;
	/* Only if it was looked up. */
	bool has_one_thread;
	string_id comm;
};

static void free_all(struct map *titles)
{
	map_for_each(slot, titles)
		free(slot->pointer);
	map_deinit(titles);
}

void titles_deinit(struct titles *titles)
{
	free_all(&titles->sent);
	free_all(&titles->looked_up);
}

static struct title *add_title(struct map *titles, uint64_t key)
{
	struct title *title = xcalloc(1, sizeof(*title));

	map_put_pointer(titles, key, title);
	return title;
}

static uint64_t key_of(const struct raw_identity *task)
{
	return hash_mix(hash_mix(0, task->pid), task->space);
}

string_id titles_learn(struct titles *titles, const struct raw_identity *task,
		       struct argument_bytes arguments)
{
	struct title *title = map_get_pointer(&titles->sent, key_of(task))
				      ?: add_title(&titles->sent, key_of(task));
	AUTO_FREE char *comm = xstrndup(task->comm, sizeof(task->comm) - 1);
	AUTO_FREE char *label = label_of_process(arguments, comm);

	title->is_in_use = true;
	return title->label = feed_string(titles->feed, label);
}

string_id titles_label(struct titles *titles, const struct raw_identity *task)
{
	struct title *title = map_get_pointer(&titles->sent, key_of(task));

	if (!title)
		return 0;
	title->is_in_use = true;
	return title->label;
}

static const struct title *look_up(struct titles *titles, uint32_t pid)
{
	struct title *title = map_get_pointer(&titles->looked_up, pid);
	struct task_status status;
	size_t size;

	if (title)
		return title;
	title = add_title(&titles->looked_up, pid);
	if (!task_status_read(pid, &status))
		return title;

	AUTO_FREE char *bytes = proc_read_arguments(pid, &size);
	AUTO_FREE char *script = label_of_script(
		(struct argument_bytes){ .bytes = bytes, .size = size, .arguments_size = size });

	title->label = feed_string(titles->feed, script);
	title->comm = feed_string(titles->feed, status.name);
	title->has_one_thread = status.thread_count == 1;
	return title;
}

string_id titles_script(struct titles *titles, uint32_t pid)
{
	return pid ? look_up(titles, pid)->label : 0;
}

object_id titles_lock_holder(struct titles *titles, struct raw_lock_holder holder)
{
	if (!holder.pid)
		return 0;

	const struct title *title = look_up(titles, holder.pid);
	struct object process = { .kind = OBJECT_PROCESS,
				  .name = title->label ?: title->comm,
				  .pid = holder.pid,
				  .tid = title->has_one_thread ? holder.pid : holder.tid };

	return catalog_add_object(titles->feed->catalog, &process);
}

void titles_tidy(struct titles *titles)
{
	free_all(&titles->looked_up);
	map_sweep(sweep, &titles->sent) {
		struct title *title = sweep.entry.pointer;

		if (title->is_in_use) {
			title->is_in_use = false;
		} else {
			map_remove(&titles->sent, sweep.entry.key);
			free(title);
		}
	}
}

void titles_migrate(struct titles *titles, const struct migration *migration)
{
	free_all(&titles->looked_up);
	map_for_each(slot, &titles->sent)
		migrate_string(migration, &((struct title *)slot->pointer)->label);
}
