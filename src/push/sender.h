/* Sends one file after another, retrying as OTLP prescribes. */
#pragma once

#include "push/receiver.h"
#include "push/sent_list.h"

enum outcome {
	OUTCOME_SENT,
	OUTCOME_SENT_BEFORE,
	OUTCOME_PARTLY_REFUSED,
	OUTCOME_UNREADABLE,
	OUTCOME_FAILED, /* refused. Both have been said */
	OUTCOME_GONE,
	OUTCOME_STOPPED,
	OUTCOME_COUNT
};

struct sender {
	const struct push_options *options;
	const struct settings *settings;
	struct receiver *receiver;
};

/* Adds what it sends to the list, which the caller saves. An error means that no other file would
 * get through either. */
MUST_CHECK struct error *sender_send(const struct sender *sender, const char *path,
				     struct sent_list *sent, enum outcome *outcome);
