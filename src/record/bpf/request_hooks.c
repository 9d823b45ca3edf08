#include "record/bpf/request_hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "record/bpf/features.h"
#include "record/bpf/kernel_bugs.h"

#include "offcpu.skel.h"

/* The second figure holds where each entry's memory is taken beforehand. */
enum {
	CONNECTIONS_MOST = 1 << 17,
	CONNECTIONS_RESERVED = 1 << 14,
	TOTALS_MOST = 1 << 14,
	TOTALS_RESERVED = 1 << 11,
};

void request_hooks_choose(struct offcpu_bpf *skeleton, const struct kernel_btf *btf)
{
	struct kernel_identity kernel = kernel_identity_of_host();
	/* A kprobe's program cannot be preempted. */
	bool needs_kprobes = kernel_bugs_skip_preempted_hooks(&kernel) &&
			     access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
	bool by_tracepoints = !needs_kprobes && features_has_tracepoint(btf, "sock_recv_length") &&
			      features_has_tracepoint(btf, "sk_data_ready");
	bool has_tcp = features_has_tracepoint(btf, "inet_sock_set_state");
	bool on_demand = features_allocates_in_hooks(btf);
	uint32_t flags = on_demand ? BPF_F_NO_PREALLOC : 0;

	bpf_program__set_autoload(skeleton->progs.offcpu_arrival, by_tracepoints);
	bpf_program__set_autoload(skeleton->progs.offcpu_read, by_tracepoints);
	bpf_program__set_autoload(skeleton->progs.offcpu_write, by_tracepoints);
	bpf_program__set_autoload(skeleton->progs.offcpu_close, has_tcp);
	bpf_program__set_autoload(skeleton->progs.offcpu_readable, !by_tracepoints);
	bpf_program__set_autoload(skeleton->progs.offcpu_tcp_read,
				  !by_tracepoints && !needs_kprobes && has_tcp);
	bpf_program__set_autoload(skeleton->progs.offcpu_tcp_copy, needs_kprobes && has_tcp);
	bpf_program__set_autoload(skeleton->progs.offcpu_tcp_write, !by_tracepoints && has_tcp);
	bpf_program__set_autoload(skeleton->progs.offcpu_unix_read, !by_tracepoints);
	bpf_program__set_autoload(skeleton->progs.offcpu_unix_write, !by_tracepoints);
	bpf_map__set_map_flags(skeleton->maps.connections, flags);
	bpf_map__set_max_entries(skeleton->maps.connections,
				 on_demand ? CONNECTIONS_MOST : CONNECTIONS_RESERVED);
	bpf_map__set_map_flags(skeleton->maps.request_totals, flags);
	bpf_map__set_max_entries(skeleton->maps.request_totals,
				 on_demand ? TOTALS_MOST : TOTALS_RESERVED);
	bpf_map__set_map_flags(skeleton->maps.listeners, flags);
	bpf_map__set_max_entries(skeleton->maps.listeners, RAW_LISTENERS_MAX);
}

void request_hooks_deinit(struct request_hooks *hooks)
{
	vec_for_each(link, &hooks->links)
		bpf_link__destroy(*link);
	vec_deinit(&hooks->links);
}

/* `filter` is NULL if the map has none. */
static void empty_map(const struct bpf_map *map, __u32 *filter)
{
	AUTO_FREE uint64_t *key = xcalloc(1, bpf_map__key_size(map));

	while (!bpf_map_get_next_key(bpf_map__fd(map), NULL, key) &&
	       !bpf_map_delete_elem(bpf_map__fd(map), key))
		if (filter)
			__atomic_fetch_sub(&filter[raw_filter_slot(-*key)], 1, __ATOMIC_RELAXED);
}

void request_hooks_stop(struct request_hooks *hooks)
{
	request_hooks_deinit(hooks);
	empty_map(hooks->skeleton->maps.connections, hooks->skeleton->bss->socket_filter);
	empty_map(hooks->skeleton->maps.listeners, hooks->skeleton->bss->socket_filter);
	empty_map(hooks->skeleton->maps.request_totals, NULL);
}

static volatile struct raw_request_control *control_of(struct request_hooks *hooks)
{
	return &hooks->skeleton->bss->request_control;
}

struct hook {
	const struct bpf_program *program;
	const char *function; /* for a kprobe */
	uint64_t size_argument;
	bool is_optional;
};

static struct error *attach(struct request_hooks *hooks, const struct hook *hook)
{
	LIBBPF_OPTS(bpf_kprobe_opts, options, .bpf_cookie = hook->size_argument);

	if (!bpf_program__autoload(hook->program))
		return NULL;

	struct bpf_link *link =
		hook->function
			? bpf_program__attach_kprobe_opts(hook->program, hook->function, &options)
			: bpf_program__attach(hook->program);

	if (link)
		vec_push(&hooks->links, link);
	else if (!hook->is_optional)
		return error_os(errno, "cannot attach to %s",
				hook->function ?: bpf_program__section_name(hook->program));
	return NULL;
}

/* Runs a task iterator up to its first output. */
static struct error *iterate(const struct bpf_program *program)
{
	AUTO_CLOSE int link_fd = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, NULL);
	AUTO_CLOSE int fd = link_fd < 0 ? -1 : bpf_iter_create(link_fd);

	for (char byte; fd >= 0;) {
		if (read(fd, &byte, 1) >= 0)
			return NULL;
		if (errno != EAGAIN && errno != EINTR)
			break;
	}
	return error_os(errno, "cannot list the target's sockets");
}

struct error *request_hooks_attach(struct request_hooks *hooks)
{
	const __typeof__(hooks->skeleton->progs) *programs = &hooks->skeleton->progs;
	const struct hook all[] = {
		{ .program = programs->offcpu_close },
		{ .program = programs->offcpu_write },
		{ programs->offcpu_tcp_write, "tcp_sendmsg", .size_argument = 2 },
		{ programs->offcpu_unix_write, "unix_stream_sendmsg", .size_argument = 2 },
		{ programs->offcpu_tcp_write, "tcp_sendpage", 3, .is_optional = true },
		{ programs->offcpu_unix_write, "unix_stream_sendpage", 3, .is_optional = true },
		{ .program = programs->offcpu_read },
		{ .program = programs->offcpu_tcp_read },
		{ programs->offcpu_tcp_copy, .function = "tcp_rcv_space_adjust" },
		{ programs->offcpu_unix_read, .function = "unix_stream_read_actor" },
		{ .program = programs->offcpu_arrival },
		{ programs->offcpu_readable, .function = "sock_def_readable" },
	};
	struct error *error = NULL;
	struct timespec jiffy = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	control_of(hooks)->jiffy_ns = jiffy.tv_nsec;
	for (size_t i = 0; i < ARRAY_SIZE(all) && !error; i++)
		error = attach(hooks, &all[i]);
	if (error)
		request_hooks_deinit(hooks);
	return error;
}

struct error *request_hooks_meet_sockets(struct request_hooks *hooks)
{
	return hooks->links.count ? iterate(hooks->skeleton->progs.offcpu_sockets) : NULL;
}

void request_hooks_start(struct request_hooks *hooks, uint64_t start_ns, uint64_t always_ns)
{
	control_of(hooks)->always_ns = always_ns;
	control_of(hooks)->start_ns = start_ns;
}

void request_hooks_set_cut(struct request_hooks *hooks, uint64_t cut_ns)
{
	control_of(hooks)->cut = (cut_ns & ~UINT64_C(1)) | hooks->run;
}

static void take_totals(struct request_hooks *hooks, uint32_t run,
			const struct request_readers *readers)
{
	int fd = bpf_map__fd(hooks->skeleton->maps.request_totals);
	VEC(struct raw_totals_key) keys = { 0 };
	struct raw_request_totals totals;
	struct raw_totals_key key;

	for (void *last = NULL; !bpf_map_get_next_key(fd, last, &key); last = &key)
		if (key.run == run)
			vec_push(&keys, key);
	vec_for_each(ended, &keys)
		if (!bpf_map_lookup_and_delete_elem(fd, ended, &totals))
			readers->totals(readers->context, ended->pid, &totals);
	vec_deinit(&keys);
}

struct error *request_hooks_end_run(struct request_hooks *hooks, bool is_last,
				    const struct request_readers *readers)
{
	const struct offcpu_bpf *skeleton = hooks->skeleton;
	uint32_t ended = hooks->run;
	/* The run that ends at the start has no length, so what the sweep finds of listeners is
	 * left for the next. The lowest bit of the cut is the run. */
	bool has_length = control_of(hooks)->cut > (control_of(hooks)->start_ns | 1);
	struct raw_listener listener;

	if (!hooks->links.count)
		return NULL;
	control_of(hooks)->is_last_sweep = is_last;
	TRY(iterate(skeleton->progs.offcpu_sweep));
	/* From here on, one that is found to have ended earlier also counts in the next run. */
	hooks->run = !ended;
	request_hooks_set_cut(hooks, UINT64_MAX);
	while (has_length && !bpf_map_lookup_and_delete_elem(
				     bpf_map__fd(skeleton->maps.busy_listeners), NULL, &listener))
		readers->listener(readers->context, &listener);
	take_totals(hooks, ended, readers);
	return NULL;
}

bool request_hooks_next_request(struct request_hooks *hooks, struct raw_request *request)
{
	return !bpf_map_lookup_and_delete_elem(bpf_map__fd(hooks->skeleton->maps.picked_requests),
					       NULL, request);
}

bool request_hooks_next_stall(struct request_hooks *hooks, struct raw_stall *stall)
{
	return !bpf_map_lookup_and_delete_elem(bpf_map__fd(hooks->skeleton->maps.stalls), NULL,
					       stall);
}
