#include "output/request_fields.h"

char *request_name(const struct catalog *catalog, const struct request_event *request)
{
	return xasprintf("%s %s", request_role_name(request->role),
			 catalog_object_text(catalog, request->endpoint));
}

static void put_tid(struct json *json, const char *key, const struct recording *recording,
		    thread_index thread)
{
	if (thread != NO_THREAD)
		json_uint(json, key, recording->threads.items[thread].tid);
}

void json_request_members(struct json *json, const struct recording *recording,
			  const struct request_event *request)
{
	json_string(json, "request", request_role_name(request->role));
	json_string(json, "endpoint", catalog_object_text(recording->catalog, request->endpoint));
	json_string(json, "object", catalog_object_text(recording->catalog, request->socket));
	json_string(json, "outcome", request_outcome_name(request->outcome));
	json_uint(json, "weight", request->weight);
	json_uint(json, "queue_ns", request->queue_ns);
	if (request->first_answer_ns)
		json_uint(json, "first_answer_ns", request->first_answer_ns);
	if (request->in_accept_queue)
		json_bool(json, "in_accept_queue", true);
	put_tid(json, "first_tid", recording, request->first_thread);
	put_tid(json, "last_tid", recording, request->last_thread);
}
