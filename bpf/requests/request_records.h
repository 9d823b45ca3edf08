/* What the hooks for requests and the recorder share. Include records.h first. */
#pragma once

enum {
	RAW_LATENCY_BUCKETS = 448, /* as in store/latency.h */
	RAW_LISTENERS_MAX = 1024,
	RAW_SOCKET_NAME_WORDS = 14,
};

enum raw_request_outcome {
	RAW_ANSWERED,
	RAW_OPEN,
	RAW_ABANDONED
};

/* A struct raw_object that ends after the longest name of a socket. */
struct raw_socket {
	__u64 fields[(__builtin_offsetof(struct raw_object, name)) / 8];
	__u64 name[RAW_SOCKET_NAME_WORDS];
};

struct raw_request {
	__u64 start_ns, duration_ns, queue_ns, first_answer_ns;
	__u32 first_serial, last_serial;
	__u32 pid, weight;
	__u8 outcome;
	__u8 in_accept_queue, first_turn;
	struct raw_socket socket; /* its origin tells served from made */
};

struct raw_totals_key {
	__u64 endpoint;
	__u32 pid;
	__u32 run; /* see raw_request_control */
};

struct raw_request_totals {
	__u64 total_ns, max_ns, queue_ns, accept_queue_ns;
	__u32 first_turns, abandoned;
	__u32 split_requests, split_answers, overlapped, streamed;
	struct raw_socket socket; /* any one of them */
	__u32 buckets[RAW_LATENCY_BUCKETS];
};

struct raw_listener {
	__u64 sock; /* 0 while only its connections have been seen */
	__u32 pid;
	__u32 length, limit, peak;
	__u32 drops, earlier_drops;
	__u32 unseen_sweeps;
	struct raw_socket socket;
};

struct raw_stall {
	__u64 start_ns;
	__u64 spent_ns[3];
	__u32 serial;
	__u32 is_open;
};

/* Written by the recorder. */
struct raw_request_control {
	/* The next checkpoint's instant. Its lowest bit is the run of the requests that end before
	 * it, and later ones go to the other, so the recorder takes totals that are at rest. */
	__u64 cut;
	__u64 start_ns;  /* of the recording; 0 before */
	__u64 always_ns; /* a request this long is always put on the timeline */
	__u64 jiffy_ns;
	__u64 is_last_sweep;
} __attribute__((aligned(64)));
