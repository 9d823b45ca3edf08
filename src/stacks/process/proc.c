#include "stacks/process/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "base/vec.h"
#include "stacks/process/blocking_call.h"
#include "stacks/process/root.h"

enum {
	SMALL_FILE_SIZE = 8192,
	ARGUMENTS_SIZE_LIMIT = 256 * 1024,
	MAPS_SIZE_LIMIT = 256 << 20,
	STAT_FIELDS_BEFORE_START = 20 /* counted from the end of the name */
};

struct proc_path proc_path(uint32_t proc_id, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%u/%s", proc_id, name);
	return path;
}

static size_t read_text(const char *path, char *text, size_t capacity)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);

	size = size < 0 ? 0 : size;
	text[size] = '\0';
	return size;
}

/* A file whose opening or reading takes the lock on the process's memory map. */
struct locked_file {
	uint32_t proc_id;
	struct proc_path path;
	size_t limit; /* 0 to open it only */
	int fd;
	VEC(char) text; /* with a NUL after it */
	/* The caller, and a blocking call that was left behind. */
	atomic_int users;
	atomic_bool fetched;
};

void locked_file_release(void *pointer)
{
	struct locked_file *file = pointer;

	if (!file || --file->users)
		return;
	close_pointee(&file->fd);
	vec_deinit(&file->text);
	free(file);
}

static void fetch_locked_file(void *pointer)
{
	struct locked_file *file = pointer;
	ssize_t size = 0;

	file->fd = root_open(NULL, file->path.text);
	if (!file->limit)
		return;
	do {
		file->text.count += size;
		vec_reserve(&file->text, file->text.count + SMALL_FILE_SIZE + 1);
	} while (file->text.count < file->limit &&
		 (size = read(file->fd, file->text.items + file->text.count, SMALL_FILE_SIZE)) > 0);
	file->text.items[file->text.count] = '\0';
	file->fetched = true;
}

/* Returns whether *fetching is there yet. Release it either way. */
static bool locked_file_fetch(uint32_t proc_id, const char *name, size_t limit,
			      struct locked_file **fetching)
{
	struct locked_file *file = *fetching = xcalloc(1, sizeof(*file));

	*file = (struct locked_file){ proc_id, proc_path(proc_id, name), limit, .fd = -1,
				      .users = 2 };
	if (!blocking_call_run(&(struct blocking_call){ proc_id, file, fetch_locked_file,
							locked_file_release }))
		return false;
	file->users--;
	return true;
}

int proc_open_mapped(uint32_t proc_id, const struct mapping *mapping)
{
	char name[48];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->start + mapping->size);

	struct locked_file *file;
	int fd = locked_file_fetch(proc_id, name, 0, &file) ? TAKE_FD(file->fd) : -1;

	locked_file_release(file);
	return fd;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_executable_mapping(char *line, struct mapping *mapping)
{
	char *at = strchr(line, ' ');

	if (!at || strnlen(at, 6) < 6 || at[3] != 'x')
		return false;
	*mapping = (struct mapping){ .start = strtoull(line, &at, 16) };
	mapping->size = strtoull(at + 1, &at, 16) - mapping->start;
	mapping->file_offset = strtoull(at + strlen(" rwxp"), &at, 16);
	mapping->device_major = strtoul(at, &at, 16);
	mapping->device_minor = strtoul(at + 1, &at, 16);
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	mapping->path = *at ? at : "//anon";
	return true;
}

static enum proc_answer visit_maps(struct locked_file *maps, mapping_visitor *visit, void *context)
{
	enum proc_answer answer = maps->text.count ? PROC_READ : PROC_GONE;

	for (char *rest = maps->text.items, *line; (line = strsep(&rest, "\n"));) {
		struct mapping mapping;

		if (parse_executable_mapping(line, &mapping))
			visit(context, maps->proc_id, &mapping);
	}
	locked_file_release(maps);
	return answer;
}

static enum proc_answer read_maps(uint32_t proc_id, struct locked_file **late,
				  mapping_visitor *visit, void *context)
{
	struct locked_file *maps;

	if (locked_file_fetch(proc_id, "maps", MAPS_SIZE_LIMIT, &maps))
		return visit_maps(maps, visit, context);
	*late = maps;
	return PROC_STUCK;
}

enum proc_answer proc_each_mapping(uint32_t pid, struct locked_file **late, mapping_visitor *visit,
				   void *context)
{
	if (*late && (*late)->users > 1)
		return PROC_STUCK;
	if (*late && (*late)->fetched && (*late)->text.count) {
		visit_maps(*late, visit, context);
		*late = NULL;
		return PROC_READ;
	}
	locked_file_release(TAKE(*late));

	enum proc_answer answer = read_maps(pid, late, visit, context);
	DIR *threads = answer == PROC_GONE ? opendir(proc_path(pid, "task").text) : NULL;

	if (!threads)
		return answer;
	for (struct dirent *entry; answer == PROC_GONE && (entry = readdir(threads));) {
		uint32_t thread = strtoul(entry->d_name, NULL, 10);

		if (thread && thread != pid)
			answer = read_maps(thread, late, visit, context);
	}
	closedir(threads);
	return answer;
}

/* "NSpid:" lists its ids from our namespace inwards. */
static uint32_t innermost_pid(const char *status)
{
	char *at = strstr(status, "\nNSpid:");
	uint32_t pid = 0;

	for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
		pid = strtoul(at + 1, &at, 10);
	return pid;
}

static uint64_t read_start_unix_ns(uint32_t proc_id)
{
	char text[SMALL_FILE_SIZE];

	read_text(proc_path(proc_id, "stat").text, text, sizeof(text));

	const char *at = strrchr(text, ')');

	for (int i = 0; at && i < STAT_FIELDS_BEFORE_START; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
	       strtoull(at, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

bool proc_read_identity(uint32_t proc_id, struct proc_identity *identity)
{
	char status[SMALL_FILE_SIZE], *effective;

	read_text(proc_path(proc_id, "status").text, status, sizeof(status));

	const char *uids = strstr(status, "\nUid:");

	if (!uids)
		return false;
	(void)strtoul(uids + strlen("\nUid:"), &effective, 10);
	identity->uid = strtoul(effective, NULL, 10);
	identity->inner_pid = innermost_pid(status);
	identity->start_unix_ns = read_start_unix_ns(proc_id);
	return true;
}

char *proc_read_command_line(uint32_t proc_id)
{
	struct locked_file *file;
	char *line = NULL;

	if (locked_file_fetch(proc_id, "cmdline", ARGUMENTS_SIZE_LIMIT, &file)) {
		char *text = (char *)file->text.items;
		size_t length = file->text.count;

		while (length && !text[length - 1])
			length--;
		for (size_t i = 0; i < length; i++)
			text[i] = text[i] ?: ' ';
		line = length ? xstrndup(text, length) : NULL;
	}
	locked_file_release(file);
	return line;
}

bool proc_file_contains(uint32_t proc_id, const char *name, const char *text)
{
	struct locked_file *file;
	bool found = locked_file_fetch(proc_id, name, ARGUMENTS_SIZE_LIMIT, &file) &&
		     memmem(file->text.items, file->text.count, text, strlen(text));

	locked_file_release(file);
	return found;
}
