/* Tells requests from the turns that the two ends of a connection take: one side asks, in one
 * message or several, and the other answers. Only times and sizes are looked at.
 *
 * A connection's threads are not locked against each other. The functions that are not static are
 * verified once, however often they are called. */
#pragma once

#include "requests/tls.h"
#include "requests/totals.h"

enum {
	/* Data after such a pause is a new part, unless the last was large enough to be bulk. */
	PAUSE_NS = 1000000,
	BULK_BYTES = 1024,
	STREAM_PARTS = 16,            /* in a row from one side, and it is no longer taking turns */
	QUIET_NS = 1000000000,        /* ends an answer, or a message that needed none */
	OPEN_NS_MIN = 10000000,       /* less just happens to be under way */
	ABANDONED_NS_MIN = 100000000, /* less is a goodbye, such as PostgreSQL's Terminate */
	AFTER_HANDSHAKE_NS = 20000000,
};

struct connection {
	__u64 identity; /* tells it from earlier sockets at the same address */
	__u64 endpoint;
	__u64 arrived_ns; /* of the oldest unread data, or 0 */
	__u64 read_ns, wrote_ns;
	__u64 hung_up_ns; /* by the peer */
	__u64 asked_ns;   /* the latest part of the request */
	/* The latest part of the answer: when it came, where it ends, and where the one before. */
	__u64 part_ns, answered_ns, earlier_answered_ns;
	__u32 part_bytes, asked_bytes;
	/* In the opening turns: the size of the oldest unread message, or of the one being sent. */
	__u32 message_bytes;
	__u32 handshake_bytes; /* of its last message, that are yet to be read */
	__u32 read_position, reader;
	__u32 streamed_cut;
	__u8 origin;
	__u8 late_asks, late_answers, overlapped;
	__u8 turns; /* up to OPENING_TURNS, where a connection older than the recording begins */
	__u8 tls_overhead;
	__u8 is_shaking_hands; /* the handshake is told, and no request has followed yet */
	__u8 is_http2, arrived_unaccepted;
	__u64 swept_ns;             /* when it was last seen to be open */
	struct raw_request request; /* its start is 0 if there is none */
};

static __always_inline void copy_request(struct raw_request *copy,
					 const struct raw_request *request)
{
	__builtin_memcpy(copy, request, __builtin_offsetof(struct raw_request, socket));
}

/* Ends the request, if there is one. Without an answer it was abandoned at `closed_ns`. */
__noinline int finish_request(struct connection *connection, __u64 closed_ns)
{
	if (!connection || !connection->request.start_ns)
		return 0;

	struct raw_request request;
	bool says_goodbye = connection->late_answers && is_alert_size(connection->part_bytes);
	__u64 end_ns = says_goodbye ? connection->earlier_answered_ns : connection->answered_ns;

	copy_request(&request, &connection->request);
	/* The sweep and a hook may both get here. */
	request.start_ns = __sync_lock_test_and_set(&connection->request.start_ns, 0);
	request.outcome = request.first_answer_ns ? RAW_ANSWERED : RAW_ABANDONED;
	if (!request.first_answer_ns)
		end_ns = connection->hung_up_ns ?: closed_ns;
	request.duration_ns = end_ns - request.start_ns;
	if (connection->is_shaking_hands ||
	    (connection->tls_overhead &&
	     connection->asked_bytes == connection->tls_overhead + ALERT_BYTES))
		return 0;
	if (!request.start_ns || end_ns < request.start_ns || end_ns < request_control.start_ns ||
	    (!request.first_answer_ns &&
	     (request.duration_ns < ABANDONED_NS_MIN || connection->late_asks > 1)))
		return 0;

	struct raw_request_totals *totals =
		totals_for(connection->endpoint, &connection->request, end_ns);

	if (!totals)
		return 0;
	if (request.first_answer_ns)
		count_answered(totals, &request);
	else
		__sync_fetch_and_add(&totals->abandoned, 1);
	if (connection->late_asks | connection->late_answers | connection->overlapped) {
		__sync_fetch_and_add(&totals->split_requests, connection->late_asks > 0);
		__sync_fetch_and_add(&totals->split_answers,
				     connection->late_answers > says_goodbye);
		__sync_fetch_and_add(&totals->overlapped, connection->overlapped);
	}
	offer_request(connection->endpoint, &request, &connection->request.socket);
	return 0;
}

/* A stream is counted once in each run. */
__noinline int note_stream(struct connection *connection, __u64 now_ns)
{
	if (!connection)
		return 0;
	connection->request.start_ns = 0;
	if (connection->streamed_cut == (__u32)request_control.cut)
		return 0;
	connection->streamed_cut = request_control.cut;

	struct raw_request_totals *totals =
		totals_for(connection->endpoint, &connection->request, now_ns);

	if (totals)
		__sync_fetch_and_add(&totals->streamed, 1);
	return 0;
}

static __always_inline bool is_late(const struct connection *connection, __u64 at_ns, __u64 last_ns)
{
	return last_ns && at_ns >= last_ns + PAUSE_NS && connection->part_bytes < BULK_BYTES;
}

/* Returns whether the data belongs to a TLS handshake, and to no request. A request that follows
 * at once keeps the handshake's start and its time in the accept queue, as its client sees it. */
static __always_inline bool is_handshake(struct connection *connection, __u64 at_ns, __u32 bytes)
{
	__u32 message_bytes = connection->message_bytes;

	connection->message_bytes = 0;
	if (connection->tls_overhead) {
		connection->is_http2 |=
			message_bytes == connection->tls_overhead + SETTINGS_ACK_BYTES;
	} else if (connection->part_ns &&
		   (message_bytes = tls_last_message_bytes(
			    connection->endpoint, connection->asked_bytes, message_bytes))) {
		connection->tls_overhead = tls_overhead_after(message_bytes);
		connection->is_shaking_hands = true;
		connection->handshake_bytes = message_bytes;
		connection->part_ns = connection->request.first_answer_ns = 0;
		connection->asked_ns = at_ns;
	}
	if (!connection->is_shaking_hands)
		return false;
	if (bytes <= connection->handshake_bytes) {
		connection->handshake_bytes -= bytes;
		return true;
	}
	if (at_ns >= connection->asked_ns + AFTER_HANDSHAKE_NS)
		connection->request.start_ns = 0;
	connection->is_shaking_hands = connection->asked_ns = connection->asked_bytes = 0;
	connection->late_asks = connection->late_answers = 0;
	return false;
}

/* Data from the side that asks. It came at `at_ns`, and then lay unread for `queue_ns`. */
__noinline int note_asking(struct connection *connection, __u64 at_ns, __u64 queue_ns, __u32 bytes,
			   __u32 serial)
{
	if (!connection ||
	    (connection->turns < OPENING_TURNS && is_handshake(connection, at_ns, bytes)))
		return 0;
	if (connection->is_http2)
		return note_stream(connection, at_ns + queue_ns);

	struct raw_request *request = &connection->request;
	__u64 last_ns = connection->asked_ns;

	if (connection->part_ns) {
		finish_request(connection, 0);
		connection->late_asks = connection->late_answers = connection->overlapped = 0;
		connection->part_ns = connection->part_bytes = connection->asked_bytes = 0;
		connection->turns += connection->turns < OPENING_TURNS;
	} else if (is_late(connection, at_ns, last_ns)) {
		connection->late_asks += connection->late_asks < STREAM_PARTS;
		connection->part_bytes = 0;
		if (at_ns - last_ns >= QUIET_NS)
			request->start_ns = 0;
	}
	connection->asked_ns = at_ns;
	connection->asked_bytes += bytes;
	connection->part_bytes = at_most(connection->part_bytes + (__u64)bytes, BULK_BYTES);
	if (connection->late_asks == STREAM_PARTS)
		return note_stream(connection, at_ns + queue_ns);
	if (request->start_ns)
		return 0;
	request->queue_ns = queue_ns;
	request->first_answer_ns = request->last_serial = 0;
	request->first_serial = serial;
	request->first_turn = !connection->turns;
	request->in_accept_queue = connection->arrived_unaccepted;
	request->start_ns = at_ns;
	connection->arrived_unaccepted = false;
	return 0;
}

/* Data from the side that answers, likewise. */
__noinline int note_answering(struct connection *connection, __u64 at_ns, __u64 queue_ns,
			      __u32 bytes, __u32 serial)
{
	if (!connection || connection->is_shaking_hands)
		return 0;

	struct raw_request *request = &connection->request;
	__u64 last_ns = connection->part_ns ? connection->answered_ns : 0;

	if (last_ns && at_ns >= last_ns + QUIET_NS)
		finish_request(connection, 0);
	if (is_late(connection, at_ns, last_ns))
		connection->late_answers += connection->late_answers < STREAM_PARTS;
	if (!last_ns || at_ns >= last_ns + PAUSE_NS)
		connection->part_bytes = 0;
	if (at_ns != connection->part_ns)
		connection->earlier_answered_ns = last_ns;
	connection->part_ns = at_ns;
	connection->part_bytes = at_most(connection->part_bytes + (__u64)bytes, BULK_BYTES);
	connection->answered_ns = at_ns + queue_ns;
	if (connection->late_answers == STREAM_PARTS)
		return note_stream(connection, at_ns + queue_ns);
	request->last_serial = serial;
	if (request->first_answer_ns || !request->start_ns)
		return 0;
	request->first_answer_ns = at_ns > request->start_ns ? at_ns - request->start_ns : 1;
	if (connection->origin == RAW_CONNECTED)
		request->queue_ns = queue_ns;
	return 0;
}

static __always_inline void note_read(struct connection *connection, __u64 at_ns, __u64 now_ns,
				      __u32 bytes, __u32 serial)
{
	connection->read_ns = now_ns;
	connection->reader = serial;
	if (connection->origin == RAW_ACCEPTED)
		note_asking(connection, at_ns, now_ns - at_ns, bytes, serial);
	else
		note_answering(connection, at_ns, now_ns - at_ns, bytes, serial);
}

/* A write is seen when its call returns, and by then another thread may have read the reaction to
 * it. These two put such a pair back in order. */
static __always_inline void note_served_write(struct connection *connection, __u64 sent_ns,
					      __u32 bytes, __u32 serial)
{
	__u64 asked_ns = connection->asked_ns;
	bool is_overtaken = sent_ns < asked_ns;

	if (connection->is_shaking_hands ||
	    (is_overtaken && sent_ns < connection->request.start_ns))
		return;
	connection->late_asks -= is_overtaken && connection->late_asks;
	note_answering(connection, sent_ns, 0, bytes, serial);
	if (is_overtaken)
		note_asking(connection, asked_ns, connection->read_ns - asked_ns, 1, serial);
}

static __always_inline void note_made_write(struct connection *connection, __u64 sent_ns,
					    __u32 bytes, __u32 serial)
{
	__u64 part_ns = connection->part_ns, read_ns = connection->answered_ns;
	__u32 reader = connection->request.last_serial;
	bool is_overtaken = sent_ns < part_ns;

	if (is_overtaken) {
		connection->answered_ns = connection->earlier_answered_ns;
		connection->late_answers = 0;
	}
	connection->message_bytes = bytes;
	note_asking(connection, sent_ns, 0, bytes, serial);
	if (is_overtaken)
		note_answering(connection, part_ns, read_ns - part_ns, 1, reader);
}
