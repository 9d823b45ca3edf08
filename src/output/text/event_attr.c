#include "output/text/event_attr.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

/* By bit. */
static const char *const sample_names[] = {
	"IP",
	"TID",
	"TIME",
	"ADDR",
	"READ",
	"CALLCHAIN",
	"ID",
	"CPU",
	"PERIOD",
	"STREAM_ID",
	"RAW",
	"BRANCH_STACK",
	"REGS_USER",
	"STACK_USER",
	"WEIGHT",
	"DATA_SRC",
	"IDENTIFIER",
	"TRANSACTION",
	"REGS_INTR",
	"PHYS_ADDR",
	"AUX",
	"CGROUP",
	"DATA_PAGE_SIZE",
	"CODE_PAGE_SIZE",
	"WEIGHT_STRUCT",
};
static const char *const read_names[] = { "TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP",
					  "LOST" };

static void print_bits(FILE *out, const char *label, uint64_t bits, const char *const *names,
		       size_t name_count)
{
	const char *separator = "";

	if (bits)
		fprintf(out, ", %s: ", label);
	for (; bits; bits &= bits - 1, separator = "|") {
		size_t bit = __builtin_ctzll(bits);

		if (bit < name_count)
			fprintf(out, "%s%s", separator, names[bit]);
		else
			fprintf(out, "%s0x%" PRIx64, separator, UINT64_C(1) << bit);
	}
}

static void print_number(FILE *out, const char *label, uint64_t value)
{
	if (value)
		fprintf(out, ", %s: %" PRIu64, label, value);
}

static void print_hex(FILE *out, const char *label, uint64_t value)
{
	if (value)
		fprintf(out, ", %s: 0x%" PRIx64, label, value);
}

#define NUMBER(member) print_number(out, #member, attr->member)
#define HEX(member) print_hex(out, #member, attr->member)

static void print_flags(FILE *out, const struct perf_event_attr *attr)
{
	NUMBER(disabled), NUMBER(inherit), NUMBER(pinned), NUMBER(exclusive);
	NUMBER(exclude_user), NUMBER(exclude_kernel), NUMBER(exclude_hv), NUMBER(exclude_idle);
	NUMBER(mmap), NUMBER(comm), NUMBER(freq), NUMBER(inherit_stat), NUMBER(enable_on_exec);
	NUMBER(task), NUMBER(watermark), NUMBER(precise_ip), NUMBER(mmap_data);
	NUMBER(sample_id_all), NUMBER(exclude_host), NUMBER(exclude_guest);
	NUMBER(exclude_callchain_kernel), NUMBER(exclude_callchain_user), NUMBER(mmap2);
	NUMBER(comm_exec), NUMBER(use_clockid), NUMBER(context_switch), NUMBER(write_backward);
	NUMBER(namespaces), NUMBER(ksymbol), NUMBER(bpf_event), NUMBER(aux_output), NUMBER(cgroup);
	NUMBER(text_poke), NUMBER(build_id), NUMBER(inherit_thread), NUMBER(remove_on_exec);
	NUMBER(sigtrap);
}

static void print_attr(FILE *out, const struct perf_event_attr *attr)
{
	fprintf(out, "type: %u, size: %u, config: 0x%" PRIx64, attr->type, attr->size,
		(uint64_t)attr->config);
	print_number(out, "{ sample_period, sample_freq }", attr->sample_period);
	print_bits(out, "sample_type", attr->sample_type, sample_names, ARRAY_SIZE(sample_names));
	print_bits(out, "read_format", attr->read_format, read_names, ARRAY_SIZE(read_names));
	print_flags(out, attr);
	print_number(out, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
	NUMBER(bp_type);
	print_hex(out, "{ bp_addr, config1 }", attr->config1);
	print_hex(out, "{ bp_len, config2 }", attr->config2);
	HEX(branch_sample_type), HEX(sample_regs_user), NUMBER(sample_stack_user);
	NUMBER(clockid), HEX(sample_regs_intr), NUMBER(aux_watermark), NUMBER(sample_max_stack);
}

void event_attr_print(FILE *out, const struct record_event *event)
{
	struct perf_event_attr attr = { 0 };

	memcpy(&attr, event->attr, MIN(event->attr_size, sizeof(attr)));
	print_attr(out, &attr);
}
