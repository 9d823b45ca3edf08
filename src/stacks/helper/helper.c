#include "stacks/helper/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/give_up.h"
#include "base/units.h"
#include "stacks/helper/sandbox.h"

#define SANDBOXED_NAME "offcpu-parser"
#define TRUSTED_NAME "offcpu-io"

#define DISK_PATIENCE_NS NS_PER_S
/* A stalled file system has many files, so each stall halves the patience for this long. */
#define STALL_MEMORY_NS (10 * NS_PER_S)

enum {
	CHECK_MS = 25,
	OWN_SOCKET = STDIN_FILENO, /* in a helper */
	UNTRUSTED_SIZE_LIMIT = 16 << 20
};

struct helper {
	pid_t pid;
	int pid_fd, socket; /* the latter is -1 once it has been killed */
	bool is_trusted;
	clockid_t clock;
	uint64_t cpu_ns; /* as last read */
};

/* Before each message. In a request, `kind` is the number of the job. */
struct header {
	uint64_t kind, size;
};

enum {
	KIND_REPLY,
	KIND_QUESTION
};

/* The caller's side of a call. A helper has none: it waits without end and trusts its caller. */
struct watch {
	struct helper *helper;
	struct helper_call *call;
	uint64_t progress_ns; /* when the helper was last seen getting on */
	enum helper_outcome failure;
};

static VEC(struct helper *) helpers; /* until they are reaped */
static struct helper_usage usage;
static unsigned int recent_stalls;
static uint64_t last_stall_ns;

uint64_t helper_function_number(const void *function)
{
	return (uintptr_t)function - (uintptr_t)helper_function;
}

void *helper_function(uint64_t number)
{
	return (void *)((uintptr_t)helper_function + number);
}

/* The value after a label in /proc/PID/status, or "". Lasts until the next call. */
static const char *status_of(const struct helper *helper, const char *label)
{
	static char text[4096];
	AUTO_FREE char *path = xasprintf("/proc/%d/status", helper->pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	text[MAX(size, 0)] = '\0';

	const char *found = strstr(text, label);

	return found ? found + strlen(label) : "";
}

/* The CPU time since it was last asked. */
static uint64_t new_cpu_ns(struct helper *helper)
{
	struct timespec used;

	if (clock_gettime(helper->clock, &used))
		return 0;

	uint64_t cpu_ns = MAX(used.tv_sec * NS_PER_S + used.tv_nsec, helper->cpu_ns);
	uint64_t new_ns = cpu_ns - helper->cpu_ns;

	helper->cpu_ns = cpu_ns;
	usage.cpu_ns += new_ns;
	return new_ns;
}

static bool is_worth_waiting(struct watch *watch)
{
	struct helper_call *call = watch->call;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), cpu_ns = new_cpu_ns(watch->helper);
	bool is_runnable = *status_of(watch->helper, "\nState:\t") == 'R';

	if (now_ns - last_stall_ns > STALL_MEMORY_NS)
		recent_stalls = 0;
	call->spent_ns += is_runnable ? cpu_ns : MAX(cpu_ns, CHECK_MS * NS_PER_MS);
	if (cpu_ns || is_runnable)
		watch->progress_ns = now_ns;
	if (now_ns - watch->progress_ns >
	    (call->patience_ns ?: DISK_PATIENCE_NS >> recent_stalls)) {
		if (!call->patience_ns) {
			recent_stalls = MIN(recent_stalls + 1, 4);
			last_stall_ns = now_ns;
		}
		watch->failure = HELPER_STALLED;
		return false;
	}
	if (call->spent_ns > call->limit_ns)
		watch->failure = HELPER_TOO_SLOW;
	return call->spent_ns <= call->limit_ns;
}

/* Whether to go on after a send or a receive that moved `count` of the bytes that are left. */
static bool may_go_on(struct watch *watch, ssize_t count, size_t left)
{
	if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
		return false;
	return (size_t)count == left || !watch || is_worth_waiting(watch);
}

union passed_fd {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static bool send_message(struct watch *watch, int socket, uint64_t kind, struct bytes data, int fd)
{
	struct header header = { .kind = kind, .size = data.size };
	union passed_fd passed = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };

	memcpy(CMSG_DATA(&passed.header), &fd, sizeof(fd));
	for (size_t done = 0, size = sizeof(header) + data.size; done < size;) {
		size_t of_header = MIN(done, sizeof(header));
		struct bytes rest = bytes_from(data, done - of_header);
		struct iovec parts[] = { { (char *)&header + of_header,
					   sizeof(header) - of_header },
					 { (void *)rest.data, rest.size } };
		struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };

		if (fd >= 0 && !done) {
			message.msg_control = &passed;
			message.msg_controllen = sizeof(passed);
		}

		ssize_t count = sendmsg(socket, &message, MSG_NOSIGNAL);

		if (!may_go_on(watch, count, size - done))
			return false;
		done += MAX(count, 0);
	}
	return true;
}

/* With `fd` NULL, the kernel discards any descriptor. */
static bool receive_bytes(struct watch *watch, int socket, void *data, size_t size, int *fd)
{
	for (size_t done = 0; done < size;) {
		union passed_fd passed = { 0 };
		struct msghdr message = { .msg_iov =
						  &(struct iovec){ .iov_base = (char *)data + done,
								   .iov_len = size - done },
					  .msg_iovlen = 1,
					  .msg_control = fd ? &passed : NULL,
					  .msg_controllen = fd ? sizeof(passed) : 0 };
		ssize_t count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_WAITALL);

		if (fd && passed.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
			memcpy(fd, CMSG_DATA(&passed.header), sizeof(*fd));
		if (!may_go_on(watch, count, size - done))
			return false;
		done += MAX(count, 0);
	}
	return true;
}

/* Asleep in recvmsg(), one is woken for nothing when the other side reads what one has sent. */
static bool await_message(struct watch *watch, int socket)
{
	struct pollfd readable = { .fd = socket, .events = POLLIN };

	while (!poll(&readable, 1, watch ? CHECK_MS : -1))
		if (watch && !is_worth_waiting(watch))
			return false;
	return true;
}

static bool receive_message(struct watch *watch, int socket, uint64_t *kind,
			    struct message *message)
{
	bool is_trusted = !watch || watch->helper->is_trusted;
	struct header header;

	message_deinit(message);
	if (!await_message(watch, socket) ||
	    !receive_bytes(watch, socket, &header, sizeof(header),
			   is_trusted ? &message->fd : NULL) ||
	    (!is_trusted && header.size > UNTRUSTED_SIZE_LIMIT))
		return false;
	*kind = header.kind;
	return receive_bytes(watch, socket, message_extend(message, header.size), header.size,
			     NULL);
}

int helper_wrap_file(int fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -1;
	send_message(NULL, ends[0], KIND_REPLY, (struct bytes){ 0 }, fd);
	close(ends[0]);
	return ends[1];
}

int helper_unwrap_file(int wrapped_fd)
{
	AUTO_MESSAGE(message);
	uint64_t kind;

	if (wrapped_fd >= 0)
		receive_message(NULL, wrapped_fd, &kind, &message);
	return TAKE_FD(message.fd);
}

int helper_ask(struct bytes question)
{
	return send_message(NULL, OWN_SOCKET, KIND_QUESTION, question, -1)
		       ? helper_unwrap_file(OWN_SOCKET)
		       : -1;
}

/* Signals to our process group, as from the terminal, are not meant for a helper. */
static void detach(const char *name)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	close_range(OWN_SOCKET + 1, ~0U, 0);
	/* So that no file takes the place of stdout or stderr. */
	if (open("/", O_PATH) < 0 || dup(STDOUT_FILENO) < 0)
		_exit(1);
	prctl(PR_SET_NAME, name);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static _Noreturn void serve(void)
{
	for (;;) {
		AUTO_MESSAGE(request);
		AUTO_MESSAGE(reply);
		uint64_t job;

		if (!receive_message(NULL, OWN_SOCKET, &job, &request))
			_exit(0);
		((helper_job *)helper_function(job))(message_bytes(&request), request.fd, &reply);
		message_deinit(&request);
		send_message(NULL, OWN_SOCKET, KIND_REPLY, message_bytes(&reply), reply.fd);
	}
}

/* Before main(), so that each program that links this, the tests too, is its own helper. */
__attribute__((constructor)) static void serve_if_spawned(int argc, char **argv)
{
	if (argc != 2 || strcmp(argv[0], SANDBOXED_NAME) != 0)
		return;
	detach(SANDBOXED_NAME);
	if (!sandbox_enter(strtoull(argv[1], NULL, 10)))
		_exit(1);
	serve();
}

static struct helper *adopt(pid_t pid, const int ends[2], bool is_trusted)
{
	const struct timeval check = { .tv_usec = CHECK_MS * 1000L };
	AUTO_CLOSE int socket = ends[0];

	close(ends[1]);
	if (pid < 0)
		return NULL;

	struct helper *helper = xcalloc(1, sizeof(*helper));

	*helper = (struct helper){ .pid = pid,
				   .pid_fd = pidfd_open(pid, 0),
				   .socket = TAKE_FD(socket),
				   .is_trusted = is_trusted };
	clock_getcpuclockid(pid, &helper->clock);
	setsockopt(helper->socket, SOL_SOCKET, SO_RCVTIMEO, &check, sizeof(check));
	setsockopt(helper->socket, SOL_SOCKET, SO_SNDTIMEO, &check, sizeof(check));
	vec_push(&helpers, helper);
	return helper;
}

struct helper *helper_create_trusted(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return NULL;

	pid_t pid = fork();

	if (pid)
		return adopt(pid, ends, true);
	set_unfinished_file(NULL);
	dup2(ends[1], OWN_SOCKET);
	detach(TRUSTED_NAME);
	if (!sandbox_keep_reading_rights())
		_exit(1);
	serve();
}

/* A fork would hold what we know of the targets, and could write to the kernel side's maps. */
struct helper *helper_create_sandboxed(uint64_t memory_limit)
{
	AUTO_FREE char *limit = xasprintf("%" PRIu64, memory_limit);
	AUTO_FREE char *libraries =
		xasprintf("LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH") ?: "");
	posix_spawn_file_actions_t actions;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], OWN_SOCKET);
	if (posix_spawn(&pid, "/proc/self/exe", &actions, NULL,
			(char *[]){ SANDBOXED_NAME, limit, NULL }, (char *[]){ libraries, NULL }))
		pid = -1;
	posix_spawn_file_actions_destroy(&actions);
	return adopt(pid, ends, false);
}

void helper_destroy(struct helper *helper)
{
	size_t kept = 0;

	if (!helper)
		return;
	pidfd_send_signal(helper->pid_fd, SIGKILL, NULL, 0);
	close(TAKE_FD(helper->socket));
	/* One that waits for a file system may not die until that answers. */
	poll(&(struct pollfd){ .fd = helper->pid_fd, .events = POLLIN }, 1, 2 * CHECK_MS);
	vec_for_each(slot, &helpers) {
		siginfo_t end = { 0 };

		if ((*slot)->socket >= 0 ||
		    (!waitid(P_PIDFD, (*slot)->pid_fd, &end, WEXITED | WNOHANG) && !end.si_pid)) {
			helpers.items[kept++] = *slot;
			continue;
		}
		close_pointee(&(*slot)->pid_fd);
		free(*slot);
	}
	helpers.count = kept;
}

static void watch_init(struct watch *watch, struct helper *helper, struct helper_call *call)
{
	*watch = (struct watch){ .helper = helper,
				 .call = call,
				 .progress_ns = clock_ns(CLOCK_MONOTONIC),
				 .failure = HELPER_ENDED };
}

enum helper_outcome helper_call(struct helper *helper, struct helper_call *call,
				struct message *reply)
{
	struct watch watch;

	watch_init(&watch, helper, call);

	bool is_sent =
		helper && send_message(&watch, helper->socket, helper_function_number(call->job),
				       call->request, call->fd);

	for (uint64_t kind; is_sent && receive_message(&watch, helper->socket, &kind, reply);) {
		call->spent_ns += new_cpu_ns(helper);
		if (kind == KIND_REPLY)
			return HELPER_REPLIED;
		if (!call->answer || call->spent_ns > call->limit_ns)
			break;

		uint64_t asked_ns = clock_ns(CLOCK_MONOTONIC);
		AUTO_CLOSE int fd = call->answer(call->context, message_bytes(reply));

		/* Up to a bound, since the time of a download is not the job's fault. */
		watch.progress_ns = clock_ns(CLOCK_MONOTONIC);
		call->spent_ns += MIN(watch.progress_ns - asked_ns, CHECK_MS * NS_PER_MS);
		is_sent = send_message(&watch, helper->socket, KIND_REPLY, (struct bytes){ 0 }, fd);
	}
	message_deinit(reply);
	return watch.failure;
}

enum helper_outcome helper_late_reply(struct helper *helper, struct message *reply)
{
	struct helper_call call = { .limit_ns = NS_PER_S };
	struct watch watch;
	uint64_t kind;

	if (poll(&(struct pollfd){ .fd = helper->socket, .events = POLLIN }, 1, 0) <= 0)
		return HELPER_STALLED;
	watch_init(&watch, helper, &call);
	return receive_message(&watch, helper->socket, &kind, reply) ? HELPER_REPLIED
								     : HELPER_ENDED;
}

struct helper_usage helpers_usage(void)
{
	uint64_t bytes = 0;

	/* A fork's memory is ours. */
	vec_for_each(helper, &helpers)
		if (!(*helper)->is_trusted)
			bytes += strtoull(status_of(*helper, "\nVmHWM:"), NULL, 10) * 1024;
	usage.peak_memory_bytes = MAX(usage.peak_memory_bytes, bytes);
	return usage;
}

uint64_t cpu_with_helpers_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) + usage.cpu_ns;
}

void helpers_count_failure(void)
{
	usage.failures++;
}

void helpers_follow_priority(void)
{
	struct sched_param parameters;

	sched_getparam(0, &parameters);
	vec_for_each(helper, &helpers) {
		setpriority(PRIO_PROCESS, (*helper)->pid, getpriority(PRIO_PROCESS, 0));
		sched_setscheduler((*helper)->pid, sched_getscheduler(0), &parameters);
	}
}
