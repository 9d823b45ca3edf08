/* The layout of HotSpot's own structures, from the tables that it exports for debuggers. */
#pragma once

#include "runtime/reader.h"

/* Each entry: its name here, the first and last version that need it, and its names there. That is
 * "Type::field" for an offset or a static's address, "Type" for a size, or a constant's name. */
/* clang-format off */
#define VM_ENTRIES(X) \
	X(version, 0, 99, "Abstract_VM_Version::_vm_major_version") \
	X(flags, 17, 25, "JVMFlag::flags") \
	X(flag_count, 17, 25, "JVMFlag::numFlags") \
	X(flag_size, 17, 25, "JVMFlag") \
	X(flag_name, 17, 25, "JVMFlag::_name") \
	X(flag_value, 17, 25, "JVMFlag::_addr") \
	X(counters, 17, 25, "PerfMemory::_prologue") \
	X(counters_first, 17, 25, "PerfDataPrologue::entry_offset") \
	X(counters_count, 17, 25, "PerfDataPrologue::num_entries") \
	X(counter_size, 17, 25, "PerfDataEntry::entry_length") \
	X(counter_name, 17, 25, "PerfDataEntry::name_offset") \
	X(counter_value, 17, 25, "PerfDataEntry::data_offset") \
	X(java_heap, 17, 25, "Universe::_collectedHeap") \
	X(java_heap_collections, 17, 25, "CollectedHeap::_total_collections") \
	X(list_length, 17, 25, "GrowableArrayBase::_len") \
	X(list_items, 17, 25, "GrowableArray<int>::_data") \
	X(code_heaps, 17, 25, "CodeCache::_heaps") \
	X(code_low, 17, 25, "CodeCache::_low_bound") \
	X(code_high, 17, 25, "CodeCache::_high_bound") \
	X(heap_memory, 17, 25, "CodeHeap::_memory") \
	X(heap_segment_map, 17, 25, "CodeHeap::_segmap") \
	X(heap_segment_shift, 17, 25, "CodeHeap::_log2_segment_size") \
	X(space_low, 17, 25, "VirtualSpace::_low_boundary") \
	X(space_high, 17, 25, "VirtualSpace::_high_boundary") \
	X(block_size, 17, 25, "HeapBlock") \
	X(block_used, 17, 25, "HeapBlock::Header::_used") \
	X(interpreter, 17, 25, "AbstractInterpreter::_code") \
	X(queue_buffer, 17, 25, "StubQueue::_stub_buffer") \
	X(queue_limit, 17, 25, "StubQueue::_buffer_limit") \
	X(call_stub_return, 17, 25, "StubRoutines::_call_stub_return_address") \
	X(call_wrapper_slot, 17, 25, "frame::entry_frame_call_wrapper_offset") \
	X(blob_name, 17, 25, "CodeBlob::_name") \
	X(blob_size, 17, 25, "CodeBlob::_size") \
	X(blob_header_size, 17, 25, "CodeBlob::_header_size") \
	X(blob_frame_size, 17, 25, "CodeBlob::_frame_size") \
	X(blob_frame_complete, 17, 25, "CodeBlob::_frame_complete_offset") \
	X(blob_code, 17, 25, "CodeBlob::_code_begin", "CodeBlob::_code_offset") \
	X(blob_mutable, 25, 25, "CodeBlob::_mutable_data") \
	X(blob_mutable_size, 25, 25, "CodeBlob::_mutable_data_size") \
	X(blob_relocation_size, 25, 25, "CodeBlob::_relocation_size") \
	X(nmethod_size, 17, 25, "nmethod") \
	X(nmethod_method, 17, 25, "CompiledMethod::_method", "nmethod::_method") \
	X(nmethod_id, 17, 25, "nmethod::_compile_id") \
	X(nmethod_stubs, 17, 25, "nmethod::_stub_offset") \
	X(nmethod_original_pc, 17, 25, "nmethod::_orig_pc_offset") \
	X(nmethod_deopt, 17, 25, "CompiledMethod::_deopt_handler_begin", \
	  "nmethod::_deopt_handler_offset") \
	X(nmethod_deopt_mh, 17, 25, "CompiledMethod::_deopt_mh_handler_begin", \
	  "nmethod::_deopt_mh_handler_offset") \
	X(nmethod_scopes, 17, 25, "CompiledMethod::_scopes_data_begin", \
	  "nmethod::_scopes_data_offset") \
	X(nmethod_sites, 17, 25, "nmethod::_scopes_pcs_offset") \
	X(nmethod_dependencies, 17, 21, "nmethod::_dependencies_offset") \
	X(nmethod_metadata, 17, 21, "nmethod::_metadata_offset") \
	X(nmethod_immutable, 25, 25, "nmethod::_immutable_data") \
	X(nmethod_immutable_size, 25, 25, "nmethod::_immutable_data_size") \
	X(site_size, 17, 25, "PcDesc") \
	X(site_pc, 17, 25, "PcDesc::_pc_offset") \
	X(site_scope, 17, 25, "PcDesc::_scope_decode_offset") \
	X(method_body, 17, 25, "Method::_constMethod") \
	X(body_size, 17, 25, "ConstMethod") \
	X(body_words, 17, 25, "ConstMethod::_constMethod_size") \
	X(body_pool, 17, 25, "ConstMethod::_constants") \
	X(body_code_size, 17, 25, "ConstMethod::_code_size") \
	X(body_name, 17, 25, "ConstMethod::_name_index") \
	X(body_flags, 17, 25, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
	X(body_has_lines, 17, 25, "ConstMethod::_has_linenumber_table", \
	  "ConstMethodFlags::_misc_has_linenumber_table") \
	X(pool_size, 17, 25, "ConstantPool") \
	X(pool_length, 17, 25, "ConstantPool::_length") \
	X(pool_holder, 17, 25, "ConstantPool::_pool_holder") \
	X(pool_file, 17, 25, "ConstantPool::_source_file_name_index") \
	X(symbol_length, 17, 25, "Symbol::_length") \
	X(symbol_text, 17, 25, "Symbol::_body") \
	X(klass_name, 17, 25, "Klass::_name") \
	X(klass_super, 17, 25, "Klass::_super") \
	X(klass_layout, 17, 25, "Klass::_layout_helper") \
	X(klass_header_shift, 17, 25, "Klass::_lh_header_size_shift") \
	X(klass_pool, 17, 25, "InstanceKlass::_constants") \
	X(klass_fields, 17, 25, "InstanceKlass::_fields", "InstanceKlass::_fieldinfo_stream") \
	X(klass_field_count, 17, 17, "InstanceKlass::_java_fields_count") \
	X(array_length, 17, 25, "Array<int>::_length") \
	X(array_items, 17, 25, "Array<u1>::_data") \
	X(field_slots, 17, 17, "FieldInfo::field_slots") \
	X(field_name_slot, 17, 17, "FieldInfo::name_index_offset") \
	X(field_offset_slot, 17, 17, "FieldInfo::low_packed_offset") \
	X(field_tag_bits, 17, 17, "FIELDINFO_TAG_SIZE") \
	X(field_initialized_bit, 21, 25, "FieldInfo::FieldFlags::_ff_initialized") \
	X(field_generic_bit, 21, 25, "FieldInfo::FieldFlags::_ff_generic") \
	X(field_contended_bit, 21, 25, "FieldInfo::FieldFlags::_ff_contended") \
	X(object_klass, 17, 25, "oopDesc::_metadata._klass") \
	X(mark_klass_shift, 25, 25, "markWord::klass_shift") \
	X(mirrored_klass, 17, 25, "java_lang_Class::_klass_offset") \
	X(oop_base, 17, 25, "CompressedOops::_narrow_oop._base", "CompressedOops::_base") \
	X(oop_shift, 17, 25, "CompressedOops::_narrow_oop._shift", "CompressedOops::_shift") \
	X(klass_base, 17, 25, "CompressedKlassPointers::_narrow_klass._base", \
	  "CompressedKlassPointers::_base") \
	X(klass_shift, 17, 25, "CompressedKlassPointers::_narrow_klass._shift", \
	  "CompressedKlassPointers::_shift") \
	X(string_klass, 17, 25, "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]") \
	X(thread_klass, 17, 25, "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]") \
	X(threads, 17, 25, "ThreadsSMRSupport::_java_thread_list") \
	X(threads_length, 17, 25, "ThreadsList::_length") \
	X(threads_items, 17, 25, "ThreadsList::_threads") \
	X(thread_size, 17, 25, "JavaThread") \
	X(thread_object, 17, 25, "JavaThread::_threadObj") \
	X(thread_os, 17, 25, "JavaThread::_osthread", "Thread::_osthread") \
	X(thread_stack_top, 17, 25, "JavaThread::_stack_base") \
	X(thread_stack_size, 17, 25, "JavaThread::_stack_size") \
	X(thread_monitor, 17, 25, "JavaThread::_current_pending_monitor") \
	X(thread_owner_id, 25, 25, "JavaThread::_monitor_owner_id") \
	X(thread_locks, 21, 25, "JavaThread::_lock_stack") \
	X(locks_top, 21, 25, "LockStack::_top") \
	X(locks_base, 21, 25, "LockStack::_base[0]") \
	X(os_thread_id, 17, 25, "OSThread::_thread_id") \
	X(os_pthread, 17, 25, "OSThread::_pthread_id") \
	X(monitor_object, 17, 25, "ObjectMonitor::_object") \
	X(monitor_owner, 17, 25, "ObjectMonitor::_owner")
/* clang-format on */

struct vm_structs {
#define MEMBER(name, ...) uint64_t name;
	VM_ENTRIES(MEMBER)
#undef MEMBER
};

/* Sets *version, if it can be told. */
enum attach_result vm_structs_read(const struct runtime_file *file, struct memory *memory,
				   struct vm_structs *structs, uint32_t *version);

/* An option such as "UseZGC". False if this version has none of that name. */
bool vm_flag(const struct vm_structs *structs, struct memory *memory, const char *name);
/* Where the value of one of jstat's counters lies. 0 if there is none. */
uint64_t vm_counter(const struct vm_structs *structs, struct memory *memory, const char *name);
