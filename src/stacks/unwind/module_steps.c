#include "stacks/unwind/module_steps.h"

#include "stacks/elf/go_table.h"
#include "stacks/elf/plt.h"
#include "stacks/elf/symbol_table.h"
#include "stacks/unwind/cfi.h"
#include "stacks/unwind/inferred_step.h"

struct code module_code(const struct module_file *module, uint64_t pc, bool returns)
{
	const GElf_Phdr *segment = elf_file_segment_at(module->file, pc - returns);

	if (!segment)
		return (struct code){ .returns = returns };
	return (struct code){ elf_file_bytes_at(module->file, segment->p_vaddr),
			      pc - segment->p_vaddr, returns };
}

static bool plt_step(const struct elf_file *file, uint64_t pc, struct step *step)
{
	struct plt plt;

	if (!plt_find(file, pc, &plt))
		return false;
	arch_plt_step((struct code){ plt.code, pc - plt.address, false }, plt.has_header, step);
	return true;
}

/* The dynamic loader's _start has no CFI to say that it is the outermost. Old linkers give every
 * library an entry point, so it counts only in programs and in files that need no other. */
static bool is_in_entry_code(struct module_file *module, uint64_t address)
{
	const struct elf_file *file = module->file;
	uint64_t entry = file->header.e_entry;

	if (!entry || address - entry >= arch_entry_size(elf_file_bytes_at(file, entry)) ||
	    address >= elf_file_next_function(file, entry))
		return false;
	return file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
	       !elf_file_dynamic_string(file, DT_NEEDED, 0).size;
}

/* Go's linker makes CFI too, but only its own table knows where stacks begin and switch. */
static bool go_step(struct module_file *module, uint64_t address, struct code code,
		    struct step *step)
{
	bool returns = code.returns;
	const struct go_table *table = module_go_table(module);
	struct go_frame frame;

	if (!table || !go_table_frame(table, address, &frame))
		return false;
	arch_go_step(frame.size, returns, step);
	switch (frame.kind) {
	case GO_FRAME_OUTERMOST:
		step->kind = STEP_OUTERMOST;
		break;
	case GO_FRAME_NEW_STACK:
		step->kind = returns ? STEP_OUTERMOST : STEP_UNKNOWN;
		break;
	case GO_FRAME_SWITCHES:
		step->kind = STEP_GO_SWITCH;
		break;
	case GO_FRAME_GROWS:
		step->kind = STEP_GO_GROW;
		break;
	case GO_FRAME_CALLBACK:
		step->kind = STEP_GO_CALLBACK;
		break;
	case GO_FRAME_MOVES_SP:
		/* For the vDSO's callers. Unlike the register that their code uses, this makes a
		 * rule. */
		if (returns && frame.size && !ARCH_HAS_LINK_REGISTER) {
			arch_frame_pointer_step(step);
			step->kind = STEP_EXACT;
			break;
		}
		__attribute__((fallthrough));
	case GO_FRAME_FOREIGN:
		if (!infer_step_from_return(code, (struct function_bounds){ .end = SIZE_MAX },
					    step))
			*step = (struct step){ .kind = STEP_UNKNOWN };
		break;
	case GO_FRAME_CLONE:
		step->kind = returns ? STEP_OUTERMOST : STEP_AFTER_CLONE;
		break;
	case GO_FRAME_PLAIN:
	case GO_FRAME_INJECTED:
		step->interrupts = frame.kind == GO_FRAME_INJECTED;
	}
	return true;
}

static struct function_bounds bounds_at(const struct symbol_table *functions, uint64_t address,
					uint64_t code_address)
{
	struct symbol symbol;

	if (!symbol_table_find(functions, address, &symbol))
		return (struct function_bounds){ 0 };

	AUTO_FREE char *name = symbol.name;
	size_t start = symbol.address - code_address;

	if (!symbol.size || symbol.address < code_address)
		return (struct function_bounds){ 0 };
	return (struct function_bounds){ .start = start,
					 .end = start + symbol.size,
					 .is_called = !strstr(name, ".cold") };
}

void module_step(struct module_file *module, uint64_t pc, bool returns, struct step *step)
{
	uint64_t address = pc - returns;

	*step = (struct step){ .kind = STEP_UNKNOWN };
	if (!elf_file_is_native(module->file))
		return;

	struct code code = module_code(module, pc, returns);

	/* The tables of clone() hold only for the parent. */
	if (arch_trampoline_step(code, step) || arch_clone_step(code, step) ||
	    go_step(module, address, code, step) ||
	    cfi_step(module_eh_frame(module), address, step))
		return;
	if (!returns && plt_step(module->file, pc, step))
		return;
	if (is_in_entry_code(module, address)) {
		step->kind = STEP_OUTERMOST;
		return;
	}
	if (cfi_step(module_debug_frame(module), address, step))
		return;
	/* V8's built-in code is part of its file, but has the frames of generated code. */
	if (module->runtime != RUNTIME_V8)
		infer_step(code, bounds_at(module_functions(module), address, pc - code.pc), step);
	else if (!arch_evident_step(code, step))
		arch_frame_pointer_step(step);
}
