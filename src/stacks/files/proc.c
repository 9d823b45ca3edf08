#include "stacks/files/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/helper/io.h"

enum {
	SMALL_FILE_SIZE = 8192,
	ARGUMENTS_SIZE_LIMIT = 256 * 1024,
	MAPS_SIZE_LIMIT = 256 << 20,
	STAT_FIELDS_BEFORE_START = 20 /* counted from the end of the name */
};

static size_t read_text(const char *path, char *text, size_t capacity)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);

	size = size < 0 ? 0 : size;
	text[size] = '\0';
	return size;
}

static void read_job(struct bytes request, int unused, struct message *reply)
{
	uint64_t limit = bytes_number(request, 0, 8);
	AUTO_CLOSE int fd = open((const char *)request.data + 8, O_RDONLY);
	char chunk[SMALL_FILE_SIZE];

	(void)unused;
	for (ssize_t size;
	     reply->data.count < limit && (size = read(fd, chunk, sizeof(chunk))) > 0;)
		message_add(reply, chunk, size);
}

/* A file whose reading takes the lock on the process's memory map; a NUL follows the text. With a
 * serial, a reading that was held up goes on and serves a later call, since the lock may never be
 * free for long. */
static bool read_locked(uint32_t proc_id, const char *name, uint64_t limit, uint64_t serial,
			struct message *text)
{
	AUTO_MESSAGE(request);

	MESSAGE_ADD(&request, limit);
	message_add_string(&request, proc_path(proc_id, name).text);
	if (!io_run(&(struct io_call){ .job = read_job,
				       .request = message_bytes(&request),
				       .fd = -1,
				       .pid = proc_id,
				       .subject = serial,
				       .may_be_late = serial },
		    text))
		return false;
	message_extend(text, 1);
	text->data.count--;
	return true;
}

static void find_job(struct bytes request, int unused, struct message *reply)
{
	(void)unused;
	reply->fd = open((const char *)request.data, O_PATH);
}

int proc_find_mapped(uint32_t proc_id, const struct mapping *mapping)
{
	AUTO_FREE char *name = xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start,
					 mapping->start + mapping->size);
	struct proc_path path = proc_path(proc_id, name);
	AUTO_MESSAGE(reply);

	io_run(
		&(struct io_call){
			.job = find_job, .request = BYTES_OF(path), .fd = -1, .pid = proc_id },
		&reply);
	return TAKE_FD(reply.fd);
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_mapping(char *line, struct mapping *mapping, bool *is_executable)
{
	char *at = strchr(line, ' ');

	if (!at || strnlen(at, 6) < 6)
		return false;
	*is_executable = at[3] == 'x';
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

/* Each is visited one line late, when the next is known. */
static void visit_lines(char *text, mapping_visitor *visit, void *context)
{
	struct line {
		struct mapping mapping;
		bool is_executable;
	} before = { 0 }, current = { 0 }, after;

	for (bool more = true; more; before = current, current = after) {
		after = (struct line){ 0 };
		more = text &&
		       parse_mapping(strsep(&text, "\n"), &after.mapping, &after.is_executable);
		if (!current.is_executable)
			continue;
		if (before.mapping.inode && !before.is_executable)
			current.mapping.before = &before.mapping;
		if (after.mapping.inode && !after.is_executable)
			current.mapping.after = &after.mapping;
		visit(context, &current.mapping);
	}
}

static enum proc_answer read_maps(struct proc *proc, uint32_t proc_id, mapping_visitor *visit,
				  void *context)
{
	AUTO_MESSAGE(maps);

	if (!read_locked(proc_id, "maps", MAPS_SIZE_LIMIT, proc->serial, &maps))
		return PROC_STUCK;
	if (!maps.data.count)
		return PROC_GONE;
	proc->id = proc_id;
	visit_lines((char *)maps.data.items, visit, context);
	return PROC_READ;
}

enum proc_answer proc_each_mapping(struct proc *proc, mapping_visitor *visit, void *context)
{
	uint32_t pid = proc->pid;
	enum proc_answer answer = read_maps(proc, pid, visit, context);
	DIR *threads = answer == PROC_GONE ? opendir(proc_path(pid, "task").text) : NULL;

	if (!threads)
		return answer;
	for (struct dirent *entry; answer == PROC_GONE && (entry = readdir(threads));) {
		uint32_t thread = strtoul(entry->d_name, NULL, 10);

		if (thread && thread != pid)
			answer = read_maps(proc, thread, visit, context);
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

char *proc_read_arguments(uint32_t proc_id, size_t *size)
{
	AUTO_MESSAGE(file);

	read_locked(proc_id, "cmdline", ARGUMENTS_SIZE_LIMIT, 0, &file);
	*size = file.data.count;

	char *bytes = xcalloc(*size + 1, 1);

	return *size ? memcpy(bytes, file.data.items, *size) : bytes;
}

char *proc_read_command_line(uint32_t proc_id)
{
	size_t length;
	AUTO_FREE char *text = proc_read_arguments(proc_id, &length);

	while (length && !text[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		text[i] = text[i] ?: ' ';
	return length ? xstrndup(text, length) : NULL;
}
