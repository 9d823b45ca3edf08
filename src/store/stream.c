#include "store/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/stop_signals.h"
#include "base/units.h"
#include "store/safe_path.h"

enum {
	READER_COMES_WITHIN_S = 3,
	READER_GOES_ON_WITHIN_MS = 1000,
};

struct error *stream_open(int folder, const char *name, int *fd)
{
	AUTO_CLOSE int found = -1;

	TRY(safe_path_open_stream(folder, name, &found));

	/* Through the descriptor, since the name may lead elsewhere by now. */
	AUTO_FREE char *same = xasprintf("/proc/self/fd/%d", found);
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + READER_COMES_WITHIN_S * NS_PER_S;

	while ((*fd = open(same, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
		if (errno != ENXIO)
			return error_os(errno, "it cannot be opened");
		if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return error_new("nothing reads from it. Start the reader first");
		usleep(10000);
	}
	return isatty(*fd) ? error_new("it is a terminal") : NULL;
}

struct error *stream_wait_for_room(int fd)
{
	struct pollfd room = { .fd = fd, .events = POLLOUT };

	while (!poll(&room, 1, READER_GOES_ON_WITHIN_MS))
		if (stop_was_asked())
			return error_new("its reader has stalled, so the recording is cut short");
	return NULL;
}
