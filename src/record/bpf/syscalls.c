#include "record/bpf/syscalls.h"

#include <sys/syscall.h>

#include "store/record.h"

#define ON_FD(name, reason) [SYS_##name] = { RAW_SUBJECT_FD, reason }
#define PLAIN(name, reason) [SYS_##name] = { RAW_SUBJECT_NONE, reason }

static const struct syscall_class calls[RAW_SYSCALLS] = {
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
	[SYS_flock] = { RAW_SUBJECT_FLOCK, REASON_FILE_LOCK },
	[SYS_fcntl] = { RAW_SUBJECT_FCNTL, REASON_FILE_LOCK },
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
	[SYS_futex] = { RAW_SUBJECT_FUTEX, REASON_FUTEX },
	[SYS_restart_syscall] = { RAW_SUBJECT_FUTEX, REASON_NONE },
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

struct syscall_class syscall_class_of(int64_t number)
{
	return number >= 0 && number < RAW_SYSCALLS ? calls[number] : (struct syscall_class){ 0 };
}
