/* What a frame means, as the recording keeps it. The numbers are on disk: only ever append. */
#pragma once

#include <stdint.h>

enum runtime {
	RUNTIME_NONE,
	RUNTIME_LIBC,
	RUNTIME_CPP,
	RUNTIME_RUST,
	RUNTIME_GO,
	RUNTIME_JVM,
	RUNTIME_V8,
	RUNTIME_PYTHON,
	RUNTIME_DOTNET,
	RUNTIME_ERLANG,
	RUNTIME_COUNT
};

/* Whose code it is, from the program down. */
enum layer {
	LAYER_APPLICATION, /* or not known to be anyone else's */
	LAYER_LIBRARY,     /* a framework or another dependency */
	LAYER_RUNTIME,     /* of a language, or its standard library */
	LAYER_SYSTEM,      /* the kernel, and the libraries under every program */
	LAYER_COUNT
};

/* What a thread that blocks in the function waits for. */
enum primitive {
	PRIMITIVE_UNKNOWN,
	PRIMITIVE_MUTEX,        /* or a read-write lock */
	PRIMITIVE_OWN_LOCK,     /* a lock that the program built from something else */
	PRIMITIVE_RUNTIME_LOCK, /* a monitor or an interpreter's lock, built from conditions */
	PRIMITIVE_CONDITION,
	PRIMITIVE_SEMAPHORE,
	PRIMITIVE_BARRIER,
	PRIMITIVE_JOIN,
	PRIMITIVE_FUTURE, /* the result of a job that it handed to another thread */
	PRIMITIVE_COUNT
};

/* What the function does for its runtime. */
enum role {
	ROLE_UNKNOWN,
	ROLE_CALLS_MAIN,  /* what lies further out is the same in every program */
	ROLE_SERVICE,     /* a service or spare thread, woken by the program's work */
	ROLE_JOB,         /* such a thread takes up the program's work */
	ROLE_PAUSE,       /* collects garbage, or is stopped for that */
	ROLE_SLEEP,       /* sleeps, though on a futex */
	ROLE_INTERPRETER, /* runs the program's functions, without saying which */
	ROLE_COUNT
};

struct frame_traits {
	uint8_t runtime, layer, primitive, role;
};
