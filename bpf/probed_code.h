/* While the kernel handles a probe, the thread's registers do not say where it really is. */
#pragma once

#include "registers.h"

/* The addresses at which our probes have fired, each mixed with its address space. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u8);
} probed SEC(".maps");

static __always_inline bool is_probed(__u64 address, __u64 space)
{
	__u64 key = address ^ space;

	return bpf_map_lookup_elem(&probed, &key);
}

static __always_inline void note_probed(__u64 address, __u64 space)
{
	__u64 key = address ^ space;
	__u8 yes = true;

	if (PC_GAIN_AT_TRAP && !is_probed(address, space))
		bpf_map_update_elem(&probed, &key, &yes, 0);
}

/* What a return probe puts in the place of the return address. */
static __always_inline __u64 trampoline_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->utask)
		       ? BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr)
		       : 0;
}

static __always_inline __u64 unprobed_pc(struct task_struct *task, __u64 pc, __u64 space)
{
	enum {
		INSTRUCTION_BYTES_MOST = 15
	};

	if (!options.has_spans || !bpf_core_field_exists(task->utask))
		return pc;

	/* The probed instruction is run from a copy. The pc is there before the probe is active. */
	__u64 copy = BPF_CORE_READ(task, utask, xol_vaddr);

	if (copy && pc - copy <= INSTRUCTION_BYTES_MOST)
		return BPF_CORE_READ(task, utask, vaddr) + (pc - copy);
	if (BPF_CORE_READ(task, utask, active_uprobe))
		return pc;
	/* The trap has left the pc past the probe. So has a push there that the kernel has already
	 * carried out, but then the stack is no longer aligned as at a function's entry or exit. */
	if (PC_GAIN_AT_TRAP && user_registers(task)->sp % 16 == SP_GAIN_AT_RETURN &&
	    is_probed(pc - PC_GAIN_AT_TRAP, space))
		return pc - PC_GAIN_AT_TRAP;
	return pc;
}
