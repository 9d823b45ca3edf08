#include "record/decode/reason.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "record/bpf/syscalls.h"
#include "record/decode/object.h"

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
	if (syscall_class_of(syscall->number).subject == RAW_SUBJECT_POLL)
		return !(uint32_t)syscall->arguments[1];
#ifdef SYS_select
	if (syscall->number == SYS_select)
		return !(uint32_t)syscall->arguments[0];
#endif
	return syscall->number == SYS_pselect6 && !(uint32_t)syscall->arguments[0];
}

static bool only_sleeps(const struct raw_syscall *syscall)
{
	enum reason reason = syscall_class_of(syscall->number).reason;

	return reason == REASON_SLEEP || (reason == REASON_POLL && polls_nothing(syscall));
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
	if (object->was_refused)
		return !only_sleeps(syscall);
	/* It has two files, and the object is the one that it writes. */
	if (syscall->number == SYS_sendfile && by_stack != REASON_SOCKET)
		return true;
	return (by_stack == REASON_PIPE && !S_ISFIFO(object->mode)) ||
	       (by_stack == REASON_SOCKET && !S_ISSOCK(object->mode));
}

enum reason reason_of(const struct raw_syscall *syscall, const struct raw_object *object,
		      struct kernel_trait by_stack, enum sleep_kind sleep_kind)
{
	enum reason reason = syscall_class_of(syscall->number).reason;

	if (sleep_kind == SLEEP_STOPPED)
		return REASON_STOPPED;
	if (by_stack.decisive)
		return by_stack.reason;
	if (reason == REASON_DISK_READ || reason == REASON_DISK_WRITE)
		reason = reason_of_transfer(reason, object, sleep_kind);
	else if (only_sleeps(syscall))
		reason = object && object->was_refused ? REASON_FILE_LOCK : REASON_SLEEP;
	return reason ?: by_stack.reason ?: REASON_OTHER;
}
