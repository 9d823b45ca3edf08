/* What a wait was on. The numbers of the enums are on disk: only ever append. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum object_kind {
	OBJECT_OTHER, /* only its name is known */
	OBJECT_FUTEX,
	OBJECT_PIPE,
	OBJECT_FILE,
	OBJECT_ANONYMOUS, /* an eventfd or its like */
	OBJECT_SOCKET,
	OBJECT_PROCESS, /* named by its script, or else its comm */
	OBJECT_CGROUP,
	OBJECT_LOCK, /* a runtime's own, which may be made of several futexes */
	OBJECT_KIND_COUNT
};

enum protocol {
	PROTOCOL_UNKNOWN,
	PROTOCOL_UNIX,
	PROTOCOL_TCP,
	PROTOCOL_UDP,
	PROTOCOL_IP, /* any other over IP */
	PROTOCOL_COUNT
};

/* The call that gave this side its socket, which tells who opened the connection. */
enum origin {
	ORIGIN_UNKNOWN,
	ORIGIN_LISTEN,
	ORIGIN_ACCEPT,
	ORIGIN_CONNECT,
	ORIGIN_COUNT
};

struct __attribute__((packed)) endpoint {
	uint8_t address[16]; /* as on the wire; IPv4 takes the first four */
	uint32_t port;
};

/* What does not apply is 0. Packed, so that objects compare as bytes. */
struct __attribute__((packed)) object {
	/* Of a pipe without a name, or a socket without addresses. For a futex in shared memory:
	 * the kernel's number for that memory, which is not the inode that stat() gives. */
	uint64_t inode;
	uint64_t peer_inode; /* a Unix socket's other end, if it was open when first seen */
	uint64_t address;    /* of a futex; if shared, in the first process seen to wait on it */
	uint64_t offset;     /* of a futex in its shared memory */
	uint64_t space;      /* tells a private lock's address space from others that had its pid */
	uint64_t quota_ns, period_ns; /* a cgroup may use this much CPU time in each period */
	struct endpoint local, remote;
	/* A string_id: a path ("..." opens one that was cut), a Unix socket's ("@" opens an
	 * abstract one), or the variable that holds a futex ("name" or "name+0x28"). */
	uint32_t name;
	uint32_t pid;    /* of a process, or of the one that a futex is private to */
	uint32_t tid;    /* the process's thread that took the lock, if that is known */
	uint8_t runtime; /* whose own state that variable is */
	uint8_t kind, protocol, origin;
	bool is_ipv6;
};

/* The object without what may differ between two sightings of it. */
struct object object_identity(struct object object);

/* Where a futex lies in its memory. */
static inline uint64_t futex_position(const struct object *futex)
{
	return futex->inode ? futex->offset : futex->address;
}

/* As users see it: "/var/lib/x", "pipe:[12]", "tcp A:1->B:2", "cache_lock (0x55d0)". `name` is the
 * text of object->name. The caller frees it. */
char *object_text(const struct object *object, const char *name);
