/* A request on the timeline, as `script` and the exports tell it. */
#pragma once

#include "analysis/scan/events.h"
#include "output/json.h"

/* "served tcp 127.0.0.1:80". The caller frees it. */
char *request_name(const struct catalog *catalog, const struct request_event *request);

/* Adds its members, but for the start and the duration, to the object that is open. */
void json_request_members(struct json *json, const struct recording *recording,
			  const struct request_event *request);
