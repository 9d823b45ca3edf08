/* The iterators: over the target's descriptors at the start, and over its connections and listeners
 * at each checkpoint. A socket may have been freed, so they read it only through helpers. */
#pragma once

#include "requests/connections.h"
#include "requests/event_loop.h"

enum {
	DESCRIPTORS_MAX = 1 << 20,
	UNSEEN_SWEEPS_MAX = 600,
};

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, RAW_LISTENERS_MAX);
	__type(value, struct raw_listener);
} busy_listeners SEC(".maps");

__noinline int meet_socket(__u64 address, __u32 pid)
{
	struct sock *sock = (void *)address;
	struct socket_view view;

	if (!view_socket(&view, sock, false))
		return 0;

	__u8 state = BPF_CORE_READ(sock, __sk_common.skc_state);

	if (state == TCP_LISTEN) {
		struct raw_listener *listener =
			listener_for(listening_key(sock, view.is_tcp, false), pid);

		if (listener)
			measure_accept_queue(listener, sock, view.is_tcp);
	} else if (state == TCP_ESTABLISHED) {
		struct connection *connection = connection_for(&view, pid);
		__u64 now_ns = bpf_ktime_get_ns();

		if (connection && view.unread && !connection->arrived_ns)
			connection->arrived_ns =
				(view.is_tcp ? last_tcp_data_ns(address, now_ns) : 0) ?: now_ns;
	}
	return 0;
}

struct descriptor_walk {
	struct file **files;
	__u32 pid;
};

LOOP_STEP(meet_descriptor, __u32 fd, struct descriptor_walk *walk)
{
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(void *), walk->files + fd);
	if (file && (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFSOCK) {
		struct socket *socket = BPF_CORE_READ(file, private_data);

		meet_socket((__u64)BPF_CORE_READ(socket, sk), walk->pid);
	}
	return LOOP_ON;
}

/* The verifier passes a pointer as a number only after a helper has copied it. */
static __always_inline __u64 address_of(struct task_struct *task)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &task);
	return address;
}

SEC("iter/task")
int offcpu_sockets(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? adopted_thread(task) : NULL;

	if (!task || !thread || thread->account.state == RAW_AWAY || task->flags & PF_KTHREAD)
		return 0;

	struct raw_syscall call;

	read_syscall(&call, user_registers(task));
	if (task->__state && is_epoll_wait(call.number))
		enter_poll(thread, address_of(task), &call);
	if (task->pid != task->tgid && adopted_thread(task->group_leader))
		return 0;

	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct descriptor_walk walk = { BPF_CORE_READ(table, fd), thread->identity.pid };

	bpf_loop(at_most(BPF_CORE_READ(table, max_fds), DESCRIPTORS_MAX), meet_descriptor, &walk,
		 0);
	return 0;
}

__noinline int offer_open_request(struct connection *connection, bool has_unread, __u64 cut_ns)
{
	if (!connection)
		return 0;

	struct raw_request request;
	__u64 arrived_ns = has_unread ? connection->arrived_ns : 0;

	copy_request(&request, &connection->request);
	if (!request.start_ns || request.first_answer_ns) {
		if (connection->origin != RAW_ACCEPTED)
			return 0;
		request.start_ns = arrived_ns;
		request.queue_ns = cut_ns - arrived_ns;
		request.first_answer_ns = request.first_serial = request.last_serial = 0;
		request.first_turn = !connection->turns && !connection->part_ns;
		request.in_accept_queue = connection->arrived_unaccepted;
	} else if (connection->late_asks > 1 || connection->is_shaking_hands) {
		return 0;
	} else if (connection->origin == RAW_CONNECTED && arrived_ns > request.start_ns &&
		   arrived_ns < cut_ns) {
		request.first_answer_ns = arrived_ns - request.start_ns;
		request.queue_ns = cut_ns - arrived_ns;
	}
	if (!request.start_ns || request.start_ns + OPEN_NS_MIN > cut_ns)
		return 0;
	request.duration_ns = cut_ns - request.start_ns;
	request.outcome = RAW_OPEN;
	/* Sampled apart from the finished ones. */
	offer_request(~connection->endpoint, &request, &connection->request.socket);
	return 0;
}

static __always_inline bool is_still_open(struct socket_view *view, __u64 key,
					  const struct connection *connection)
{
	struct sock *sock = (void *)key;

	if (!view_socket(view, sock, false) ||
	    !BPF_CORE_READ(sock, __sk_common.skc_refcnt.refs.counter))
		return false;
	if (!view->socket)
		return view->shutdown != SHUTDOWN_MASK && connection->identity == identity_of(view);
	return is_same_socket(connection, view, identity_of(view));
}

static long sweep_connection(void *map, const __u64 *address, struct connection *connection,
			     void *unused)
{
	__u64 key = *address, cut_ns = control.cut_ns;
	struct socket_view view;

	if (!is_still_open(&view, key, connection)) {
		end_connection(connection, key, connection->swept_ns);
		return 0;
	}
	connection->swept_ns = cut_ns;
	if (connection->request.first_answer_ns &&
	    (request_control.is_last_sweep || connection->answered_ns + QUIET_NS <= cut_ns))
		finish_request(connection, 0);
	if (takes_part(connection) && !connection->is_http2)
		offer_open_request(connection, view.unread, cut_ns);
	return 0;
}

static long sweep_listener(void *map, const __u64 *given_key, struct raw_listener *listener,
			   void *unused)
{
	__u64 key = *given_key;
	struct sock *sock = (void *)listener->sock;
	bool is_tcp = as_object(&listener->socket)->family != AF_UNIX;

	if (!sock) {
		if (++listener->unseen_sweeps > UNSEEN_SWEEPS_MAX)
			remove_entry(&listeners, key);
		return 0;
	}

	bool is_open = BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN &&
		       listening_key(sock, is_tcp, false) == key;

	listener->length = 0;
	if (is_open)
		measure_accept_queue(listener, sock, is_tcp);
	if (listener->peak && bpf_map_push_elem(&busy_listeners, listener, 0))
		count_loss(RAW_LOST_RING_FULL);
	listener->earlier_drops += listener->drops;
	listener->peak = listener->drops = 0;
	if (!is_open)
		remove_entry(&listeners, key);
	return 0;
}

/* Runs for the first task only, since the recorder reads no more than its one byte. */
SEC("iter/task")
int offcpu_sweep(struct bpf_iter__task *ctx)
{
	__u8 done = true;

	bpf_for_each_map_elem(&connections, sweep_connection, NULL, 0);
	bpf_for_each_map_elem(&listeners, sweep_listener, NULL, 0);
	bpf_seq_write(ctx->meta->seq, &done, sizeof(done));
	return 0;
}
