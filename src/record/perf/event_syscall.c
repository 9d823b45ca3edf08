#include "record/perf/event_syscall.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int event_syscall_open(const struct perf_event_attr *attr, int cpu, int leader_fd)
{
	/* The kernel writes to the attributes when it dislikes their size. */
	struct perf_event_attr copy = *attr;
	long fd = syscall(SYS_perf_event_open, &copy, -1, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}
