/* Counts each finished request, and picks some for the timeline. */
#pragma once

#include "maps.h"
#include "requests/request_records.h"

enum {
	OCTAVES = 32,
	SAMPLING_GROUPS = 64,
	/* Of each octave of durations, between two checkpoints and on one CPU. */
	REQUESTS_KEPT_WHOLE = 32,
};

struct raw_request_control request_control;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct raw_totals_key);
	__type(value, struct raw_request_totals);
} request_totals SEC(".maps");

/* Not a perf ring, which some kernels corrupt when a writer is preempted. */
struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4096);
	__type(value, struct raw_request);
} picked_requests SEC(".maps");

struct octave_count {
	__u32 cut, count;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SAMPLING_GROUPS *OCTAVES);
	__type(key, __u32);
	__type(value, struct octave_count);
} octave_counts SEC(".maps");

static const struct raw_request_totals no_totals;

/* Rounded down, for a value from 1 up. Without branches, which the verifier would follow. */
static __always_inline __u32 log2_of(__u32 value)
{
	__u64 bits = value >> 1;

	bits |= bits >> 1, bits |= bits >> 2, bits |= bits >> 4, bits |= bits >> 8;
	bits |= bits >> 16;
	bits -= bits >> 1 & 0x55555555;
	bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
	return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24 & 0x1f;
}

static __always_inline __u32 latency_bucket(__u64 duration_ns)
{
	__u32 units = at_most(duration_ns >> 8, 0x7fffffff);
	__u32 shift = log2_of(units | 16) - 4;

	return shift * 16 + (units >> shift);
}

static __always_inline struct raw_request_totals *
totals_for(__u64 endpoint, const struct raw_request *request, __u64 end_ns)
{
	__u64 cut = request_control.cut;
	struct raw_totals_key key = { .endpoint = endpoint,
				      .pid = request->pid,
				      .run = (cut & 1) ^ (end_ns >= cut) };
	struct raw_request_totals *totals = bpf_map_lookup_elem(&request_totals, &key);

	if (totals)
		return totals;

	long error = bpf_map_update_elem(&request_totals, &key, &no_totals, BPF_NOEXIST);

	totals = bpf_map_lookup_elem(&request_totals, &key);
	if (totals)
		totals->socket = request->socket;
	else
		count_failed_entry(error);
	return totals;
}

/* How many requests this one is to stand for on the timeline, or 0. Rare durations are all kept,
 * and of common ones a number that grows with the logarithm of theirs. */
static __always_inline __u32 request_weight(__u64 endpoint, __u64 duration_ns)
{
	__u32 slot =
		(endpoint >> 32) % SAMPLING_GROUPS * OCTAVES + latency_bucket(duration_ns) / 16;
	struct octave_count *seen = bpf_map_lookup_elem(&octave_counts, &slot);

	if (!seen || duration_ns >= request_control.always_ns)
		return 1;
	if (seen->cut != (__u32)request_control.cut)
		*seen = (struct octave_count){ .cut = request_control.cut };

	__u32 stride = 1 << log2_of(seen->count++ / (REQUESTS_KEPT_WHOLE / 2) | 1);

	return bpf_get_prandom_u32() & (stride - 1) ? 0 : stride;
}

/* `request` is a copy, whose socket is filled in only if it is picked. */
static __always_inline void offer_request(__u64 endpoint, struct raw_request *request,
					  const struct raw_socket *socket)
{
	request->weight = request_weight(endpoint, request->duration_ns);
	if (!request->weight)
		return;
	request->socket = *socket;
	if (bpf_map_push_elem(&picked_requests, request, 0))
		count_loss(RAW_LOST_RING_FULL);
}

static __always_inline void count_answered(struct raw_request_totals *totals,
					   const struct raw_request *request)
{
	__u64 bucket = at_most(latency_bucket(request->duration_ns), RAW_LATENCY_BUCKETS - 1);

	__sync_fetch_and_add(&totals->buckets[bucket], 1);
	__sync_fetch_and_add(&totals->total_ns, request->duration_ns);
	__sync_fetch_and_add(&totals->queue_ns, request->queue_ns);
	if (request->duration_ns > totals->max_ns)
		totals->max_ns = request->duration_ns;
	if (request->first_turn)
		__sync_fetch_and_add(&totals->first_turns, 1);
	if (request->in_accept_queue)
		__sync_fetch_and_add(&totals->accept_queue_ns, request->queue_ns);
}
