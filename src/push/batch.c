#include "push/batch.h"

#include <errno.h>
#include <libdeflate.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "output/export/profiles/requests.h"
#include "push/process.h"
#include "store/reader.h"

#define CHILD_POLL_NS (5 * NS_PER_MS)

enum {
	/* Before compression. Pyroscope takes 4 MiB, and so does gRPC behind a collector. */
	REQUEST_BYTES = 3 << 20,
	COMPRESSION_LEVEL = 1, /* it runs beside the service that is profiled */
	EXIT_WITH_MESSAGE = 3, /* which then is all that the child has written */
};

/* The child writes a heading, and then for each request its size, its query and its body. */
struct heading {
	struct sent_time covers;
	uint64_t ends_file;
};

struct conversion {
	const struct settings *settings;
	struct libdeflate_compressor *compressor;
	FILE *out;
};

static void put_request(void *context, const char *query, const void *body, size_t size)
{
	const struct conversion *conversion = context;
	AUTO_FREE char *packed = NULL;

	if (conversion->settings->gzip) {
		size_t room = libdeflate_gzip_compress_bound(conversion->compressor, size);

		packed = xreallocarray(NULL, room, 1);
		size = libdeflate_gzip_compress(conversion->compressor, body, size, packed, room);
		body = packed;
	}
	fwrite(&size, sizeof(size), 1, conversion->out);
	fwrite(query, strlen(query) + 1, 1, conversion->out);
	fwrite(body, size, 1, conversion->out);
}

static struct error *read_extent(struct reader *reader, struct sent_time *extent)
{
	for (const struct record *record;;) {
		TRY(reader_next(reader, &record));
		if (!record)
			return NULL;
		if (record->type == RECORD_INFO) {
			extent->recording_id = record->info.recording_id;
			extent->time.from_ns = extent->time.to_ns = record->info.start_ns;
		} else if (record->type == RECORD_CHECKPOINT) {
			extent->time.to_ns = record->checkpoint.time_ns;
		}
	}
}

static struct error *find_extent(const char *path, struct sent_time *extent)
{
	struct catalog *catalog = catalog_create();
	struct reader *reader = NULL;
	struct error *error = reader_open(path, catalog, &reader) ?: read_extent(reader, extent);

	reader_close(reader);
	catalog_destroy(catalog);
	return error;
}

/* In the child, which ends before anything need be freed. */
static struct error *convert(struct conversion *conversion, const char *path, struct input input,
			     const struct sent_list *sent)
{
	const struct request_sink sink = { .context = conversion,
					   .most_bytes = REQUEST_BYTES,
					   .take = put_request };
	struct export_job job = { .input = &input, .labels.recording = &job.timeline.recording };
	struct sent_time file = { 0 };

	TRY(budget_start());
	TRY(find_extent(path, &file));

	struct interval time = sent_list_next_unsent(sent, file.recording_id, file.time);
	struct heading heading = { .covers = { .recording_id = file.recording_id, .time = time },
				   .ends_file = time.to_ns == file.time.to_ns };

	fwrite(&heading, sizeof(heading), 1, conversion->out);
	if (time.from_ns >= time.to_ns)
		return NULL;
	if (time.from_ns > file.time.from_ns)
		input.filter.from = (struct time_bound){ .kind = TIME_OFFSET,
							 .ns = time.from_ns - file.time.from_ns };
	if (!heading.ends_file)
		input.filter.to = (struct time_bound){ .kind = TIME_OFFSET,
						       .ns = time.to_ns - file.time.from_ns };
	input.paths.items = &path;
	input.paths.count = 1;
	TRY(conversion->settings->format == PUSH_OTLP ? otlp_requests(&job, &sink)
						      : pyroscope_requests(&job, &sink));
	input_warn_without_notes(&input, &job.timeline.recording);
	return NULL;
}

static _Noreturn void run_child(int fd, const char *path, const struct input *filters,
				const struct settings *settings, const struct sent_list *sent)
{
	struct conversion conversion = { .settings = settings,
					 .compressor =
						 libdeflate_alloc_compressor(COMPRESSION_LEVEL),
					 .out = fdopen(fd, "w") };

	if (!conversion.out || !conversion.compressor)
		out_of_memory();
	/* Else it would hold up a restart after the sender was killed. */
	close_pointee(&sent->lock);

	struct error *error = convert(&conversion, path, *filters, sent);

	if (!error && (fflush(conversion.out) || ferror(conversion.out)))
		error = error_os(errno, "cannot convert %s", path);
	if (!error)
		_exit(0);
	_exit(ftruncate(fd, 0) || pwrite(fd, error->message, strlen(error->message), 0) < 0
		      ? EXIT_FAILURE
		      : EXIT_WITH_MESSAGE);
}

static int await_child(pid_t child)
{
	int status = -1;

	while (!waitpid(child, &status, WNOHANG)) {
		if (process_sleep_until_stop(CHILD_POLL_NS)) {
			kill(child, SIGKILL);
			waitpid(child, &status, 0);
			break;
		}
	}
	return status;
}

static void list_requests(struct batch *batch)
{
	struct heading heading;

	memcpy(&heading, batch->memory, sizeof(heading));
	batch->covers = heading.covers;
	batch->ends_file = heading.ends_file;
	batch->hash = hash_bytes(0, batch->memory, batch->size);
	for (const char *at = batch->memory + sizeof(heading); at < batch->memory + batch->size;) {
		struct request *request = vec_add(&batch->requests);

		memcpy(&request->size, at, sizeof(request->size));
		request->query = at + sizeof(request->size);
		request->body = at = request->query + strlen(request->query) + 1;
		at += request->size;
	}
}

struct error *batch_make(struct batch *batch, const char *path, const struct input *filters,
			 const struct settings *settings, const struct sent_list *sent)
{
	AUTO_CLOSE int fd = memfd_create("requests", MFD_CLOEXEC);
	pid_t child = fd < 0 ? -1 : fork();

	if (child < 0)
		return error_os(errno, "cannot convert %s", path);
	if (!child)
		run_child(fd, path, filters, settings, sent);

	int status = await_child(child);

	if (status && !(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_WITH_MESSAGE))
		return error_new("cannot convert %s: %s", path,
				 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above");

	size_t size = lseek(fd, 0, SEEK_END);
	void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (memory == MAP_FAILED)
		return error_os(errno, "cannot convert %s", path);
	batch->memory = memory;
	batch->size = size;
	if (status)
		return error_new("%.*s", (int)size, batch->memory);
	list_requests(batch);
	return NULL;
}

void batch_deinit(struct batch *batch)
{
	vec_deinit(&batch->requests);
	if (batch->memory)
		munmap(batch->memory, batch->size);
}
