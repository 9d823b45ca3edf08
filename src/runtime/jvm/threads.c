#include "runtime/jvm/threads.h"

#include "runtime/jvm/metadata.h"

static void find_object_layout(struct hotspot *hotspot, struct memory *memory)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct jvm_layout *layout = &hotspot->layout;

	layout->has_narrow_oops = vm_flag(vm, memory, "UseCompressedOops");
	layout->has_colored_oops = vm_flag(vm, memory, "UseZGC") &&
				   (hotspot->version > 21 || vm_flag(vm, memory, "ZGenerational"));
	layout->oop_base = read_u64(memory, vm->oop_base);
	layout->oop_shift = read_u32(memory, vm->oop_shift);
	layout->mirrored_klass = read_u32(memory, vm->mirrored_klass);
	hotspot->has_narrow_klasses = vm_flag(vm, memory, "UseCompressedClassPointers");
	hotspot->has_compact_headers = vm_flag(vm, memory, "UseCompactObjectHeaders");
	hotspot->klass_base = read_u64(memory, vm->klass_base);
	hotspot->klass_shift = read_u32(memory, vm->klass_shift) % 64;
	layout->klass = hotspot->has_compact_headers ? 0 : vm->object_klass;
	/* An array's length comes right after the header. */
	hotspot->array_length = hotspot->has_compact_headers
					? 8
					: vm->object_klass + (hotspot->has_narrow_klasses ? 4 : 8);
}

bool jvm_threads_init(struct hotspot *hotspot, struct memory *memory)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct jvm_layout *layout = &hotspot->layout;
	uint64_t thread = read_u64(memory, vm->thread_klass);
	uint64_t string = read_u64(memory, vm->string_klass);

	find_object_layout(hotspot, memory);
	layout->thread_size = vm->thread_size;
	layout->thread_object = vm->thread_object;
	layout->pending_monitor = vm->thread_monitor;
	layout->monitor_object = vm->monitor_object;
	layout->park_blocker = klass_field(hotspot, memory, thread, "parkBlocker");
	hotspot->thread_name = klass_field(hotspot, memory, thread, "name");
	hotspot->thread_address = klass_field(hotspot, memory, thread, "eetop");
	hotspot->string_bytes = klass_field(hotspot, memory, string, "value");
	hotspot->string_coder = klass_field(hotspot, memory, string, "coder");
	return hotspot->thread_name && hotspot->string_bytes;
}

void jvm_threads_forget(struct hotspot *hotspot)
{
	map_for_each(entry, &hotspot->threads)
		free(entry->pointer);
	map_deinit(&hotspot->threads);
}
