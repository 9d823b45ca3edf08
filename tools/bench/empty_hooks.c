/* The least that any profiler on these hooks can cost: attaches a BPF program that does nothing to
 * each tracepoint named, as tp_btf, says "attached", and stays until a signal ends it. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* These return a descriptor or a negative errno. */
static int load_empty(enum bpf_prog_type type, const struct bpf_prog_load_opts *options)
{
	static const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(type, "empty", "GPL", return_zero,
			     sizeof(return_zero) / sizeof(*return_zero), options);
}

static int attach_to_tracepoint(const char *tracepoint)
{
	int type = libbpf_find_vmlinux_btf_id(tracepoint, BPF_TRACE_RAW_TP);

	if (type < 0)
		return type;

	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP,
		    .attach_btf_id = type);
	int program = load_empty(BPF_PROG_TYPE_TRACING, &options);

	return program < 0 ? program : bpf_raw_tracepoint_open(NULL, program);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		int link = attach_to_tracepoint(argv[i]);

		if (link < 0) {
			fprintf(stderr, "cannot attach to %s: %s\n", argv[i], strerror(-link));
			return 1;
		}
	}
	fputs("attached\n", stderr);
	pause();
	return 0;
}
