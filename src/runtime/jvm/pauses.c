#include "runtime/jvm/pauses.h"

#include "base/text.h"
#include "base/units.h"
#include "runtime/jvm/threads.h"

/* The tables for debuggers leave these out, so they come from the library's symbols. */
void jvm_pauses_init(struct hotspot *hotspot, const struct runtime_file *file,
		     struct memory *memory)
{
	struct jvm_layout *layout = &hotspot->layout;

	layout->pause_begin =
		file->symbol(file, "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE", NULL);
	layout->pause_end =
		file->symbol(file, "_ZN16SafepointTracing27_last_safepoint_end_time_nsE", NULL);
	layout->pause_type = file->symbol(file, "_ZN16SafepointTracing13_current_typeE", NULL);
	layout->pause_request = file->symbol(file, "_ZN8VMThread18_next_vm_operationE", NULL);
	layout->gc_cause = vm_counter(&hotspot->vm, memory, "sun.gc.lastCause");
	hotspot->operation_names =
		file->symbol(file, "_ZN12VM_Operation6_namesE", &hotspot->operation_bytes);
}
