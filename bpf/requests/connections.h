/* The target's connections and listeners, by the kernel's socket. */
#pragma once

#include "object.h"
#include "requests/turns.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct connection);
} connections SEC(".maps");

/* By listening_key(). A connection that the target has not touched yet is found through these. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct raw_listener);
} listeners SEC(".maps");

/* How many keys of those two have each hash. It turns most other sockets away, for which
 * a look-up in so large a table would miss the cache. */
__u32 socket_filter[1 << RAW_FILTER_BITS] __attribute__((aligned(64)));

static const struct connection no_connection;
static const struct raw_listener no_listener;

/* What every hook needs of its socket. */
struct socket_view {
	__u64 sock;
	__u64 socket; /* 0 until it is accepted */
	__u32 tcp_identity;
	__u32 unread; /* buffers */
	__u8 is_tcp, shutdown;
};

/* A tracepoint's socket can be loaded from, which is several times cheaper than a helper. */
#define SOCK_FIELD(is_typed, sock, field) ((is_typed) ? (sock)->field : BPF_CORE_READ(sock, field))

/* Returns false for sockets other than TCP and Unix connections. */
static __always_inline bool view_socket(struct socket_view *view, struct sock *sock, bool is_typed)
{
	__u16 type = SOCK_FIELD(is_typed, sock, sk_type);
	bool is_unix = SOCK_FIELD(is_typed, sock, __sk_common.skc_family) == AF_UNIX;

	if (is_unix ? type == SOCK_DGRAM
		    : type != SOCK_STREAM || SOCK_FIELD(is_typed, sock, sk_protocol) != IPPROTO_TCP)
		return false;
	*view = (struct socket_view){ 0 };
	/* Through memory, the verifier forgets that these are pointers. */
	*(volatile __u64 *)&view->sock = (__u64)sock;
	*(volatile __u64 *)&view->socket = (__u64)SOCK_FIELD(is_typed, sock, sk_socket);
	view->tcp_identity = SOCK_FIELD(is_typed, sock, __sk_common.skc_portpair);
	view->unread = SOCK_FIELD(is_typed, sock, sk_receive_queue.qlen);
	view->shutdown = SOCK_FIELD(is_typed, sock, sk_shutdown);
	view->is_tcp = !is_unix;
	return true;
}

/* A Unix socket has no inode, and so no identity, until it is accepted. */
static __always_inline __u64 identity_of(const struct socket_view *view)
{
	struct socket_alloc *pair = (void *)view->socket;

	if (view->is_tcp)
		return 1ULL << 63 | view->tcp_identity;
	return pair ? BPF_CORE_READ(pair, vfs_inode.i_ino) : 0;
}

/* The same for a listener and its connections. Those of a Unix socket share its address. */
static __always_inline __u64 listening_key(struct sock *sock, bool is_tcp, bool is_typed)
{
	if (!is_tcp)
		return (__u64)BPF_CORE_READ((struct unix_sock *)sock, addr);

	__u64 key = SOCK_FIELD(is_typed, sock, __sk_common.skc_num);

	if (bpf_core_field_exists(sock->__sk_common.skc_net.net)) {
		struct net *net = SOCK_FIELD(is_typed, sock, __sk_common.skc_net.net);

		if (net)
			key |= (__u64)SOCK_FIELD(is_typed, net, ns.inum) << 16;
	}
	return key;
}

static __always_inline struct raw_object *as_object(struct raw_socket *socket)
{
	return (void *)socket;
}

static __always_inline __u64 endpoint_of(struct raw_socket *socket)
{
	struct raw_object *object = as_object(socket);
	bool is_local = object->origin == RAW_ACCEPTED;
	const __u64 *address = (void *)(is_local ? object->local_address : object->remote_address);
	__u64 hash = mix(object->origin, is_local ? object->local_port : object->remote_port);

	hash = mix(mix(hash, address[0]), address[1]);
	for (int i = 0; i < RAW_SOCKET_NAME_WORDS; i++)
		hash = mix(hash, socket->name[i]);
	return hash;
}

static __always_inline void *find_entry(void *map, __u64 key)
{
	return socket_filter[filter_slot(key)] ? bpf_map_lookup_elem(map, &key) : NULL;
}

static __always_inline void remove_entry(void *map, __u64 key)
{
	__u32 *count = &socket_filter[filter_slot(key)];

	if (!bpf_map_delete_elem(map, &key))
		__sync_fetch_and_add(count, -1);
}

/* The entry for `key`, which is a copy of `blank` if it had none. */
static __always_inline void *add_entry(void *map, __u64 key, const void *blank)
{
	long error = add_counted(map, &key, blank, &socket_filter[filter_slot(key)]);
	void *entry = bpf_map_lookup_elem(map, &key);

	if (!entry)
		count_failed_entry(error);
	return entry;
}

static __always_inline struct raw_listener *listener_for(__u64 key, __u32 pid)
{
	struct raw_listener *listener = bpf_map_lookup_elem(&listeners, &key);

	if (!listener && (listener = add_entry(&listeners, key, &no_listener)))
		listener->pid = pid;
	return listener;
}

static __always_inline void measure_accept_queue(struct raw_listener *listener, struct sock *sock,
						 bool is_tcp)
{
	__u32 drops = BPF_CORE_READ(sock, sk_drops.counter);

	/* With SO_REUSEPORT, the first one stands for all but in the peak. */
	if (!listener->sock) {
		listener->sock = (__u64)sock;
		listener->earlier_drops = drops;
		describe_sock(as_object(&listener->socket), sock);
	}

	__u32 length = is_tcp ? BPF_CORE_READ(sock, sk_ack_backlog)
			      : BPF_CORE_READ(sock, sk_receive_queue.qlen);

	if (length > listener->peak)
		listener->peak = length;
	if (listener->sock != (__u64)sock)
		return;
	listener->length = length;
	listener->limit = BPF_CORE_READ(sock, sk_max_ack_backlog);
	listener->drops = drops - listener->earlier_drops;
}

/* TCP keeps the time of the last data in jiffies. That is too coarse to use unless it is old. */
static __always_inline __u64 last_tcp_data_ns(__u64 sock, __u64 now_ns)
{
	struct inet_connection_sock *tcp = (void *)sock;
	__u32 age = (__u32)bpf_jiffies64() - BPF_CORE_READ(tcp, icsk_ack.lrcvtime);
	__u64 age_ns = age * request_control.jiffy_ns;

	return age > 1 && age_ns < now_ns ? now_ns - age_ns : 0;
}

/* One that was closed unseen is taken to have ended at its last sweep. */
static __always_inline void end_connection(struct connection *connection, __u64 key,
					   __u64 closed_ns)
{
	finish_request(connection, closed_ns);
	remove_entry(&connections, key);
}

__noinline int begin_connection(const struct socket_view *view, __u64 identity, __u32 pid)
{
	if (!view)
		return 0;

	__u64 key = view->sock;
	struct connection *connection = add_entry(&connections, key, &no_connection);

	if (!connection)
		return 0;

	struct raw_object *object = as_object(&connection->request.socket);

	describe_sock(object, (void *)key);
	object->inode = view->is_tcp ? 0 : identity;
	connection->identity = identity;
	connection->endpoint = endpoint_of(&connection->request.socket);
	connection->request.pid = pid;
	/* The start's walk has met all older ones. */
	connection->turns = request_control.start_ns ? 0 : OPENING_TURNS;
	connection->origin = object->origin;
	if (object->origin == RAW_ACCEPTED)
		listener_for(listening_key((void *)key, view->is_tcp, false), pid);
	return 0;
}

/* Else the entry is that of an earlier socket at the same address. */
static __always_inline bool is_same_socket(const struct connection *connection,
					   const struct socket_view *view, __u64 identity)
{
	return connection->identity == identity || (!connection->identity && !view->is_tcp);
}

static __always_inline bool takes_part(const struct connection *connection)
{
	return connection->origin == RAW_ACCEPTED || connection->origin == RAW_CONNECTED;
}

/* NULL for a socket without a listening side, such as one of a pair. */
static __always_inline struct connection *connection_for(const struct socket_view *view, __u32 pid)
{
	__u64 identity = identity_of(view), key = view->sock;
	struct connection *connection = bpf_map_lookup_elem(&connections, &key);

	if (connection && is_same_socket(connection, view, identity)) {
		if (!connection->identity)
			connection->identity = as_object(&connection->request.socket)->inode =
				identity;
	} else {
		if (connection)
			end_connection(connection, key, connection->swept_ns);
		begin_connection(view, identity, pid);
		connection = bpf_map_lookup_elem(&connections, &key);
	}
	return connection && takes_part(connection) ? connection : NULL;
}
