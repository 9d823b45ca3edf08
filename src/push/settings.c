#include "push/settings.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/text.h"

#define COMMON "OTEL_EXPORTER_OTLP_"
#define FOR_PROFILES COMMON "PROFILES_"
#define HEADER_NAME_CHARACTERS                                                                     \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

enum {
	/* Not the usual 10 s: what a slow receiver takes in after a timeout, it gets twice. */
	DEFAULT_TIMEOUT_MS = 60000,
	/* Hiding a shorter one, such as a tenant's number, would garble messages. */
	SECRET_LENGTH_LEAST = 4,
};

struct variable {
	const char *name;
	char *value; /* trimmed; NULL if it is empty or not set */
};

static void variable_deinit(struct variable *variable)
{
	free(variable->value);
}

static struct variable variable_of(const char *name, const char *value)
{
	AUTO_FREE char *copy = xstrdup(value ?: "");
	const char *trimmed = text_trim(copy);

	return (struct variable){ .name = name, .value = trimmed[0] ? xstrdup(trimmed) : NULL };
}

static struct variable first_set(const char *specific, const char *common)
{
	struct variable variable = variable_of(specific, getenv(specific));

	return variable.value ? variable : variable_of(common, getenv(common));
}

#define READ_VARIABLE(local, suffix)                                                               \
	CLEANUP(variable_deinit)                                                                   \
	struct variable local = first_set(FOR_PROFILES suffix, COMMON suffix)

/* Its words too, since a server may repeat a token without the "Bearer". */
static void add_secret(struct settings *settings, const char *text)
{
	AUTO_FREE char *copy = xstrdup(text ?: "");

	for (char *rest = copy, *word; (word = strsep(&rest, " =&"));)
		if (strlen(word) >= SECRET_LENGTH_LEAST)
			attributes_set_number(&settings->secrets, word, 0);
}

void settings_hide_secrets(const struct settings *settings, char *text)
{
	/* One secret may be a part of another. */
	AUTO_FREE char *plain = xstrdup(text);

	vec_for_each(secret, &settings->secrets)
		for (const char *at = plain; (at = strstr(at, secret->key)); at++)
			memset(text + (at - plain), '*', strlen(secret->key));
}

static void url_cleanup(CURLU **url)
{
	curl_url_cleanup(*url);
}

/* NULL if it has no such part. The caller frees it. */
static char *part_of(CURLU *url, CURLUPart part)
{
	char *text = NULL;
	char *copy = curl_url_get(url, part, &text, 0) ? NULL : xstrdup(text);

	curl_free(text);
	return copy;
}

static void complete_path(CURLU *url, const char *ending)
{
	AUTO_FREE char *path = part_of(url, CURLUPART_PATH) ?: xstrdup("");
	size_t length = strlen(path);

	while (length && path[length - 1] == '/')
		path[--length] = '\0';

	bool has_it = length >= strlen(ending) && !strcmp(path + length - strlen(ending), ending);
	AUTO_FREE char *whole = xasprintf("%s%s", path, has_it ? "" : ending);

	curl_url_set(url, CURLUPART_PATH, whole, 0);
}

static bool is_loopback(CURLU *url)
{
	AUTO_FREE char *host = part_of(url, CURLUPART_HOST);

	return host &&
	       !fnmatch("@(localhost|127.+([0-9.])|\\[::1\\])", host, FNM_EXTMATCH | FNM_CASEFOLD);
}

static void take_url(struct settings *settings, CURLU *url)
{
	static const CURLUPart hidden[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY };

	curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
	settings->url = part_of(url, CURLUPART_URL);
	settings->is_loopback = is_loopback(url);
	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++) {
		AUTO_FREE char *part = part_of(url, hidden[i]);

		add_secret(settings, part);
		curl_url_set(url, hidden[i], NULL, 0);
	}
	settings->shown_url = part_of(url, CURLUPART_URL);
	if (!settings->url || !settings->shown_url)
		out_of_memory();
}

static struct error *read_url(struct settings *settings, const char *given)
{
	CLEANUP(variable_deinit)
	struct variable address = given ? variable_of("--to", given)
					: first_set(FOR_PROFILES "ENDPOINT", COMMON "ENDPOINT");
	CLEANUP(url_cleanup) CURLU *url = curl_url();

	if (!address.value)
		return error_usage("there is no default address; give --to URL, or set " COMMON
				   "ENDPOINT");
	if (fnmatch("http?(s)://*", address.value, FNM_EXTMATCH | FNM_CASEFOLD))
		return error_usage("%s: the address must begin with http:// or https://",
				   address.name);

	CURLUcode fault = curl_url_set(url, CURLUPART_URL, address.value, 0);
	AUTO_FREE char *user = part_of(url, CURLUPART_USER);

	if (fault)
		return error_usage("%s: not an address: %s", address.name,
				   curl_url_strerror(fault));
	if (given && user)
		return error_usage("--to: every user of this machine can read a command line. Put "
				   "an address with a password in " COMMON "ENDPOINT");
	if (settings->format == PUSH_PYROSCOPE)
		complete_path(url, "/ingest");
	else if (strcmp(address.name, FOR_PROFILES "ENDPOINT") != 0)
		complete_path(url, "/v1development/profiles");
	take_url(settings, url);
	return NULL;
}

/* The protocol tells what the variables' address speaks, and nothing about that of --to. */
static struct error *check_protocol(const struct push_options *options)
{
	READ_VARIABLE(protocol, "PROTOCOL");

	if (options->url || options->format != PUSH_OTLP || !protocol.value ||
	    !strcasecmp(protocol.value, "http/protobuf"))
		return NULL;
	return error_usage("%s: offcpu speaks only http/protobuf, not '%s'. Give the receiver's "
			   "HTTP address, usually with port 4318, with --to",
			   protocol.name, protocol.value);
}

static struct error *read_headers(struct settings *settings)
{
	READ_VARIABLE(headers, "HEADERS");

	TRY(attributes_read_variable(&settings->headers, headers.name));
	vec_for_each(header, &settings->headers) {
		if (header->key[strspn(header->key, HEADER_NAME_CHARACTERS)])
			return error_usage("%s: what precedes an = is not a header's name; write "
					   "NAME=VALUE",
					   headers.name);
		add_secret(settings, header->text);
	}
	return NULL;
}

static struct error *take_file(struct variable *variable, char **path)
{
	/* Not named, since a key itself is sometimes put there. */
	if (variable->value && faccessat(AT_FDCWD, variable->value, R_OK, AT_EACCESS))
		return error_os(errno, "cannot read the file that %s names", variable->name);
	*path = TAKE(variable->value);
	return NULL;
}

static struct error *read_tls(struct settings *settings)
{
	READ_VARIABLE(authority, "CERTIFICATE");
	READ_VARIABLE(certificate, "CLIENT_CERTIFICATE");
	READ_VARIABLE(key, "CLIENT_KEY");

	if (key.value && !certificate.value)
		return error_usage("%s needs %s", key.name, certificate.name);
	TRY(take_file(&authority, &settings->authority_file));
	TRY(take_file(&certificate, &settings->certificate_file));
	return take_file(&key, &settings->key_file);
}

static struct error *read_transfer(struct settings *settings)
{
	READ_VARIABLE(compression, "COMPRESSION");
	READ_VARIABLE(timeout, "TIMEOUT");
	uint64_t timeout_ns = DEFAULT_TIMEOUT_MS * NS_PER_MS;

	settings->gzip = !compression.value || !strcasecmp(compression.value, "gzip");
	if (!settings->gzip && strcasecmp(compression.value, "none") != 0)
		return error_usage("%s: '%s' is neither gzip nor none", compression.name,
				   compression.value);
	if (timeout.value)
		TRY(error_wrap(parse_duration(timeout.value, NS_PER_MS, &timeout_ns), "%s",
			       timeout.name));
	settings->timeout_ms = (timeout_ns + NS_PER_MS - 1) / NS_PER_MS;
	return NULL;
}

/* libcurl quotes a proxy's address that it cannot parse. */
static void add_proxy_secrets(struct settings *settings)
{
	static const char *const names[] = { "http_proxy", "https_proxy", "HTTPS_PROXY",
					     "all_proxy", "ALL_PROXY" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strchr(getenv(names[i]) ?: "", '@'))
			add_secret(settings, getenv(names[i]));
}

struct error *settings_read(struct settings *settings, const struct push_options *options)
{
	/* Only to refuse them now, rather than with each file. */
	CLEANUP(attribute_list_deinit) attribute_list resource = { 0 };

	settings->format = options->format;
	TRY(read_url(settings, options->url));
	TRY(check_protocol(options));
	TRY(read_headers(settings));
	add_proxy_secrets(settings);
	TRY(read_tls(settings));
	TRY(read_transfer(settings));
	return attributes_read_resource(&resource);
}

void settings_deinit(struct settings *settings)
{
	free(settings->url);
	free(settings->shown_url);
	attribute_list_deinit(&settings->headers);
	attribute_list_deinit(&settings->secrets);
	free(settings->authority_file);
	free(settings->certificate_file);
	free(settings->key_file);
}
