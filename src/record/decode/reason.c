#include "record/decode/reason.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "record/decode/object.h"

struct call {
	uint8_t subject; /* enum raw_subject */
	uint8_t reason;  /* for a call on a descriptor: if that is a file on a disk */
};

#define ON_FD(name, reason) [SYS_##name] = { RAW_SUBJECT_FD, reason }
#define PLAIN(name, reason) [SYS_##name] = { RAW_SUBJECT_NONE, reason }

static const struct call calls[RAW_SYSCALLS] = {
	ON_FD(read, REASON_DISK_READ),
	ON_FD(readv, REASON_DISK_READ),
	ON_FD(pread64, REASON_DISK_READ),
	ON_FD(preadv, REASON_DISK_READ),
	ON_FD(preadv2, REASON_DISK_READ),
	ON_FD(readahead, REASON_DISK_READ),
	ON_FD(getdents64, REASON_DISK_READ),
	ON_FD(write, REASON_DISK_WRITE),
	ON_FD(writev, REASON_DISK_WRITE),
	ON_FD(pwrite64, REASON_DISK_WRITE),
	ON_FD(pwritev, REASON_DISK_WRITE),
	ON_FD(pwritev2, REASON_DISK_WRITE),
	ON_FD(fallocate, REASON_DISK_WRITE),
	ON_FD(ftruncate, REASON_DISK_WRITE),
	ON_FD(fsync, REASON_DISK_SYNC),
	ON_FD(fdatasync, REASON_DISK_SYNC),
	ON_FD(syncfs, REASON_DISK_SYNC),
	ON_FD(sync_file_range, REASON_DISK_SYNC),
	ON_FD(flock, REASON_FILE_LOCK),
	ON_FD(fcntl, REASON_FILE_LOCK),
	ON_FD(ioctl, REASON_NONE),
	ON_FD(accept, REASON_ACCEPT),
	ON_FD(accept4, REASON_ACCEPT),
	ON_FD(connect, REASON_SOCKET),
	ON_FD(recvfrom, REASON_SOCKET),
	ON_FD(recvmsg, REASON_SOCKET),
	ON_FD(recvmmsg, REASON_SOCKET),
	ON_FD(sendto, REASON_SOCKET),
	ON_FD(sendmsg, REASON_SOCKET),
	ON_FD(sendmmsg, REASON_SOCKET),
	ON_FD(sendfile, REASON_NONE),
	[SYS_ppoll] = { RAW_SUBJECT_POLL, REASON_POLL },
	PLAIN(pselect6, REASON_POLL),
	PLAIN(epoll_pwait, REASON_POLL),
	PLAIN(epoll_pwait2, REASON_POLL),
	PLAIN(io_uring_enter, REASON_POLL),
	PLAIN(io_getevents, REASON_POLL),
	PLAIN(sync, REASON_DISK_SYNC),
	PLAIN(msync, REASON_DISK_SYNC),
	PLAIN(futex, REASON_FUTEX),
	PLAIN(futex_waitv, REASON_FUTEX),
	PLAIN(nanosleep, REASON_SLEEP),
	PLAIN(clock_nanosleep, REASON_SLEEP),
	PLAIN(wait4, REASON_CHILD),
	PLAIN(waitid, REASON_CHILD),
	PLAIN(rt_sigsuspend, REASON_SIGNAL),
	PLAIN(rt_sigtimedwait, REASON_SIGNAL),
	PLAIN(semop, REASON_SEMAPHORE),
	PLAIN(semtimedop, REASON_SEMAPHORE),
#ifdef SYS_poll /* arm64 has none of the older calls */
	[SYS_poll] = { RAW_SUBJECT_POLL, REASON_POLL },
	PLAIN(select, REASON_POLL),
	PLAIN(epoll_wait, REASON_POLL),
	PLAIN(pause, REASON_SIGNAL),
#endif
};

static struct call call_of(int64_t number)
{
	return number >= 0 && number < RAW_SYSCALLS ? calls[number] : (struct call){ 0 };
}

enum raw_subject syscall_subject(int64_t number)
{
	return call_of(number).subject;
}

enum sleep_kind sleep_kind_of(uint32_t kernel_state)
{
	enum {
		UNINTERRUPTIBLE = 0x2,
		STOPPED_OR_TRACED = 0xc,
		NO_LOAD = 0x400,
		FROZEN = 0x8000
	};

	if (kernel_state & (STOPPED_OR_TRACED | FROZEN))
		return SLEEP_STOPPED;
	if (kernel_state & UNINTERRUPTIBLE)
		return kernel_state & NO_LOAD ? SLEEP_IDLE : SLEEP_UNINTERRUPTIBLE;
	return SLEEP_INTERRUPTIBLE;
}

/* With no descriptors to watch, these calls are a way to sleep. */
static bool polls_nothing(const struct raw_syscall *syscall)
{
	if (call_of(syscall->number).subject == RAW_SUBJECT_POLL)
		return !(uint32_t)syscall->arguments[1];
#ifdef SYS_select
	if (syscall->number == SYS_select)
		return !(uint32_t)syscall->arguments[0];
#endif
	return syscall->number == SYS_pselect6 && !(uint32_t)syscall->arguments[0];
}

static enum reason reason_of_transfer(enum reason on_disk, const struct raw_object *object,
				      enum sleep_kind sleep_kind)
{
	if (!object)
		return REASON_NONE;
	if (S_ISFIFO(object->mode))
		return REASON_PIPE;
	if (S_ISSOCK(object->mode))
		return REASON_SOCKET;
	if (object_is_anonymous(object))
		return REASON_EVENT;
	/* A file that blocks interruptibly is in /proc or the like, and not on a disk. */
	if ((S_ISREG(object->mode) || S_ISDIR(object->mode) || S_ISBLK(object->mode)) &&
	    sleep_kind != SLEEP_INTERRUPTIBLE)
		return on_disk;
	return REASON_NONE;
}

bool object_contradicts(const struct raw_syscall *syscall, const struct raw_object *object,
			enum reason by_stack)
{
	/* It has two files, and the object is the one that it writes. */
	if (syscall->number == SYS_sendfile && by_stack != REASON_SOCKET)
		return true;
	return (by_stack == REASON_PIPE && !S_ISFIFO(object->mode)) ||
	       (by_stack == REASON_SOCKET && !S_ISSOCK(object->mode));
}

enum reason reason_of(const struct raw_syscall *syscall, const struct raw_object *object,
		      struct kernel_trait by_stack, enum sleep_kind sleep_kind)
{
	enum reason reason = call_of(syscall->number).reason;

	if (sleep_kind == SLEEP_STOPPED)
		return REASON_STOPPED;
	if (by_stack.decisive)
		return by_stack.reason;
	if (reason == REASON_DISK_READ || reason == REASON_DISK_WRITE)
		reason = reason_of_transfer(reason, object, sleep_kind);
	else if (reason == REASON_POLL && polls_nothing(syscall))
		reason = REASON_SLEEP;
	return reason ?: by_stack.reason ?: REASON_OTHER;
}
