/* What HotSpot's walker and its reader tell each other. Include the __uN types first. */
#pragma once

enum {
	JVM_HEAPS_MAX = 3,
	JVM_HEADER_BYTES = 352, /* of the largest nmethod */
	JVM_CAUSE_BYTES = 48,
	JVM_COMPILE_ID_MASK = 0x7fff,
	JVM_BCP_MASK = 0x3ffff,
	JVM_UNLOADED_MASK = 0x7fffffff,
};

/* A raw_managed_frame's check is its generation: the count of classes unloaded so far, after which
 * another Method may lie in the place of one. The code of a compiled frame is its address, and the
 * position holds its compile id. An interpreted one has its Method and its bytecode pointer. */
enum jvm_position {
	JVM_AT_RETURN = 1 << 29,
	JVM_INTERPRETED = 1 << 30,
};

/* In words from the frame pointer. */
enum jvm_slot {
	JVM_SLOT_RETURN = 1,
	JVM_SLOT_LINK = 0,
	JVM_SLOT_SENDER_SP = -1,
	JVM_SLOT_LAST_SP = -2,
	JVM_SLOT_METHOD = -3,
	JVM_SLOT_BCP = -8,
};

struct jvm_heap {
	__u64 start, end, segment_map;
};

/* Offsets of fields, and addresses of variables. */
struct jvm_layout {
	__u64 code_start, code_size;
	struct jvm_heap heaps[JVM_HEAPS_MAX];
	__u64 interpreter, interpreter_size, call_stub_return;
	__u64 unloaded_classes;
	__u64 oop_base;
	__u64 pause_begin, pause_end, pause_type, pause_request, gc_cause; /* 0 if unknown */
	__u16 segment_shift, block_header_size, nmethod_size;
	__u16 header_size, frame_size, frame_complete, code_begin, stubs;
	__u16 compile_id, deopt_handler, deopt_mh_handler, original_pc;
	__u16 thread_size, thread_object, pending_monitor, monitor_object, park_blocker;
	__u16 klass, mirrored_klass;
	__s16 call_wrapper;
	__u8 has_relative_blobs; /* they hold offsets where earlier versions hold addresses */
	__u8 has_narrow_oops, has_colored_oops, oop_shift;
};

/* A lock's address is that of the ObjectMonitor, or of the object that the thread is parked on. Its
 * details are the class from the object's header, and, were the object a Class, the class that it
 * stands for. The latter has this bit too. */
enum {
	JVM_IS_MONITOR = 1
};

enum jvm_witness {
	JVM_REQUESTER,
	JVM_VM_THREAD,
	JVM_VM_THREAD_WAKING
};

/* The latest safepoint, as a thread sees it. It is under way if it ends before it begins. */
struct jvm_safepoint {
	__u64 begin_ns, end_ns;
	__u64 request; /* the VM_Operation, which lies on its requester's stack */
	__u32 type, witness;
	char gc_cause[JVM_CAUSE_BYTES];
};
