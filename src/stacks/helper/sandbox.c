#include "stacks/helper/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

bool sandbox_keep_capabilities(uint64_t kept)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, sets))
		return false;
	for (int word = 0; word < _LINUX_CAPABILITY_U32S_3; word++) {
		sets[word].effective &= kept >> 32 * word;
		sets[word].permitted &= kept >> 32 * word;
		sets[word].inheritable = 0;
	}
	/* Root would regain everything by an exec. */
	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !syscall(SYS_capset, &header, sets);
}

bool sandbox_keep_reading_rights(void)
{
	/* Either opens /proc/PID/map_files, and containers are often given only the second. */
	int for_deleted_files = prctl(PR_CAPBSET_READ, CAP_CHECKPOINT_RESTORE) > 0
					? CAP_CHECKPOINT_RESTORE
					: CAP_SYS_ADMIN;

	return sandbox_keep_capabilities(1ULL << CAP_SYS_PTRACE | 1ULL << CAP_DAC_READ_SEARCH |
					 1ULL << CAP_DAC_OVERRIDE | 1ULL << for_deleted_files);
}

/* On top of what is there, which under a sanitizer is terabytes. Mapped files do not count. */
static bool limit_memory(uint64_t bytes)
{
	AUTO_CLOSE int fd = open("/proc/self/statm", O_RDONLY);
	char text[256] = "", *at = text;
	uint64_t data_pages = 0;
	struct rlimit limit;

	if (read(fd, text, sizeof(text) - 1) <= 0 || getrlimit(RLIMIT_DATA, &limit))
		return false;
	for (int field = 0; field < 6; field++)
		data_pages = strtoull(at, &at, 10);
	bytes += data_pages * sysconf(_SC_PAGESIZE);
	limit.rlim_cur = limit.rlim_max = bytes < limit.rlim_cur ? bytes : limit.rlim_cur;
	return !setrlimit(RLIMIT_DATA, &limit);
}

/* Other calls fail rather than kill, since the libraries try some that they can do without. */
static bool filter_calls(void)
{
	static const int harmless[] = {
		SCMP_SYS(recvmsg),     SCMP_SYS(sendmsg),       SCMP_SYS(close),
		SCMP_SYS(pread64),     SCMP_SYS(fstat),         SCMP_SYS(brk),
		SCMP_SYS(munmap),      SCMP_SYS(mremap),        SCMP_SYS(madvise),
		SCMP_SYS(futex),       SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),
		SCMP_SYS(poll),        SCMP_SYS(ppoll),         SCMP_SYS(restart_syscall),
		SCMP_SYS(sigaltstack), /* for AddressSanitizer */
	};
	const struct {
		int call;
		struct scmp_arg_cmp condition;
	} limited[] = {
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD) },
		{ SCMP_SYS(newfstatat), SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH) }, /* glibc's fstat() */
		/* Either kind would escape the limit on memory. */
		{ SCMP_SYS(mmap), SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0) },
	};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	bool failed = !filter;

	for (size_t i = 0; i < ARRAY_SIZE(harmless) && !failed; i++)
		failed = seccomp_rule_add(filter, SCMP_ACT_ALLOW, harmless[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(limited) && !failed; i++)
		failed = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, limited[i].call, 1,
						&limited[i].condition);
	failed = failed || seccomp_load(filter);
	seccomp_release(filter);
	return !failed;
}

bool sandbox_enter(uint64_t memory_limit)
{
	/* A crash is an expected end, and not worth a core dump. */
	return limit_memory(memory_limit) && sandbox_keep_capabilities(0) &&
	       !prctl(PR_SET_DUMPABLE, 0) && filter_calls();
}
