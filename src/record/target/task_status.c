#include "record/target/task_status.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/comm.h"

bool task_status_read(uint32_t id, struct task_status *status)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/status", id);
	FILE *file = fopen(path, "re");
	char line[256];

	*status = (struct task_status){ 0 };
	if (!file)
		return false;
	while (!status->thread_count && fgets(line, sizeof(line), file)) {
		char *value = line;
		const char *key = strsep(&value, "\t");

		if (!value)
			continue;
		if (!strcmp(key, "Name:"))
			snprintf(status->name, sizeof(status->name), "%s", strsep(&value, "\n"));
		else if (!strcmp(key, "State:"))
			status->state = value[0];
		else if (!strcmp(key, "Tgid:"))
			status->pid = strtoul(value, NULL, 10);
		else if (!strcmp(key, "PPid:"))
			status->parent_pid = strtoul(value, NULL, 10);
		else if (!strcmp(key, "Threads:"))
			status->thread_count = strtoul(value, NULL, 10);
	}
	fclose(file);
	return status->pid;
}

bool task_status_has_exited(const struct task_status *status, bool whole_process)
{
	return (status->state == 'Z' || status->state == 'X') &&
	       (!whole_process || status->thread_count <= 1);
}

task_status_vec task_status_list(void)
{
	task_status_vec statuses = { 0 };
	DIR *proc = opendir("/proc");

	for (struct dirent *entry; proc && (entry = readdir(proc));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);
		struct task_status status;

		if (pid && pid != (uint32_t)getpid() && task_status_read(pid, &status) &&
		    !task_status_has_exited(&status, true))
			vec_push(&statuses, status);
	}
	if (proc)
		closedir(proc);
	return statuses;
}

static bool has_name(const struct task_status *status, const char *name)
{
	return comm_matches(status->name, name);
}

/* For programs that rename their main thread. */
static bool runs_file(const struct task_status *status, const char *name)
{
	AUTO_FREE char *link = xasprintf("/proc/%u/exe", status->pid);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) < 0)
		return false;
	*(strstr(path, " (deleted)") ?: strchr(path, '\0')) = '\0';
	return !strcmp(strchr(name, '/') ? path : basename(path), name);
}

static bool has_name_in_any_case(const struct task_status *status, const char *name)
{
	return !strcasecmp(status->name, name);
}

task_status_vec task_status_find(const char *name)
{
	bool (*const tests[])(const struct task_status *, const char *) = { has_name, runs_file,
									    has_name_in_any_case };
	CLEANUP(task_status_vec_deinit) task_status_vec all = task_status_list();
	task_status_vec found = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tests) && !found.count; i++)
		vec_for_each(status, &all)
			if (tests[i](status, name))
				vec_push(&found, *status);
	return found;
}

void task_status_vec_deinit(task_status_vec *statuses)
{
	vec_deinit(statuses);
}
