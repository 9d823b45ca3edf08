#include "store/format1.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "runtime/runtime.h"

enum {
	FIRST_EPHEMERAL_PORT = 32768,
	/* From the kernel's innermost frame to the C library's outermost. */
	PRIMITIVE_DEPTH_MAX = 32,
};

void format1_deinit(struct format1 *old)
{
	map_deinit(&old->pids);
	map_deinit(&old->objects);
	map_deinit(&old->futexes);
}

void format1_convert_frame(struct format1 *old, frame_id frame)
{
	const struct catalog *catalog = old->catalog;
	const struct module *module =
		catalog_module(catalog, catalog_frame(catalog, frame)->module);

	catalog_classify_frame(old->catalog, frame,
			       runtime_of_module(basename(catalog_string(catalog, module->path))));
}

/* Ends the text at its last `separator`, and returns what followed that, or NULL. */
static char *cut_at_last(char *text, const char *separator)
{
	char *last = NULL;

	for (char *at = text; (at = strstr(at, separator)); at++)
		last = at;
	if (!last)
		return NULL;
	*last = '\0';
	return last + strlen(separator);
}

static struct endpoint parse_endpoint(char *text, bool is_ipv6)
{
	struct endpoint endpoint = { 0 };
	const char *port = cut_at_last(text, is_ipv6 ? "]:" : ":");

	endpoint.port = strtoul(port ?: "", NULL, 10);
	inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text + (*text == '['), endpoint.address);
	return endpoint;
}

/* Who opened a connection was not recorded, but the side that connects mostly gets its port from
 * the ephemeral range. */
static enum origin guess_origin(uint32_t local_port, uint32_t remote_port)
{
	if (!remote_port)
		return ORIGIN_LISTEN;
	if ((local_port >= FIRST_EPHEMERAL_PORT) == (remote_port >= FIRST_EPHEMERAL_PORT))
		return ORIGIN_UNKNOWN;
	return local_port >= FIRST_EPHEMERAL_PORT ? ORIGIN_CONNECT : ORIGIN_ACCEPT;
}

static void parse_internet(char *text, struct object *socket)
{
	char *local = strchr(text, ' ') + 1, *remote = cut_at_last(local, "->");

	socket->kind = OBJECT_SOCKET;
	socket->protocol = *text == 't' ? PROTOCOL_TCP : *text == 'u' ? PROTOCOL_UDP : PROTOCOL_IP;
	socket->is_ipv6 = *local == '[';
	socket->local = parse_endpoint(local, socket->is_ipv6);
	if (remote)
		socket->remote = parse_endpoint(remote, socket->is_ipv6);
	if (socket->protocol == PROTOCOL_TCP)
		socket->origin = guess_origin(socket->local.port, socket->remote.port);
}

/* Returns the object's name, which is a part of the text. */
static const char *parse(char *text, struct object *object)
{
	const char *number;

	if (STARTS_WITH_ANY(text, "/", ".../")) {
		object->kind = OBJECT_FILE;
	} else if (STARTS_WITH_ANY(text, "anon_inode:")) {
		object->kind = OBJECT_ANONYMOUS;
		return strchr(text, ':') + 1;
	} else if ((number = cut_at_last(text, "socket:["))) {
		bool is_unix = STARTS_WITH_ANY(text, "unix ");

		*object = (struct object){ .kind = OBJECT_SOCKET,
					   .protocol = is_unix ? PROTOCOL_UNIX : PROTOCOL_UNKNOWN,
					   .inode = strtoull(number, NULL, 10) };
		return text_trim(is_unix ? text + strlen("unix ") : text);
	} else if ((number = cut_at_last(text, "pipe:["))) {
		*object =
			(struct object){ .kind = OBJECT_PIPE, .inode = strtoull(number, NULL, 10) };
	} else if ((number = cut_at_last(text, " (0x") ?: cut_at_last(text, "0x"))) {
		*object = (struct object){ .kind = OBJECT_FUTEX,
					   .address = strtoull(number, NULL, 16),
					   .runtime = runtime_of_variable(text) };
	} else if (STARTS_WITH_ANY(text, "tcp ", "udp ", "ip ")) {
		parse_internet(text, object);
		return "";
	}
	return text;
}

object_id format1_parse_object(struct catalog *catalog, const char *text)
{
	struct object object = { 0 };
	AUTO_FREE char *copy = xstrdup(text);
	const char *name = parse(copy, &object);
	AUTO_FREE char *again = object_text(&object, name);

	/* Whatever was not understood still reads as it did. */
	if (strcmp(again, text) != 0) {
		object = (struct object){ .kind = OBJECT_OTHER };
		name = text;
	}
	object.name = catalog_add_string(catalog, name);
	return *text ? catalog_add_object(catalog, &object) : 0;
}

object_id format1_convert_object(struct format1 *old, string_id text)
{
	if (text && !map_get(&old->objects, text))
		map_put(&old->objects, text,
			format1_parse_object(old->catalog, catalog_string(old->catalog, text)));
	return map_get(&old->objects, text);
}

static bool waits_on_semaphore(const struct catalog *catalog, stack_id id)
{
	for (int depth = 0; id && depth < PRIMITIVE_DEPTH_MAX; depth++) {
		struct stack stack = catalog_stack(catalog, id);
		enum primitive primitive = catalog_frame(catalog, stack.frame)->traits.primitive;

		if (primitive)
			return primitive == PRIMITIVE_SEMAPHORE;
		id = stack.caller;
	}
	return false;
}

/* Whether a futex was in shared memory was not recorded. A semaphore mostly is, and others not. */
static void place_futex(struct format1 *old, thread_id thread, struct cause *cause)
{
	if (catalog_object(old->catalog, cause->object)->kind != OBJECT_FUTEX)
		return;

	uint32_t pid = map_get(&old->pids, thread);
	uint64_t key = hash_mix(hash_mix(0, key_of_two(cause->object, pid)), cause->stack);
	object_id placed = map_get(&old->futexes, key);

	if (!placed) {
		struct object futex = *catalog_object(old->catalog, cause->object);

		futex.pid = waits_on_semaphore(old->catalog, cause->stack) ? 0 : pid;
		placed = catalog_add_object(old->catalog, &futex);
		map_put(&old->futexes, key, placed);
	}
	cause->object = placed;
}

void format1_convert_record(struct format1 *old, struct record *record)
{
	switch (record->type) {
	case RECORD_THREAD:
		map_put(&old->pids, record->thread.thread, record->thread.pid);
		break;
	case RECORD_PROGRESS:
		place_futex(old, record->progress.thread, &record->progress.cause);
		break;
	case RECORD_WAIT:
		place_futex(old, record->wait.thread, &record->wait.cause);
		break;
	case RECORD_SHORT_WAIT:
		place_futex(old, record->short_wait.thread, &record->short_wait.cause);
		break;
	case RECORD_PROGRAM_COST:
		old->program_ns += record->program_cost.ns;
		break;
	case RECORD_OVERHEAD:
		/* The target's part was not told from other processes'. */
		record->overhead.target_ns = old->program_ns;
		old->program_ns = 0;
		break;
	default:
		break;
	}
}
