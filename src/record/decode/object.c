#include "record/decode/object.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct endpoint {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

static struct endpoint endpoint_of(int family, const uint8_t *address, unsigned port)
{
	char host[INET6_ADDRSTRLEN] = "";
	struct endpoint endpoint;

	inet_ntop(family, address, host, sizeof(host));
	snprintf(endpoint.text, sizeof(endpoint.text), family == AF_INET6 ? "[%s]:%u" : "%s:%u",
		 host, port);
	return endpoint;
}

static void describe_internet(const struct raw_object *object, char *text)
{
	const char *protocol = object->protocol == IPPROTO_UDP ? "udp" : "ip";
	struct endpoint local =
		endpoint_of(object->family, object->local_address, object->local_port);
	struct endpoint remote =
		endpoint_of(object->family, object->remote_address, object->remote_port);

	if (object->protocol == IPPROTO_TCP)
		protocol = "tcp";
	if (object->remote_port)
		snprintf(text, OBJECT_TEXT_SIZE, "%s %s->%s", protocol, local.text, remote.text);
	else
		snprintf(text, OBJECT_TEXT_SIZE, "%s %s", protocol, local.text);
}

static void describe_socket(const struct raw_object *object, char *text)
{
	bool is_abstract = object->name_size && !object->name[0];

	if (object->family == AF_INET || object->family == AF_INET6)
		describe_internet(object, text);
	else if (object->name_size)
		snprintf(text, OBJECT_TEXT_SIZE, "unix %s%.*s socket:[%llu]",
			 is_abstract ? "@" : "", object->name_size - is_abstract,
			 object->name + is_abstract, object->inode);
	else
		snprintf(text, OBJECT_TEXT_SIZE, "%ssocket:[%llu]",
			 object->family == AF_UNIX ? "unix " : "", object->inode);
}

static void describe_path(const struct raw_object *object, char *text)
{
	const char *end = object->name + object->name_size;
	char *out = stpcpy(text, object->name_is_cut ? "..." : "");

	while (end > object->name) {
		const char *separator = memrchr(object->name, '\0', end - 1 - object->name);
		const char *component = separator ? separator + 1 : object->name;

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

void object_describe(const struct raw_object *object, char text[OBJECT_TEXT_SIZE])
{
	if (S_ISSOCK(object->mode))
		describe_socket(object, text);
	else if (S_ISFIFO(object->mode) && object->name_size <= 1)
		snprintf(text, OBJECT_TEXT_SIZE, "pipe:[%llu]", object->inode);
	else if (object_is_anonymous(object))
		snprintf(text, OBJECT_TEXT_SIZE, "anon_inode:%.255s", object->name);
	else
		describe_path(object, text);
}
