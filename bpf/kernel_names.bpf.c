/* Not hooks: the recorder runs these itself, to use the kernel's own look-up of symbols. They are
 * an object apart, so that a kernel which refuses them can still record. */
#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

/* Each program reads one of these and writes the other. */
__u64 address;
char text[1024];

SEC("syscall")
int offcpu_describe(void *context)
{
	static const char format[] = "%pS";
	__u64 argument = address;

	return bpf_snprintf(text, sizeof(text), format, &argument, sizeof(argument)) <= 0;
}

/* The helper refuses whoever /proc/kallsyms would hide addresses from. */
SEC("syscall")
int offcpu_find(void *context)
{
	return bpf_kallsyms_lookup_name(text, sizeof(text), 0, &address) != 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
