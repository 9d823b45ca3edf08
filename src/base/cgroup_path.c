#include "base/cgroup_path.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define HEX "0123456789abcdef"

enum {
	ID_LENGTH = 64,
	UID_LENGTH = 36,
	STATIC_UID_LENGTH = 32, /* a static pod's is a hash, without dashes */
};

struct error *container_id_parse(const char *text, char **id)
{
	AUTO_FREE char *copy = xstrdup(text);
	const char *scheme_end = strstr(copy, "://");
	char *digits = text_trim(scheme_end ? copy + (scheme_end - copy) + strlen("://") : copy);
	size_t length = strlen(digits);

	for (char *c = digits; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	if (strspn(digits, HEX) != length || length < CONTAINER_SHORT_ID_LENGTH ||
	    length > ID_LENGTH)
		return error_usage("'%s' is not a container's id, which has 12 to 64 hex digits; "
				   "`docker ps` and `crictl ps` show it",
				   text);
	*id = xstrdup(digits);
	return NULL;
}

static bool follows(const char *path, const char *at, const char *word)
{
	size_t length = strlen(word);

	return (size_t)(at - path) >= length && !strncmp(at - length, word, length);
}

/* The next id from `at` on: "docker-ID.scope", "cri-containerd:ID", "docker/ID" and their like.
 * The monitor that podman and CRI-O start beside a container is not a part of it. */
static const char *next_container(const char *path, const char *at)
{
	for (; (at = strpbrk(at, "/-:")); at++) {
		const char *id = at + 1;

		if (strspn(id, HEX) == ID_LENGTH && !follows(path, id, "conmon-") &&
		    (!id[ID_LENGTH] || STARTS_WITH_ANY(id + ID_LENGTH, "/", ".scope")))
			return id;
	}
	return NULL;
}

bool cgroup_path_is_in_container(const char *path, const char *id)
{
	for (const char *at = path; (at = next_container(path, at));)
		if (!strncmp(at, id, strlen(id)))
			return true;
	return false;
}

static const char *last_container(const char *path)
{
	const char *last = NULL;

	for (const char *at = path; (at = next_container(path, at));)
		last = at;
	return last;
}

char *cgroup_path_container(const char *path)
{
	const char *id = last_container(path);

	return id ? xstrndup(id, ID_LENGTH) : NULL;
}

/* "kubepods/burstable/podUID", or under systemd "kubepods-burstable-podUID.slice" with
 * underscores for the dashes. */
char *cgroup_path_pod_uid(const char *path)
{
	for (const char *at = strstr(path, "kubepods"); at && (at = strstr(at + 1, "pod"));) {
		size_t length = strspn(at + strlen("pod"), HEX "-_");

		if (length != UID_LENGTH && length != STATIC_UID_LENGTH)
			continue;

		char *uid = xstrndup(at + strlen("pod"), length);

		for (char *c = uid; (c = strchr(c, '_'));)
			*c = '-';
		return uid;
	}
	return NULL;
}

char *cgroup_path_service(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);

	for (char *slash; (slash = strrchr(copy, '/')); *slash = '\0') {
		const char *name = slash + 1, *suffix = strrchr(name, '.') ?: "";

		if (!strcmp(suffix, ".scope") || last_container(slash))
			break;
		if (!strcmp(suffix, ".service") && suffix > name)
			return xstrndup(name, suffix - name);
	}
	return NULL;
}
