#include "push/receiver.h"

#include <curl/curl.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/version.h"
#include "otlp.pb-c.h"
#include "push/process.h"

#define STOP_GRACE_NS (5 * NS_PER_S)

enum {
	CONNECT_TIMEOUT_MS = 10000,
	ANSWER_BYTES_MOST = 1 << 16,
	MESSAGE_LENGTH_MOST = 400,
	RETRY_AFTER_MOST_S = 3600,
};

struct receiver {
	const struct settings *settings;
	CURL *curl;
	struct curl_slist *headers;
	char failure[CURL_ERROR_SIZE];
	uint8_t answer[ANSWER_BYTES_MOST];
	size_t answer_size;
	uint64_t stop_asked_ns;
};

void answer_deinit(struct answer *answer)
{
	free(answer->message);
}

/* Ends the transfer once there is no more room. */
static size_t keep_answer(const char *bytes, size_t one, size_t size, void *context)
{
	struct receiver *receiver = context;

	size = MIN(one * size, sizeof(receiver->answer) - receiver->answer_size);
	memcpy(receiver->answer + receiver->answer_size, bytes, size);
	receiver->answer_size += size;
	return size;
}

static int should_abort(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			curl_off_t sent)
{
	struct receiver *receiver = context;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	(void)to_get, (void)got, (void)to_send;
	if (!process_is_stopping())
		return false;
	receiver->stop_asked_ns = receiver->stop_asked_ns ?: now_ns;
	return !sent || now_ns - receiver->stop_asked_ns > STOP_GRACE_NS;
}

static void add_header(struct receiver *receiver, const char *name, const char *value)
{
	AUTO_FREE char *line = xasprintf("%s: %s", name, value);

	receiver->headers = curl_slist_append(receiver->headers, line);
	if (!receiver->headers)
		out_of_memory();
}

static void add_headers(struct receiver *receiver)
{
	const struct settings *settings = receiver->settings;
	bool is_otlp = settings->format == PUSH_OTLP;

	add_header(receiver, "Content-Type",
		   is_otlp ? "application/x-protobuf" : "application/octet-stream");
	/* Pyroscope knows gzip by its first bytes. */
	if (is_otlp && settings->gzip)
		add_header(receiver, "Content-Encoding", "gzip");
	/* Not sent, so a large request does not wait for leave. */
	add_header(receiver, "Expect", "");
	vec_for_each(header, &settings->headers)
		add_header(receiver, header->key, header->text);
}

/* libcurl checks the server's certificate and name, and follows no redirection, unless told to. */
static CURLcode configure(struct receiver *receiver)
{
	const struct settings *settings = receiver->settings;
	CURL *curl = receiver->curl;
	CURLcode code = CURLE_OK;

#define SET(option, value) (code = code ?: curl_easy_setopt(curl, CURLOPT_##option, value))
	SET(USERAGENT, "offcpu/" OFFCPU_VERSION);
	SET(HTTPHEADER, receiver->headers);
	SET(ERRORBUFFER, receiver->failure);
	SET(WRITEFUNCTION, keep_answer);
	SET(WRITEDATA, receiver);
	SET(XFERINFOFUNCTION, should_abort);
	SET(XFERINFODATA, receiver);
	SET(NOPROGRESS, 0L);
	SET(NOSIGNAL, 1L);
	SET(TCP_KEEPALIVE, 1L);
	SET(CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
	SET(TIMEOUT_MS, (long)MIN(settings->timeout_ms, INT32_MAX));
	SET(SSLCERT, settings->certificate_file);
	SET(SSLKEY, settings->key_file);
	if (settings->authority_file) {
		SET(CAINFO, settings->authority_file);
		SET(CAPATH, NULL);
	}
	/* A proxy's loopback is another machine's. */
	if (settings->is_loopback)
		SET(PROXY, "");
#undef SET
	return code;
}

struct error *receiver_create(const struct settings *settings, struct receiver **created)
{
	struct receiver *receiver = xcalloc(1, sizeof(*receiver));

	receiver->settings = settings;
	receiver->curl = curl_easy_init();
	add_headers(receiver);

	CURLcode code = receiver->curl ? configure(receiver) : CURLE_FAILED_INIT;

	if (code)
		receiver_destroy(TAKE(receiver));
	*created = receiver;
	return code ? error_new("cannot set up libcurl: %s", curl_easy_strerror(code)) : NULL;
}

void receiver_destroy(struct receiver *receiver)
{
	if (!receiver)
		return;
	curl_easy_cleanup(receiver->curl);
	curl_slist_free_all(receiver->headers);
	free(receiver);
}

static bool has_type(const struct receiver *receiver, const char *wanted)
{
	const char *type = NULL;

	curl_easy_getinfo(receiver->curl, CURLINFO_CONTENT_TYPE, &type);
	return type && strcasestr(type, wanted);
}

/* "" if it says nothing. The caller frees it. */
static char *explanation(const struct receiver *receiver)
{
	if (has_type(receiver, "html"))
		return xstrdup("");
	if (!has_type(receiver, "protobuf"))
		return xstrndup((const char *)receiver->answer, receiver->answer_size);

	Otlp__Status *status = otlp__status__unpack(NULL, receiver->answer_size, receiver->answer);
	char *text = xstrdup(status ? status->message : "");

	if (status)
		otlp__status__free_unpacked(status, NULL);
	return text;
}

static struct answer read_success(const struct receiver *receiver)
{
	struct answer answer = { .verdict = VERDICT_ACCEPTED };

	if (receiver->answer_size && has_type(receiver, "html"))
		return (struct answer){
			.verdict = VERDICT_WRONG_SETTINGS,
			.message = xstrdup("it answers with a web page, so it is no receiver"),
		};

	Otlp__Response *response =
		otlp__response__unpack(NULL, receiver->answer_size, receiver->answer);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;

	if (partial && (partial->rejected_profiles > 0 || partial->message[0])) {
		answer.rejected_profiles = MAX(partial->rejected_profiles, 0);
		answer.message =
			xstrdup(partial->message[0] ? partial->message : "no reason given");
	}
	if (response)
		otlp__response__free_unpacked(response, NULL);
	return answer;
}

/* NULL unless the status is about the address or the credentials rather than the request. */
static const char *advice_for(long status)
{
	if (status == 401 || status == 403 || status == 407)
		return "check the token in OTEL_EXPORTER_OTLP_HEADERS";
	if (status == 404 || status == 405 || status == 415 || status == 501)
		return "check the address and --format; a collector needs a profiles pipeline";
	return status < 400 ? "redirections are not followed, so give the final address" : NULL;
}

static struct answer read_status(const struct receiver *receiver, long status)
{
	AUTO_FREE char *said = explanation(receiver);
	const char *advice = advice_for(status), *detail = text_trim(said);
	bool is_passing = status == 429 || (status >= 502 && status <= 504);
	curl_off_t after_s = 0;

	curl_easy_getinfo(receiver->curl, CURLINFO_RETRY_AFTER, &after_s);
	settings_hide_secrets(receiver->settings, said);
	return (struct answer){
		.verdict = is_passing ? VERDICT_RETRY
			   : advice   ? VERDICT_WRONG_SETTINGS
				      : VERDICT_REFUSED,
		.retry_after_ns = MIN(MAX(after_s, 0), RETRY_AFTER_MOST_S) * NS_PER_S,
		.message = xasprintf("HTTP status %ld%s%.*s%s%s", status, detail[0] ? ": " : "",
				     MESSAGE_LENGTH_MOST, detail, advice ? "; " : "", advice ?: ""),
	};
}

static struct answer read_failure(const struct receiver *receiver, CURLcode code)
{
	bool is_untrusted = code == CURLE_PEER_FAILED_VERIFICATION;
	bool is_lasting = is_untrusted || code == CURLE_SSL_CACERT_BADFILE ||
			  code == CURLE_SSL_CERTPROBLEM || code == CURLE_URL_MALFORMAT;
	/* What libcurl makes of the first bytes of a gRPC server. */
	bool is_not_http = code == CURLE_UNSUPPORTED_PROTOCOL;

	return (struct answer){
		.verdict = is_lasting || is_not_http ? VERDICT_WRONG_SETTINGS : VERDICT_RETRY,
		.message =
			is_not_http
				? xstrdup("it does not answer in HTTP/1.1. Is that its port for "
					  "gRPC?")
				: xasprintf("%s%s",
					    receiver->failure[0] ? receiver->failure
								 : curl_easy_strerror(code),
					    is_untrusted
						    ? "; a private authority's certificate goes in "
						      "OTEL_EXPORTER_OTLP_CERTIFICATE"
						    : ""),
	};
}

struct answer receiver_post(struct receiver *receiver, const char *query, const void *body,
			    size_t size)
{
	const char *base = receiver->settings->url;
	AUTO_FREE char *url = xasprintf("%s%s%s", base,
					!query[0]           ? ""
					: strchr(base, '?') ? "&"
							    : "?",
					query);
	CURL *curl = receiver->curl;
	long status = 0;

	receiver->answer_size = 0;
	receiver->failure[0] = '\0';

	CURLcode code = curl_easy_setopt(curl, CURLOPT_URL, url)
				?: curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size)
				?: curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body)
				?: curl_easy_perform(curl);

	/* Once a status has come it decides, whatever became of the rest of the answer. */
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);

	struct answer answer = status < 200   ? read_failure(receiver, code)
			       : status < 300 ? read_success(receiver)
					      : read_status(receiver, status);

	if (answer.message)
		settings_hide_secrets(receiver->settings, answer.message);
	return answer;
}
