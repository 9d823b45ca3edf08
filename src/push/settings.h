/* Where to send, and how: from --to and OpenTelemetry's environment variables. */
#pragma once

#include "cli/push.h"
#include "output/export/profiles/attributes.h"

struct settings {
	enum push_format format;
	char *url;       /* may hold secrets, as the headers may */
	char *shown_url; /* without its user, password and query */
	bool is_loopback;
	attribute_list headers;
	attribute_list secrets; /* as keys: texts that no message may repeat */
	char *authority_file, *certificate_file, *key_file;
	bool gzip;
	uint64_t timeout_ms;
};

/* Fills a zeroed *settings; deinit it after a failure too. No error repeats a secret. */
MUST_CHECK struct error *settings_read(struct settings *settings,
				       const struct push_options *options);
void settings_deinit(struct settings *settings);

/* In a text that a server or library has made. */
void settings_hide_secrets(const struct settings *settings, char *text);
