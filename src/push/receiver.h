/* The connection to a receiver, and what its answers mean. */
#pragma once

#include "push/settings.h"

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_RETRY,         /* the same request, later */
	VERDICT_REFUSED,       /* this request, for good */
	VERDICT_WRONG_SETTINGS /* so every request would fail */
};

struct answer {
	enum verdict verdict;
	uint64_t retry_after_ns;    /* 0 unless the receiver said */
	uint64_t rejected_profiles; /* of a request that was accepted */
	char *message;              /* without secrets. NULL only for a full success */
};

void answer_deinit(struct answer *answer);

struct receiver;

/* Keeps the settings. Nothing is sent yet. */
MUST_CHECK struct error *receiver_create(const struct settings *settings,
					 struct receiver **receiver);
void receiver_destroy(struct receiver *receiver);

/* One attempt. When asked to stop it waits a few seconds more, lest the request be sent twice. */
struct answer receiver_post(struct receiver *receiver, const char *query, const void *body,
			    size_t size);
