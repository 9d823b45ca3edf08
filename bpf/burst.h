/* A burst is the running that follows a sleep. The sampling timer's interrupt ends any sleep that
 * is within its slack, so it misses the beginnings of bursts. These are timed exactly, in parts,
 * and each sample names its part, so that a reader can weigh it. */
#pragma once

#include "maps.h"

/* 16 us, 66 us, 262 us, 1 ms. */
static __always_inline __u64 burst_part_end_ns(int part)
{
	return 1ULL << (14 + 2 * part);
}

/* While it runs, its kernel_state is still that of its last wait. */
static __always_inline bool is_in_burst(const struct raw_account *account)
{
	return control.times_bursts && account->kernel_state;
}

static __always_inline void burst_end(struct raw_account *account, __u64 length_ns)
{
	__u64 start_ns = 0;

	if (!is_in_burst(account))
		return;
	for (int part = 0; part < RAW_BURST_PARTS && start_ns < length_ns; part++) {
		__u64 end_ns = burst_part_end_ns(part);

		account->burst_ns[part] += (length_ns < end_ns ? length_ns : end_ns) - start_ns;
		start_ns = end_ns;
	}
}

/* From 1, or 0 for none. */
static __always_inline __u64 burst_part_at(const struct raw_account *account, __u64 now_ns)
{
	if (!is_in_burst(account))
		return 0;
	for (int part = 0; part < RAW_BURST_PARTS; part++)
		if (now_ns - account->since_ns < burst_part_end_ns(part))
			return part + 1;
	return 0;
}
