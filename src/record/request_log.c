#include "record/request_log.h"

#include <netinet/in.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "record/decode/object.h"

_Static_assert((int)RAW_LATENCY_BUCKETS == LATENCY_BUCKETS && (int)RAW_OPEN == REQUEST_OPEN &&
		       (int)RAW_ABANDONED == REQUEST_ABANDONED,
	       "the kernel side counts as the recording does");

void request_log_init(struct request_log *log, struct offcpu_bpf *skeleton,
		      struct thread_table *threads)
{
	*log = (struct request_log){ .hooks = { .skeleton = skeleton },
				     .threads = threads,
				     .feed = threads->feed };
}

void request_log_attach(struct request_log *log)
{
	struct error *error =
		error_wrap(request_hooks_attach(&log->hooks), "requests are not recorded");

	if (error)
		feed_note(log->feed, error->message);
	error_destroy(error);
}

void request_log_deinit(struct request_log *log)
{
	request_hooks_deinit(&log->hooks);
	vec_deinit(&log->requests);
	vec_deinit(&log->stalls);
}

void request_log_drain(struct request_log *log)
{
	struct raw_request request;
	struct raw_stall stall;

	if (!log->hooks.links.count)
		return;
	while (request_hooks_next_request(&log->hooks, &request))
		vec_push(&log->requests, request);
	while (request_hooks_next_stall(&log->hooks, &stall))
		vec_push(&log->stalls, stall);
}

static struct raw_object object_of(const struct raw_socket *socket)
{
	struct raw_object object;

	memcpy(&object, socket, sizeof(*socket));
	object.mode = S_IFSOCK;
	object.name_size = MIN(object.name_size, sizeof(socket->name));
	return object;
}

/* The listening side of a connection, or a listener itself. */
static object_id endpoint_of(struct catalog *catalog, const struct raw_socket *socket)
{
	struct raw_object end = object_of(socket);
	struct in6_addr address;

	if (end.origin == RAW_CONNECTED) {
		end.local_port = end.remote_port;
		memcpy(end.local_address, end.remote_address, sizeof(end.local_address));
	}
	end.origin = RAW_LISTENING;
	end.inode = end.peer_inode = end.remote_port = 0;
	memset(end.remote_address, 0, sizeof(end.remote_address));
	memcpy(&address, end.local_address, sizeof(address));
	/* As a server that listens for both versions sees IPv4. */
	if (end.family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address)) {
		end.family = AF_INET;
		memset(end.local_address, 0, sizeof(end.local_address));
		memcpy(end.local_address, &address.s6_addr[12], 4);
	}
	return object_add(catalog, &end);
}

static struct request_group group_of(struct request_log *log, const struct raw_socket *socket,
				     uint32_t pid)
{
	bool is_made = object_of(socket).origin == RAW_CONNECTED;

	return (struct request_group){ .endpoint = endpoint_of(log->feed->catalog, socket),
				       .pid = pid,
				       .role = is_made ? REQUEST_MADE : REQUEST_SERVED };
}

/* Returns how many there are. */
static uint64_t put_latencies(struct request_log *log, struct request_group group,
			      const __u32 *buckets)
{
	uint64_t count = 0;

	for (unsigned next = 0; next < LATENCY_BUCKETS;) {
		if (!buckets[next]) {
			next++;
			continue;
		}

		struct record record = { .type = RECORD_LATENCIES, .latencies.group = group };
		unsigned first = MIN(next, LATENCY_BUCKETS - LATENCY_BUCKETS_A_RECORD);

		record.latencies.first_bucket = first;
		for (; next < first + LATENCY_BUCKETS_A_RECORD; next++)
			count += record.latencies.counts[next - first] = buckets[next];
		feed_put(log->feed, &record);
	}
	return count;
}

static void put_totals(void *context, uint32_t pid, const struct raw_request_totals *raw)
{
	struct request_log *log = context;
	struct record record = { .type = RECORD_REQUEST_COUNTS };
	struct request_group group = group_of(log, &raw->socket, pid);

	record.request_counts.group = group;
	record.request_counts.counts = (struct request_counts){
		.answered = put_latencies(log, group, raw->buckets),
		.total_ns = raw->total_ns,
		.max_ns = raw->max_ns,
		.queue_ns = raw->queue_ns,
		.accept_queue_ns = raw->accept_queue_ns,
		.first_turns = raw->first_turns,
		.abandoned = raw->abandoned,
		.split_requests = raw->split_requests,
		.split_answers = raw->split_answers,
		.overlapped = raw->overlapped,
		.streamed = raw->streamed,
	};
	feed_put(log->feed, &record);
}

static void put_listener(void *context, const struct raw_listener *raw)
{
	struct request_log *log = context;
	struct record record = { .type = RECORD_LISTENER };

	record.listener =
		(struct record_listener){ .endpoint = endpoint_of(log->feed->catalog, &raw->socket),
					  .length = raw->length,
					  .limit = raw->limit,
					  .peak = raw->peak,
					  .drops = raw->drops };
	feed_put(log->feed, &record);
}

static void put_request(struct request_log *log, const struct raw_request *raw)
{
	struct raw_object socket = object_of(&raw->socket);
	struct record record = { .type = RECORD_REQUEST };

	/* A race between a connection's threads can leave a part longer than the whole. */
	record.request = (struct record_request_event){
		.group = group_of(log, &raw->socket, raw->pid),
		.socket = object_add(log->feed->catalog, &socket),
		.first_thread = raw->first_serial,
		.last_thread = raw->last_serial,
		.weight = raw->weight,
		.start_ns = raw->start_ns,
		.duration_ns = raw->duration_ns,
		.queue_ns = MIN(raw->queue_ns, raw->duration_ns),
		.first_answer_ns = MIN(raw->first_answer_ns, raw->duration_ns),
		.outcome = raw->outcome,
		.in_accept_queue = raw->in_accept_queue,
		.first_turn = raw->first_turn,
	};
	feed_put(log->feed, &record);
	thread_table_consider(
		log->threads, raw->first_serial, raw->pid,
		(struct trigger_work){ .kind = record.request.group.role == REQUEST_SERVED
						       ? TRIGGER_SERVED_REQUEST
						       : TRIGGER_MADE_REQUEST,
				       .start_ns = raw->start_ns,
				       .duration_ns = raw->duration_ns,
				       .endpoint = record.request.group.endpoint });
}

static uint64_t stall_length_ns(const struct raw_stall *stall)
{
	return stall->spent_ns[0] + stall->spent_ns[1] + stall->spent_ns[2];
}

static void put_stall(struct request_log *log, const struct raw_stall *raw)
{
	struct record record = { .type = raw->is_open ? RECORD_OPEN_SPAN : RECORD_SPAN };

	record.span = (struct record_span){
		.thread = raw->serial,
		.name = feed_string(log->feed, "event loop stall"),
		.start_ns = raw->start_ns,
		.spent = { { raw->spent_ns[0], raw->spent_ns[1], raw->spent_ns[2] } },
		.source = SPAN_STALL,
	};
	feed_put(log->feed, &record);
	thread_table_consider(log->threads, raw->serial, 0,
			      (struct trigger_work){ .kind = TRIGGER_STALL,
						     .start_ns = raw->start_ns,
						     .duration_ns = stall_length_ns(raw),
						     .endpoint = 0 });
}

/* What ended after the cut is kept for the next checkpoint. */
static void put_picked(struct request_log *log, uint64_t cut_ns)
{
	uint64_t start_ns = log->threads->start_ns;
	size_t kept = 0;

	vec_for_each(request, &log->requests) {
		uint64_t end_ns = request->start_ns + request->duration_ns;

		if (end_ns > cut_ns)
			log->requests.items[kept++] = *request;
		else if (end_ns >= start_ns)
			put_request(log, request);
	}
	log->requests.count = kept;
	kept = 0;
	vec_for_each(stall, &log->stalls) {
		uint64_t end_ns = stall->start_ns + stall_length_ns(stall);

		if (end_ns > cut_ns)
			log->stalls.items[kept++] = *stall;
		else if (end_ns >= start_ns)
			put_stall(log, stall);
	}
	log->stalls.count = kept;
}

struct error *request_log_checkpoint(struct request_log *log, uint64_t cut_ns, bool is_last)
{
	request_log_drain(log);
	TRY(request_hooks_end_run(&log->hooks, is_last,
				  &(struct request_readers){ .context = log,
							     .totals = put_totals,
							     .listener = put_listener }));
	request_log_drain(log);
	put_picked(log, cut_ns);
	return NULL;
}
