#include "record/bpf/features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/memory.h"
#include "record/bpf/kernel_btf.h"
#include "record/common/capabilities.h"
#include "record/common/kernel_file.h"
#include "stacks/unwind/arch.h"

#define NEWER_KERNEL "offcpu needs Linux 5.15 or later, or 5.18 on arm64"

struct error *features_test_btf(const struct kernel_btf *btf)
{
	if (btf)
		return NULL;
	if (access("/sys/kernel", F_OK) != 0)
		return error_new("the kernel's BTF is out of reach; mount sysfs on /sys");
	if (access(KERNEL_BTF_PATH, F_OK) == 0)
		return error_new("the kernel's BTF in " KERNEL_BTF_PATH " cannot be read; check "
				 "its permissions, or use a newer offcpu");
	return error_new("this kernel has no BTF (" KERNEL_BTF_PATH " is missing); boot one built "
			 "with CONFIG_DEBUG_INFO_BTF=y, as the distributions' kernels are");
}

static const struct btf_type *find_type(const struct kernel_btf *btf, const char *name, int kind)
{
	uint32_t id = kernel_btf_find(btf, kind, name);

	return id ? kernel_btf_type(btf, id) : NULL;
}

/* Without the list of them, it is left to the verifier. */
static bool has_helper(const struct kernel_btf *btf, const char *name)
{
	const struct btf_type *type = find_type(btf, "bpf_func_id", BTF_KIND_ENUM);

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(kernel_btf_string(btf, btf_enum(type)[i].name_off), name))
			return true;
	return !type;
}

static bool switch_has_prev_state(const struct kernel_btf *btf)
{
	enum {
		PARAMETER_COUNT = 5 /* the tracepoint's own data, preempt, prev, next, prev_state */
	};
	const struct btf_type *type = find_type(btf, "btf_trace_sched_switch", BTF_KIND_TYPEDEF);

	while (type && (btf_is_typedef(type) || btf_is_ptr(type)))
		type = kernel_btf_type(btf, type->type);
	return type && btf_is_func_proto(type) && btf_vlen(type) >= PARAMETER_COUNT;
}

bool features_needs_compat(const struct kernel_btf *btf)
{
	return !has_helper(btf, "BPF_FUNC_loop") || !switch_has_prev_state(btf);
}

bool features_has_tracepoint(const struct kernel_btf *btf, const char *name)
{
	AUTO_FREE char *type = xasprintf("btf_trace_%s", name);

	return find_type(btf, type, BTF_KIND_TYPEDEF);
}

bool features_has_exit_tracepoint(const struct kernel_btf *btf)
{
	return features_has_tracepoint(btf, "sched_exit_tp");
}

bool features_allocates_in_hooks(const struct kernel_btf *btf)
{
	/* PREEMPT_RT refills the allocator's small reserve only at the next tick. */
	return find_type(btf, "bpf_mem_alloc", BTF_KIND_STRUCT) &&
	       !find_type(btf, "rt_spin_lock", BTF_KIND_FUNC);
}

bool features_has_tail_calls_in_functions(const struct kernel_btf *btf)
{
	/* arm64 got them in Linux 6.0, as it did this helper. */
	return !ARCH_HAS_LINK_REGISTER || has_helper(btf, "BPF_FUNC_tcp_raw_gen_syncookie_ipv4");
}

bool features_copies_from_tasks(const struct kernel_btf *btf)
{
	return has_helper(btf, "BPF_FUNC_copy_from_user_task");
}

static bool has_member(const struct kernel_btf *btf, const char *name, const char *member)
{
	const struct btf_type *type = find_type(btf, name, BTF_KIND_STRUCT);

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(kernel_btf_string(btf, btf_members(type)[i].name_off), member))
			return true;
	return false;
}

struct error *features_require_task_counters(const struct kernel_btf *btf)
{
	if (has_member(btf, "sched_info", "run_delay") && has_member(btf, "cfs_rq", "rq"))
		return NULL;
	return error_new("--sample-only needs a kernel built with CONFIG_SCHED_INFO and "
			 "CONFIG_FAIR_GROUP_SCHED; record without it");
}

static const char *first_missing(const struct kernel_btf *btf)
{
	static const struct {
		const char *helper, *description;
	} helpers[] = {
		{ .helper = "BPF_FUNC_get_task_stack", .description = "BPF task iterators" },
		{ .helper = "BPF_FUNC_for_each_map_elem", .description = "BPF callbacks" },
		{ .helper = "BPF_FUNC_task_pt_regs", .description = "bpf_task_pt_regs" },
		{ .helper = "BPF_FUNC_get_attach_cookie", .description = "BPF cookies" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (!has_helper(btf, helpers[i].helper))
			return helpers[i].description;
	return NULL;
}

struct error *features_test_kernel(const struct kernel_btf *btf)
{
	const char *missing = first_missing(btf);
	struct utsname system = { 0 };

	if (!missing)
		return NULL;
	uname(&system);
	return error_new("this kernel (%s) is too old, as it lacks %s; " NEWER_KERNEL,
			 system.release, missing);
}

static struct error *explain_refusal(void)
{
	bool admin = capability_held(CAP_SYS_ADMIN);
	bool bpf = admin || capability_held(CAP_BPF);
	bool perfmon = admin || capability_held(CAP_PERFMON);

	if (bpf && perfmon)
		return error_new(
			"not permitted, in spite of the capabilities: a user namespace, "
			"seccomp or a security module forbids BPF; run as root on the host "
			"or in a privileged container");
	return error_new("not permitted without %s%s%s. Run as root", bpf ? "" : "CAP_BPF",
			 bpf || perfmon ? "" : " and ", perfmon ? "" : "CAP_PERFMON");
}

static bool kernel_memory_is_secret(void)
{
	AUTO_FREE char *modes = NULL;

	error_destroy(kernel_file_read_line("/sys/kernel/security/lockdown", &modes));
	return modes && strstr(modes, "[confidentiality]");
}

/* Loads a tracing program, which takes the same privilege as ours, with an atomic exchange. */
struct error *features_test_bpf(void)
{
	const struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_STX | BPF_MEM | BPF_DW,
		  .dst_reg = BPF_REG_10,
		  .src_reg = BPF_REG_0,
		  .off = -8 },
		{ .code = BPF_STX | BPF_ATOMIC | BPF_DW,
		  .dst_reg = BPF_REG_10,
		  .src_reg = BPF_REG_0,
		  .off = -8,
		  .imm = BPF_XCHG },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", program,
					  ARRAY_SIZE(program), NULL);

	if (fd == -EPERM || fd == -EACCES) {
		struct error *error = explain_refusal();

		error->errnum = EPERM;
		return error;
	}
	if (fd == -ENOSYS)
		return error_new("this kernel or container has no bpf system call; boot a kernel "
				 "built with CONFIG_BPF_SYSCALL=y");
	if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM)
		return error_os(-fd, "the kernel refused a tiny program");
	if (fd < 0)
		return error_new(
			"this kernel lacks BPF atomics or BPF on perf events; " NEWER_KERNEL
			", built with CONFIG_BPF_EVENTS=y");
	if (kernel_memory_is_secret())
		return error_new("the kernel's lockdown forbids BPF to read its memory; boot with "
				 "lockdown=integrity rather than confidentiality");
	return NULL;
}

bool features_has_counter_times(void)
{
	const struct bpf_insn program[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	/* The call has no arguments, so it fails either way: with EINVAL for an unknown helper. */
	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", program,
			     ARRAY_SIZE(program), NULL) != -EINVAL;
}

struct error *features_require(const struct kernel_btf *btf)
{
	TRY(error_wrap(features_test_btf(btf), "cannot record"));
	TRY(error_wrap(features_test_kernel(btf), "cannot record"));

	struct error *error = features_test_bpf();

	if (error && error->errnum == EPERM) {
		struct error *with_hint = error_new("%s, or see `offcpu check`", error->message);

		error_destroy(error);
		error = with_hint;
	}
	return error_wrap(error, "cannot load BPF programs");
}
