#include "stacks/process/excerpts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "stacks/process/blocking_call.h"
#include "stacks/process/proc.h"

enum {
	BATCH_BYTES = 256 << 10
};

struct batch {
	size_t count;
	struct excerpt pieces[];
};

static void batch_destroy(void *pointer)
{
	struct batch *batch = pointer;

	for (size_t i = 0; i < batch->count; i++)
		free(batch->pieces[i].missing_pages);
	free(batch);
}

static struct batch *batch_create(const struct excerpts *excerpts)
{
	struct batch *batch =
		xcalloc(1, sizeof(*batch) + excerpts->wanted.count * sizeof(struct excerpt));

	vec_for_each(wanted, &excerpts->wanted) {
		struct excerpt *piece = &batch->pieces[batch->count++];
		size_t words = (wanted->size / EXCERPT_PAGE + 2) / 64 + 1;

		*piece = *wanted;
		piece->missing_pages = xcalloc(1, words * sizeof(uint64_t) + wanted->size);
		piece->bytes = (uint8_t *)(piece->missing_pages + words);
	}
	return batch;
}

static int read_piece(int fd, struct excerpt *piece)
{
	for (size_t done = 0; done < piece->size;) {
		uint64_t address = piece->address + done;
		ssize_t size = pread(fd, piece->bytes + done, piece->size - done, (off_t)address);

		if (!size)
			return ESRCH;
		if (size < 0) {
			size_t page = address / EXCERPT_PAGE - piece->address / EXCERPT_PAGE;

			piece->missing_pages[page / 64] |= 1ULL << page % 64;
			size = (ssize_t)(EXCERPT_PAGE - address % EXCERPT_PAGE);
		}
		done += size;
	}
	return 0;
}

/* A thread that waits in process_vm_readv() cannot be killed, and would keep us from exiting. */
static void fetch(void *pointer)
{
	struct batch *batch = pointer;
	AUTO_CLOSE int fd = -1;

	for (struct excerpt *piece = batch->pieces; piece < batch->pieces + batch->count; piece++) {
		if (fd < 0)
			fd = open(proc_path(piece->tid, "mem").text, O_RDONLY | O_CLOEXEC);
		piece->errnum = fd < 0 ? errno : read_piece(fd, piece);
		if (piece->errnum && fd >= 0)
			close(TAKE_FD(fd));
	}
}

static void fetch_wanted(struct excerpts *excerpts)
{
	struct batch *batch = batch_create(excerpts);
	bool done = blocking_call_run(&(struct blocking_call){ excerpts->wanted.items[0].pid, batch,
							       fetch, batch_destroy });

	for (size_t i = 0; i < excerpts->wanted.count; i++) {
		excerpts->wanted.items[i].errnum = EBUSY;
		excerpts->take(excerpts->context,
			       done ? &batch->pieces[i] : &excerpts->wanted.items[i]);
	}
	if (done)
		batch_destroy(batch);
	excerpts->wanted.count = excerpts->wanted_bytes = 0;
}

void excerpts_ask(struct excerpts *excerpts, struct excerpt wanted)
{
	if (excerpts->wanted.count &&
	    (excerpts->wanted.items[0].pid != wanted.pid || excerpts->wanted_bytes >= BATCH_BYTES))
		fetch_wanted(excerpts);
	vec_push(&excerpts->wanted, wanted);
	excerpts->wanted_bytes += wanted.size;
}

void excerpts_finish(struct excerpts *excerpts)
{
	if (excerpts->wanted.count)
		fetch_wanted(excerpts);
	vec_deinit(&excerpts->wanted);
}
