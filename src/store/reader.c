#include "store/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/budget.h"
#include "store/block.h"
#include "store/decoder.h"
#include "store/gzip_input.h"
#include "store/rules.h"

struct reader {
	char *path;
	FILE *file;
	struct catalog *catalog;
	struct decoder *decoder;
	struct rules rules;
	struct span_nesting spans;
	uint32_t chain;
	/* The stored blocks up to the next checkpoint. All are checked before any is used, so that
	 * nothing comes out that no checkpoint closes. */
	byte_vec run;
	uint64_t run_offset; /* in the file */
	size_t next_block;   /* in the run */
	byte_vec content;    /* of the current block */
	struct cursor cursor;
	struct record record;
	bool run_is_open; /* its checkpoint is yet to come out */
	bool finished;
	char *damage;
	struct reader_position position;
	uint64_t unknown_entries;
};

static struct error *cannot_read(const struct reader *reader, int errnum)
{
	if (errnum == EFBIG)
		return error_new("cannot read %s: it inflates more than the limit of 32 times",
				 reader->path);
	return error_os(errnum, "cannot read %s", reader->path);
}

static struct error *holds_nothing(const struct reader *reader, const char *why)
{
	struct error *error = error_new("cannot read %s: %s", reader->path, why);

	error->errnum = ENODATA;
	return error;
}

/* For content that passed its checksums: no accident did this, so none of the file is trusted. */
static struct error *invalid(const struct reader *reader, const char *problem)
{
	return error_new("cannot read %s: invalid in the block at byte %" PRIu64 ": %s",
			 reader->path, reader->position.block_offset, problem);
}

/* `run_bytes` lie between the last checkpoint and the block's payload. */
static struct error *check_limits(struct reader *reader, const struct block_header *header,
				  uint64_t offset, uint64_t run_bytes)
{
	const char *problem = NULL;

	if (header->inflated_bytes > BLOCK_BYTES_LIMIT ||
	    header->stored_bytes > 2 * BLOCK_BYTES_LIMIT)
		problem = "it is larger than the limit of 1 MiB";
	else if (header->inflated_bytes > header->stored_bytes * INFLATION_LIMIT)
		problem = "it inflates more than the limit of 32 times";
	else if (run_bytes + header->stored_bytes > RUN_BYTES_LIMIT)
		problem = "more than the limit of 256 MiB lies between two checkpoints";
	else
		return NULL;
	reader->position.block_offset = offset;
	return invalid(reader, problem);
}

/* The headers alone show a block that is past a limit, without decoding all that precedes it.
 * Damage is left for later, and so are a gzipped file and what a recorder appends meanwhile. */
static struct error *check_limits_ahead(struct reader *reader)
{
	uint64_t offset = FILE_HEADER_BYTES, run_offset = offset, ahead_offset = 0, ahead_end = 0;
	uint32_t chain = reader->chain;
	uint8_t ahead[4096];

	for (;;) {
		if (offset + BLOCK_HEADER_BYTES > ahead_end) {
			ssize_t size =
				pread(fileno(reader->file), ahead, sizeof(ahead), (off_t)offset);

			if (size < BLOCK_HEADER_BYTES)
				return NULL;
			ahead_offset = offset;
			ahead_end = offset + size;
		}

		const uint8_t *bytes = ahead + (offset - ahead_offset);
		struct block_header header = block_parse_header(bytes);

		if (!block_follows(bytes, &chain))
			return NULL;
		TRY(check_limits(reader, &header, offset,
				 offset + BLOCK_HEADER_BYTES - run_offset));
		offset += BLOCK_HEADER_BYTES + header.stored_bytes;
		if (header.flags & BLOCK_CLOSES)
			run_offset = offset;
	}
}

static struct error *read_file_header(struct reader *reader)
{
	uint8_t header[FILE_HEADER_BYTES];
	size_t size = fread(header, 1, sizeof(header), reader->file);

	reader->run_offset = sizeof(header);
	if (ferror(reader->file))
		return cannot_read(reader, errno);
	if (!size)
		return holds_nothing(reader, "the file is empty");
	/* As some file systems leave it after a power cut. */
	if (!memcmp(header, (uint8_t[FILE_HEADER_BYTES]){ 0 }, size))
		return holds_nothing(reader, "not an offcpu recording: it begins with zeros");
	if (size >= MAGIC_BYTES && !memcmp(header, "PERFILE2", MAGIC_BYTES))
		return error_new("cannot read %s: not an offcpu recording but one of perf's. "
				 "Open it with `perf report`",
				 reader->path);
	if (memcmp(header, FORMAT_MAGIC, size < MAGIC_BYTES ? size : MAGIC_BYTES) != 0)
		return error_new("cannot read %s: not an offcpu recording", reader->path);
	if (size < sizeof(header))
		return holds_nothing(reader, "it is cut short in its header");

	uint32_t version = wire_get_u32(header + MAGIC_BYTES);

	if (version > FORMAT_VERSION)
		return error_new("cannot read %s: it is from a newer version of offcpu (format %u; "
				 "this one reads up to %d). Upgrade offcpu",
				 reader->path, version, FORMAT_VERSION);
	if (!version)
		return error_new("cannot read %s: its header is damaged", reader->path);
	reader->chain = block_chain_start(header);
	reader->decoder = decoder_create(reader->catalog, version);
	return NULL;
}

static struct error *open_file(struct reader *reader)
{
	struct stat status;
	/* Opening a pipe must not wait for a writer. */
	AUTO_CLOSE int fd = open(reader->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 && errno == EACCES)
		return error_new("cannot read %s: permission denied. A recording is private to "
				 "the user who made it",
				 reader->path);
	if (fd < 0 || fstat(fd, &status))
		return cannot_read(reader, errno);
	if (S_ISDIR(status.st_mode))
		return error_new("cannot read %s: it is a directory. Name a recording in it",
				 reader->path);
	/* Readers go over a file more than once. */
	if (!S_ISREG(status.st_mode))
		return error_new(
			"cannot read %s: it is a pipe or a device. Save the recording to a "
			"file first",
			reader->path);
	reader->file = fdopen_maybe_gzipped(fd);
	if (!reader->file)
		return cannot_read(reader, errno);
	(void)TAKE_FD(fd);
	reader->position.file_size = status.st_size;
	return read_file_header(reader) ?: check_limits_ahead(reader);
}

struct error *reader_open(const char *path, struct catalog *catalog, struct reader **opened)
{
	struct reader *reader = xcalloc(1, sizeof(*reader));

	reader->path = xstrdup(path);
	reader->catalog = catalog;

	struct error *error = open_file(reader);

	if (error)
		reader_close(TAKE(reader));
	*opened = reader;
	return error;
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	if (reader->file)
		fclose(reader->file);
	decoder_destroy(reader->decoder);
	rules_deinit(&reader->rules);
	span_nesting_deinit(&reader->spans);
	vec_deinit(&reader->run);
	vec_deinit(&reader->content);
	free(reader->damage);
	free(reader->path);
	free(reader);
}

/* Where the bytes went in the run; NULL if the file ends first. */
static const uint8_t *extend_run(struct reader *reader, size_t size)
{
	vec_reserve(&reader->run, reader->run.count + size);

	uint8_t *bytes = reader->run.items + reader->run.count;

	reader->run.count += size;
	return fread(bytes, 1, size, reader->file) == size ? bytes : NULL;
}

static struct error *stop_early(struct reader *reader, bool cut, uint64_t offset)
{
	if (ferror(reader->file))
		return cannot_read(reader, errno);
	reader->finished = true;
	reader->damage = cut ? xstrdup("the file is cut short")
			     : xasprintf("the file is damaged at byte %" PRIu64
					 " (the checksum does not match)",
					 offset);
	if (reader->rules.has_checkpoint)
		return NULL;

	AUTO_FREE char *why = xasprintf("%s before its first checkpoint", reader->damage);

	return holds_nothing(reader, why);
}

static struct error *load_run(struct reader *reader)
{
	struct block_header header;

	reader->run_offset += reader->run.count;
	reader->run.count = reader->next_block = 0;
	if (reader->rules.has_end) {
		reader->finished = true;
		if (getc(reader->file) != EOF)
			reader->damage = xasprintf("the file goes on past its end at byte %" PRIu64,
						   reader->run_offset);
		return NULL;
	}
	do {
		uint64_t offset = reader->run_offset + reader->run.count;
		const uint8_t *bytes = extend_run(reader, BLOCK_HEADER_BYTES);

		if (!bytes || !block_follows(bytes, &reader->chain))
			return stop_early(reader, !bytes, offset);
		header = block_parse_header(bytes);
		TRY(check_limits(reader, &header, offset, reader->run.count));
		bytes = extend_run(reader, header.stored_bytes);
		if (!bytes || !block_payload_is_whole(&header, bytes))
			return stop_early(reader, !bytes, offset);
	} while (!(header.flags & BLOCK_CLOSES));
	reader->run_is_open = true;
	budget_credit(reader->run.count);
	return NULL;
}

static struct error *enter_next_block(struct reader *reader)
{
	if (reader->next_block == reader->run.count) {
		if (reader->run_is_open)
			return invalid(reader, "it lacks the checkpoint that it announces");
		TRY(load_run(reader));
		if (reader->finished)
			return NULL;
	}

	const uint8_t *bytes = reader->run.items + reader->next_block;
	struct block_header header = block_parse_header(bytes);

	reader->position.block_offset = reader->run_offset + reader->next_block;
	reader->next_block += BLOCK_HEADER_BYTES + header.stored_bytes;
	if (catalog_memory_bytes(reader->catalog) > CATALOG_BYTES_LIMIT)
		return invalid(reader, "names and stacks take more than the limit of 1 GiB");
	if (!block_inflate(&header, bytes + BLOCK_HEADER_BYTES, &reader->content))
		return invalid(reader, "it does not inflate to its stated size");
	if (header.flags & BLOCK_FRESH)
		decoder_restart(reader->decoder);
	reader->cursor.at = reader->content.items;
	reader->cursor.end = reader->content.items + reader->content.count;
	return NULL;
}

struct error *reader_next(struct reader *reader, const struct record **record)
{
	*record = NULL;
	while (!reader->finished) {
		if (reader->cursor.at == reader->cursor.end) {
			TRY(enter_next_block(reader));
			continue;
		}

		uint32_t offset = reader->cursor.at - reader->content.items;
		enum decoded decoded =
			decoder_next(reader->decoder, &reader->cursor, &reader->record);

		if (decoded == DECODED_INVALID)
			return invalid(reader, decoder_problem(reader->decoder));
		reader->unknown_entries += decoded == DECODED_UNKNOWN;
		if (decoded != DECODED_RECORD)
			continue;

		const char *problem = rules_admit(&reader->rules, &reader->record);

		if (problem)
			return invalid(reader, problem);
		if (reader->record.type == RECORD_SPAN && reader->record.span.source == SPAN_CALL &&
		    span_nesting_add(&reader->spans, &reader->record.span) > SPAN_NESTING_LIMIT)
			return invalid(reader,
				       "a thread's spans nest deeper than the limit of 128");
		reader->run_is_open = reader->record.type != RECORD_CHECKPOINT &&
				      reader->record.type != RECORD_END;
		reader->position.record_offset = offset;
		*record = &reader->record;
		break;
	}
	return NULL;
}

const char *reader_damage(const struct reader *reader)
{
	return reader->damage;
}

struct reader_position reader_position(const struct reader *reader)
{
	return reader->position;
}

uint64_t reader_unknown_entries(const struct reader *reader)
{
	return reader->unknown_entries;
}
