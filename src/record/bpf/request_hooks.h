/* The BPF programs for requests and stalls: which suit the kernel, and what they have collected. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "record/bpf/raw.h"

#include "requests/request_records.h"

struct kernel_btf;
struct offcpu_bpf;

/* Start with { skeleton }. */
struct request_hooks {
	struct offcpu_bpf *skeleton;
	VEC(struct bpf_link *) links;
	uint32_t run; /* of the requests that end before the next checkpoint */
};

struct request_readers {
	void *context;
	void (*totals)(void *context, uint32_t pid, const struct raw_request_totals *totals);
	void (*listener)(void *context, const struct raw_listener *listener);
};

/* Before the programs are loaded. */
void request_hooks_choose(struct offcpu_bpf *skeleton, const struct kernel_btf *btf);

/* After a failure nothing is attached, and the rest finds nothing. */
MUST_CHECK struct error *request_hooks_attach(struct request_hooks *hooks);
void request_hooks_deinit(struct request_hooks *hooks);
/* Detaches, and forgets all that would be out of date when they are attached again. */
void request_hooks_stop(struct request_hooks *hooks);

/* Once the target's threads are adopted: finds their listeners, connections and event loops. */
MUST_CHECK struct error *request_hooks_meet_sockets(struct request_hooks *hooks);

/* Requests that end from start_ns on count, and all from always_ns in length are picked. */
void request_hooks_start(struct request_hooks *hooks, uint64_t start_ns, uint64_t always_ns);
void request_hooks_set_cut(struct request_hooks *hooks, uint64_t cut_ns);

/* After the cut: picks the open requests, and hands over the run's totals. */
MUST_CHECK struct error *request_hooks_end_run(struct request_hooks *hooks, bool is_last,
					       const struct request_readers *readers);

bool request_hooks_next_request(struct request_hooks *hooks, struct raw_request *request);
bool request_hooks_next_stall(struct request_hooks *hooks, struct raw_stall *stall);
