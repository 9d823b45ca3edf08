/* For the files that carry out programs.h. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/error.h"
#include "record/bpf/request_hooks.h"

#include "offcpu.skel.h"

struct programs {
	struct offcpu_bpf *skeleton;
	struct attach_points *attach_points;
	struct raw_rule_bucket *rules;
	struct raw_cpu *cpus;
	int cpu_count;
	int types_fd;
	bool compat;
};

MUST_CHECK struct error *bpf_failure(int errnum, const char *action);
