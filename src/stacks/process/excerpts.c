#include "stacks/process/excerpts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "stacks/helper/io.h"

enum {
	BATCH_BYTES = 64 << 10
};

/* A piece's share of the reply: a word for errnum, the bits of missing pages, and the bytes. */
static size_t words_before_bytes(const struct excerpt *piece)
{
	return 1 + (piece->size / EXCERPT_PAGE + 2) / 64 + 1;
}

static size_t words_of(const struct excerpt *piece)
{
	return words_before_bytes(piece) + howmany(piece->size, sizeof(uint64_t));
}

static void place(struct excerpt *piece, uint64_t *words)
{
	piece->errnum = (int)words[0];
	piece->missing_pages = words + 1;
	piece->bytes = (uint8_t *)(words + words_before_bytes(piece));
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

/* A process that waits in process_vm_readv() cannot be killed. */
static void fetch_job(struct bytes request, int unused, struct message *reply)
{
	AUTO_CLOSE int fd = -1;

	(void)unused;
	for (struct excerpt piece; BYTES_TAKE(&request, piece);) {
		uint64_t *words = message_extend(reply, words_of(&piece) * sizeof(uint64_t));

		place(&piece, words);
		if (fd < 0)
			fd = open(proc_path(piece.tid, "mem").text, O_RDONLY);
		words[0] = fd < 0 ? errno : read_piece(fd, &piece);
		if (words[0] && fd >= 0)
			close(TAKE_FD(fd));
	}
}

static void fetch_wanted(struct excerpts *excerpts)
{
	struct bytes request = { (void *)excerpts->wanted.items,
				 excerpts->wanted.count * sizeof(struct excerpt) };
	AUTO_MESSAGE(reply);
	bool done = io_run(&(struct io_call){ .job = fetch_job,
					      .request = request,
					      .fd = -1,
					      .pid = excerpts->wanted.items[0].pid },
			   &reply);
	uint64_t *words = (uint64_t *)reply.data.items;

	vec_for_each(piece, &excerpts->wanted) {
		piece->errnum = EBUSY;
		if (done) {
			place(piece, words);
			words += words_of(piece);
		}
		excerpts->take(excerpts->context, piece);
	}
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
