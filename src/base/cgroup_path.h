/* What the path of a cgroup tells of its processes: their container, pod and systemd service.
 * The caller frees each text. */
#pragma once

#include "base/error.h"

enum {
	CONTAINER_SHORT_ID_LENGTH = 12
};

/* The start of a container's id, in lower case, from what `docker ps`, `crictl ps` or
 * `kubectl describe` shows. Gives a usage error. */
MUST_CHECK struct error *container_id_parse(const char *text, char **id);
/* Whether the cgroup is, or lies inside, that of a container whose id starts so. */
bool cgroup_path_is_in_container(const char *path, const char *id);

/* NULL if there is none. Of containers inside containers, the innermost counts. */
char *cgroup_path_container(const char *path);
char *cgroup_path_pod_uid(const char *path);
/* Without the ".service". NULL also in a scope or container that lies below a service. */
char *cgroup_path_service(const char *path);
