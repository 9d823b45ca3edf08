#include "record/decode/object.h"

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "store/format.h"

enum {
	NAME_SIZE = RAW_OBJECT_MAX + sizeof("...")
};

static void describe_socket(const struct raw_object *raw, struct object *socket, char *name)
{
	static const uint8_t origins[UINT8_MAX + 1] = { [RAW_LISTENING] = ORIGIN_LISTEN,
							[RAW_ACCEPTED] = ORIGIN_ACCEPT,
							[RAW_CONNECTED] = ORIGIN_CONNECT };
	bool is_abstract = raw->name_size && !raw->name[0];

	*socket = (struct object){ .kind = OBJECT_SOCKET, .origin = origins[raw->origin] };
	if (raw->family != AF_INET && raw->family != AF_INET6) {
		socket->protocol = raw->family == AF_UNIX ? PROTOCOL_UNIX : PROTOCOL_UNKNOWN;
		socket->inode = raw->inode;
		socket->peer_inode = raw->peer_inode;
		snprintf(name, NAME_SIZE, "%s%.*s", is_abstract ? "@" : "",
			 raw->name_size - is_abstract, raw->name + is_abstract);
		return;
	}
	socket->protocol = raw->protocol == IPPROTO_TCP   ? PROTOCOL_TCP
			   : raw->protocol == IPPROTO_UDP ? PROTOCOL_UDP
							  : PROTOCOL_IP;
	socket->is_ipv6 = raw->family == AF_INET6;
	socket->local.port = raw->local_port;
	socket->remote.port = raw->remote_port;
	memcpy(socket->local.address, raw->local_address, sizeof(raw->local_address));
	memcpy(socket->remote.address, raw->remote_address, sizeof(raw->remote_address));
}

static void describe_path(const char *names, size_t size, bool is_cut, char *text)
{
	const char *end = names + size;
	char *out = stpcpy(text, is_cut ? "..." : "");

	while (end > names) {
		const char *separator = memrchr(names, '\0', end - 1 - names);
		const char *component = separator ? separator + 1 : names;

		*out++ = '/';
		out = stpcpy(out, component);
		end = component;
	}
	if (out == text)
		stpcpy(out, "/");
}

bool object_is_anonymous(const struct raw_object *object)
{
	return !object->name_is_cut && object->name_size &&
	       strlen(object->name) + 1 == object->name_size &&
	       (object->name[0] == '[' || !strcmp(object->name, "inotify"));
}

object_id object_add(struct catalog *catalog, const struct raw_object *raw)
{
	struct object object = { .kind = S_ISFIFO(raw->mode) ? OBJECT_PIPE : OBJECT_FILE };
	char name[NAME_SIZE];

	name[0] = '\0';
	if (S_ISSOCK(raw->mode)) {
		describe_socket(raw, &object, name);
	} else if (S_ISFIFO(raw->mode) && raw->name_size <= 1) {
		object.inode = raw->inode;
	} else if (object_is_anonymous(raw)) {
		object.kind = OBJECT_ANONYMOUS;
		memcpy(name, raw->name, raw->name_size);
	} else {
		describe_path(raw->name, raw->name_size, raw->name_is_cut, name);
	}
	object.name = catalog_add_string(catalog, name);
	return catalog_add_object(catalog, &object);
}

object_id object_add_cgroup(struct catalog *catalog, const struct raw_text *raw)
{
	char path[RAW_TEXT_MAX + sizeof("...")];

	describe_path(raw->text, raw->size, raw->is_cut, path);
	return catalog_add_object(catalog,
				  &(struct object){ .kind = OBJECT_CGROUP,
						    .name = catalog_add_string(catalog, path),
						    .quota_ns = MIN(raw->quota_ns, TIME_LIMIT_NS),
						    .period_ns = raw->period_ns });
}
