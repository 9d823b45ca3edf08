/* Data that arrives at, is read from or is written to a socket. Every socket of the machine passes
 * here, so each hook first makes the look-up that turns a bystander away. */
#pragma once

#include "requests/connections.h"
#include "requests/event_loop.h"
#include "timing.h"

static __always_inline struct thread *current_target(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = may_be_recorded(task) ? adopted_thread(task) : NULL;

	return thread && thread->account.state != RAW_AWAY ? thread : NULL;
}

static __always_inline bool turns_the_loop(const struct thread *thread,
					   const struct connection *connection,
					   const struct socket_view *view)
{
	struct socket *socket = (void *)view->socket;

	return thread->loop.since_ns &&
	       (connection->origin == RAW_ACCEPTED || BPF_CORE_READ(socket, file, f_ep));
}

/* `position` stands in for `bytes` where a hook cannot tell a peek from a read. */
static __always_inline void on_read(struct thread *thread, const struct socket_view *view,
				    __u32 bytes, __u32 position)
{
	struct connection *connection = connection_for(view, thread->identity.pid);

	if (!connection || (!bytes && position == connection->read_position))
		return;
	if (!bytes)
		bytes = connection->read_position ? position - connection->read_position : 1;
	connection->read_position = position;

	__u64 arrived_ns = connection->arrived_ns, now_ns = bpf_ktime_get_ns();

	if (!arrived_ns && !connection->read_ns && view->is_tcp &&
	    connection->origin == RAW_ACCEPTED)
		arrived_ns = last_tcp_data_ns(view->sock, now_ns);
	if (!arrived_ns || arrived_ns > now_ns)
		arrived_ns = now_ns;
	connection->arrived_ns = view->unread && !(view->shutdown & RCV_SHUTDOWN) ? arrived_ns : 0;
	note_read(connection, arrived_ns, now_ns, bytes, thread->identity.serial);
	connection->request.pid = thread->identity.pid;
	if (connection->origin == RAW_ACCEPTED)
		loop_serves(&thread->loop, connection->identity, connection->wrote_ns);
	if (turns_the_loop(thread, connection, view))
		loop_handles(thread, now_ns, true, now_ns - arrived_ns);
}

/* When the data of a write that has just returned left. A local peer may have run meanwhile. */
static __always_inline __u64 departure_ns(const struct socket_view *view, __u64 delivered_ns,
					  __u64 last_write_ns, __u64 now_ns)
{
	struct tcp_sock *tcp = (void *)view->sock;
	/* The kernel rounds it down to a microsecond. */
	__u64 sent_ns = view->is_tcp ? BPF_CORE_READ(tcp, first_tx_mstamp) * 1000 : delivered_ns;

	return sent_ns > last_write_ns && sent_ns < now_ns ? sent_ns : now_ns;
}

/* Data came before this write, and no read has been seen to take it. */
static __always_inline void settle_arrival(struct connection *connection,
					   const struct socket_view *view, __u32 serial)
{
	__u64 arrived_ns = connection->arrived_ns;

	if (view->unread) {
		/* A server's tickets for TLS may cross the first request. */
		connection->overlapped |= connection->request.start_ns && connection->turns > 1;
		return;
	}
	connection->arrived_ns = 0;
	/* splice() takes it unseen. Otherwise the news came just after the read. */
	if (connection->read_ns <= connection->wrote_ns)
		note_read(connection, arrived_ns, arrived_ns, BULK_BYTES, serial);
}

static __always_inline void on_write(struct thread *thread, const struct socket_view *view,
				     __u32 bytes, bool has_returned)
{
	__u64 delivered_ns = thread->delivered_ns;
	struct connection *connection = connection_for(view, thread->identity.pid);

	thread->delivered_ns = thread->loop.has_selected = 0;
	/* No answer can come to one that only writes, as to a log. */
	if (!connection || (connection->origin == RAW_CONNECTED && !connection->read_ns &&
			    view->shutdown & RCV_SHUTDOWN && !view->unread))
		return;

	__u64 now_ns = bpf_ktime_get_ns(), last_ns = connection->wrote_ns;
	__u32 serial = thread->identity.serial;

	/* Of an older connection's first write, the stamp may be that of an earlier one. */
	if (!last_ns && connection->turns == OPENING_TURNS)
		last_ns = connection->request.start_ns ?: now_ns - PAUSE_NS;
	/* So it may if TCP holds this write back. Only another thread's read can overtake it. */
	if (connection->reader == serial && connection->read_ns > last_ns)
		last_ns = connection->read_ns;

	__u64 sent_ns = has_returned ? departure_ns(view, delivered_ns, last_ns, now_ns) : now_ns;

	if (connection->arrived_ns && connection->arrived_ns < sent_ns)
		settle_arrival(connection, view, serial);
	if (connection->origin == RAW_ACCEPTED)
		note_served_write(connection, sent_ns, bytes, serial);
	else
		note_made_write(connection, sent_ns, bytes, serial);
	connection->wrote_ns = now_ns;
	connection->request.pid = thread->identity.pid;
	if (turns_the_loop(thread, connection, view))
		loop_handles(thread, now_ns, false, 0);
}

static __always_inline void note_arrival(struct connection *connection,
					 const struct socket_view *view)
{
	struct tcp_sock *tcp = (void *)view->sock;

	connection->arrived_ns = bpf_ktime_get_ns();
	/* By the read, the next message may have joined it. */
	if (connection->turns < OPENING_TURNS && connection->origin == RAW_ACCEPTED && view->is_tcp)
		connection->message_bytes =
			BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, copied_seq);
}

/* A connection, or data on one that is new or that nobody has read yet, at a target's listener. */
__noinline int on_first_arrival(const struct socket_view *view, __u64 key)
{
	struct raw_listener *listener = bpf_map_lookup_elem(&listeners, &key);

	if (!view || !listener)
		return 0;

	struct sock *sock = (void *)view->sock;

	if (BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN) {
		measure_accept_queue(listener, sock, view->is_tcp);
		return 0;
	}

	struct connection *connection = connection_for(view, listener->pid);

	if (connection) {
		connection->arrived_unaccepted = !view->socket;
		note_arrival(connection, view);
	}
	return 0;
}

/* No hook sees it begin to listen, but it remembers which process did that. */
__noinline int meet_unix_listener(const struct socket_view *view)
{
	if (!view)
		return 0;

	struct sock *sock = (void *)view->sock;
	void *link = BPF_CORE_READ(sock, sk_peer_pid, tasks[0].first);
	struct thread *owner =
		adopted_thread(link - bpf_core_field_offset(struct task_struct, pid_links));

	if (owner && owner->account.state != RAW_AWAY)
		listener_for(listening_key(sock, false, false), owner->identity.pid);
	return 0;
}

static __always_inline void on_arrival(struct sock *sock, bool is_typed)
{
	struct socket_view view;

	/* TCP announces the end of the data in the same way. */
	if (!view_socket(&view, sock, is_typed) || view.shutdown & RCV_SHUTDOWN)
		return;
	if (!view.is_tcp && SOCK_FIELD(is_typed, sock, __sk_common.skc_state) == TCP_LISTEN) {
		meet_unix_listener(&view);
	} else if (!view.is_tcp) {
		struct thread *sender = current_target();

		if (sender)
			sender->delivered_ns = bpf_ktime_get_ns();
	}

	struct connection *connection = find_entry(&connections, (__u64)sock);

	if (connection && is_same_socket(connection, &view, identity_of(&view))) {
		if (!connection->arrived_ns)
			TIMED(RAW_PROGRAM_SOCKET, note_arrival(connection, &view));
		return;
	}

	__u64 key = listening_key(sock, view.is_tcp, is_typed);

	if (find_entry(&listeners, key))
		TIMED(RAW_PROGRAM_SOCKET, on_first_arrival(&view, key));
}

static __always_inline void on_tcp_state(struct sock *sock, int state)
{
	__u64 key = (__u64)sock;
	struct thread *owner = state == TCP_LISTEN ? current_target() : NULL;

	if (owner && sock->sk_protocol == IPPROTO_TCP)
		listener_for(listening_key(sock, true, true), owner->identity.pid);
	/* shutdown() leads to these too, and then an answer may still come. */
	bool closes = (state == TCP_FIN_WAIT1 || state == TCP_LAST_ACK) &&
		      sock->sk_shutdown == SHUTDOWN_MASK;

	if (!closes && state != TCP_CLOSE_WAIT)
		return;

	struct connection *connection = find_entry(&connections, key);

	if (!connection || (__u32)connection->identity != sock->__sk_common.skc_portpair)
		return;
	if (closes)
		end_connection(connection, key, bpf_ktime_get_ns());
	else
		connection->hung_up_ns = bpf_ktime_get_ns();
}

/* `work` may use `thread` and `view`. */
#define FOR_TARGET(sock, is_typed, work)                                                           \
	({                                                                                         \
		if (may_be_recorded(bpf_get_current_task_btf()))                                   \
			TIMED(RAW_PROGRAM_SOCKET, ({                                               \
				      struct thread *thread = current_target();                    \
				      struct socket_view view;                                     \
				      if (thread && view_socket(&view, sock, is_typed))            \
					      work;                                                \
			      }));                                                                 \
	})

SEC("tp_btf/sk_data_ready")
int BPF_PROG(offcpu_arrival, struct sock *sock)
{
	on_arrival(sock, true);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(offcpu_read, struct sock *sock, int result, int flags)
{
	if (result > 0 && !(flags & (MSG_PEEK | MSG_ERRQUEUE)))
		FOR_TARGET(sock, true, on_read(thread, &view, result, 0));
	return 0;
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(offcpu_write, struct sock *sock, int result)
{
	if (result > 0)
		FOR_TARGET(sock, true, on_write(thread, &view, result, true));
	return 0;
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(offcpu_close, struct sock *sock, int old_state, int state)
{
	on_tcp_state(sock, state);
	return 0;
}

/* The rest is for kernels before 6.3, which lack the first three, and for those that would skip
 * them. Return probes would be missed when many threads block in a read, so these are all at a
 * function's entry. */

/* On sock_def_readable. */
SEC("kprobe")
int offcpu_readable(struct pt_regs *regs)
{
	on_arrival((void *)kernel_argument(regs, 0), false);
	return 0;
}

static __always_inline void on_tcp_copy(struct thread *thread, struct socket_view *view,
					struct tcp_sock *tcp)
{
	__u32 position = BPF_CORE_READ(tcp, copied_seq);

	view->unread = BPF_CORE_READ(tcp, rcv_nxt) != position;
	on_read(thread, view, 0, position);
}

SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(offcpu_tcp_read, struct sock *sock)
{
	FOR_TARGET(sock, true, on_tcp_copy(thread, &view, (void *)sock));
	return 0;
}

/* On tcp_rcv_space_adjust, where the tracepoint above would be skipped. */
SEC("kprobe")
int offcpu_tcp_copy(struct pt_regs *regs)
{
	struct sock *sock = (void *)kernel_argument(regs, 0);

	FOR_TARGET(sock, false, on_tcp_copy(thread, &view, (void *)sock));
	return 0;
}

/* On unix_stream_read_actor, while the buffer is still in the queue. */
SEC("kprobe")
int offcpu_unix_read(struct pt_regs *regs)
{
	struct unix_stream_read_state *read = (void *)kernel_argument(regs, 3);
	__u32 bytes = kernel_argument(regs, 2);

	if (bytes && current_target() && !(BPF_CORE_READ(read, flags) & MSG_PEEK))
		FOR_TARGET(BPF_CORE_READ(read, socket, sk), false,
			   (view.unread -= view.unread > 0, on_read(thread, &view, bytes, 0)));
	return 0;
}

/* These two are on the sendmsg and sendpage functions. Their cookie is the number of the argument
 * that has the size. */
static __always_inline void on_send_call(struct pt_regs *regs, struct thread *thread,
					 const struct socket_view *view)
{
	__u64 message_bytes = kernel_argument(regs, 2), page_bytes = kernel_argument(regs, 3);

	barrier_var(message_bytes);
	barrier_var(page_bytes);
	on_write(thread, view, bpf_get_attach_cookie(regs) == 2 ? message_bytes : page_bytes,
		 false);
}

SEC("kprobe")
int offcpu_tcp_write(struct pt_regs *regs)
{
	struct sock *sock = (void *)kernel_argument(regs, 0);

	FOR_TARGET(sock, false, on_send_call(regs, thread, &view));
	return 0;
}

SEC("kprobe")
int offcpu_unix_write(struct pt_regs *regs)
{
	struct socket *socket = (void *)kernel_argument(regs, 0);

	FOR_TARGET(BPF_CORE_READ(socket, sk), false, on_send_call(regs, thread, &view));
	return 0;
}
