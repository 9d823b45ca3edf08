#include "store/object.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/units.h"

struct object object_identity(struct object object)
{
	object.peer_inode = 0;
	if (object.kind == OBJECT_FUTEX && object.inode)
		object.address = object.name = object.runtime = 0;
	return object;
}

static char *endpoint_text(const struct endpoint *endpoint, bool is_ipv6)
{
	char host[INET6_ADDRSTRLEN] = "";

	inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, endpoint->address, host, sizeof(host));
	return xasprintf(is_ipv6 ? "[%s]:%u" : "%s:%u", host, endpoint->port);
}

static char *socket_text(const struct object *socket, const char *name)
{
	static const char *const prefixes[PROTOCOL_COUNT] = { "", "unix ", "tcp ", "udp ", "ip " };
	const char *prefix = prefixes[socket->protocol];

	/* The endpoint of requests is a name, whichever sockets have had it. */
	if (socket->protocol == PROTOCOL_UNIX && *name && !socket->inode)
		return xasprintf("%s%s", prefix, name);
	if (socket->protocol <= PROTOCOL_UNIX)
		return xasprintf("%s%s%ssocket:[%" PRIu64 "]", prefix, name, *name ? " " : "",
				 socket->inode);

	AUTO_FREE char *local = endpoint_text(&socket->local, socket->is_ipv6);
	AUTO_FREE char *remote = endpoint_text(&socket->remote, socket->is_ipv6);

	return socket->remote.port ? xasprintf("%s%s->%s", prefix, local, remote)
				   : xasprintf("%s%s", prefix, local);
}

char *object_text(const struct object *object, const char *name)
{
	switch (object->kind) {
	case OBJECT_FUTEX:
	case OBJECT_LOCK:
		return *name ? xasprintf("%s (0x%" PRIx64 ")", name, object->address)
			     : xasprintf("0x%" PRIx64, object->address);
	case OBJECT_PIPE:
		return *name ? xstrdup(name) : xasprintf("pipe:[%" PRIu64 "]", object->inode);
	case OBJECT_ANONYMOUS:
		return xasprintf("anon_inode:%s", name);
	case OBJECT_SOCKET:
		return socket_text(object, name);
	case OBJECT_PROCESS:
		return *name ? xasprintf("%s (pid %u)", name, object->pid)
			     : xasprintf("pid %u", object->pid);
	case OBJECT_CGROUP:
		return xasprintf("%s (%s per %s)", name, format_duration(object->quota_ns).text,
				 format_duration(object->period_ns).text);
	default:
		return xstrdup(name);
	}
}
