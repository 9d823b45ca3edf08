#!/bin/sh -e
# Makes offcpu take this kernel for Linux 5.15, by mounting a copy of its BTF with other names.
# The kernel itself goes by offsets and numbers, which stay.

btf=/sys/kernel/btf/vmlinux copy=${1:?usage: compat.sh FILE}

rename() {
	offset=$(awk -v name="$1" '$2 == name { found = $1 } END { print found }' "$copy.names")
	printf '%s\0' "$2" | dd of="$copy" bs=1 seek="${offset:?no $1}" conv=notrunc 2>/dev/null
}

if [ ! -e "$copy" ]; then
	cat $btf >"$copy"
	strings -n 3 -t d "$copy" | grep -E '(cpu|_loop|_alloc|_user_task)$' >"$copy.names"
	rename BPF_FUNC_loop gone
	rename BPF_FUNC_copy_from_user_task gone
	rename bpf_mem_alloc gone
	# The task's CPU was in task_struct then, not in thread_info. wake_cpu has the same value.
	rename cpu CPU
	rename wake_cpu cpu
fi
mount --bind "$copy" $btf
