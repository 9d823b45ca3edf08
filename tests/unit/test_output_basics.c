/* What all outputs rest on: the JSON writer, folded lines and the progress bar. */
#include <unistd.h>

#include "cli/progress.h"
#include "output/flame/folded.h"
#include "scan_support.h"

struct capture {
	FILE *out;
	char *text;
	size_t size;
};

static void capture_begin(struct capture *capture)
{
	capture->out = open_memstream(&capture->text, &capture->size);
}

static void assert_captured(struct capture *capture, const char *expected)
{
	fclose(capture->out);
	assert_string_equal(capture->text, expected);
	free(capture->text);
}

TEST(json_values_nest_and_stay_text)
{
	for (int lazy = 0; lazy < 2; lazy++) {
		struct capture capture;

		capture_begin(&capture);

		struct json json = { .out = capture.out, .lazy = lazy };

		json_begin_object(&json, NULL);
		json_begin_array(&json, "a\"");
		json_uint(&json, NULL, UINT64_MAX);
		json_int(&json, NULL, INT64_MIN);
		json_uint(&json, NULL, 100);
		json_double(&json, NULL, __builtin_nan(""));
		json_end_array(&json);
		json_string(&json, "b", "x<y</script><!--\\\n\xff");
		json_end_object(&json);
		json_bool(&json, NULL, true);
		assert_captured(
			&capture,
			"{\"a\\\"\":[18446744073709551615,-9223372036854775808,100,null],"
			"\"b\":\"x<y\\u003c/script>\\u003c!--\\\\\\\\x0a\\\\xff\"}\ntrue\n");
	}
}

TEST(json_strings_of_any_length_pass_the_write_buffer)
{
	char text[2 * sizeof(struct write_buffer)] = { 0 };

	for (size_t length = 0; length + 1 < sizeof(text); text[length++] = 'x') {
		AUTO_FREE char *expected = xasprintf("{\"%s\":\"%s\"}\n", text, text);
		struct capture capture;

		capture_begin(&capture);

		struct json json = { .out = capture.out, .lazy = true };

		json_begin_object(&json, NULL);
		json_string(&json, text, text);
		json_end_object(&json);
		assert_captured(&capture, expected);
	}
}

TEST(rounding_to_microseconds_keeps_the_total)
{
	struct synthetic *s = synthetic_create();
	const struct recording recording = { .catalog = synthetic_catalog(s) };
	struct labels labels = { .recording = &recording };
	struct profile profile = { 0 };
	struct capture capture;

	for (char name[] = "a"; name[0] <= 'e'; name[0]++)
		profile_add(&profile, &(struct profile_key){ .stack = synthetic_stack(s, name) },
			    400);
	capture_begin(&capture);
	folded_write(capture.out, &profile, &labels, &(struct folded_options){ 0 });
	assert_captured(&capture, "[unnamed];b;[on-cpu] 1\n[unnamed];d;[on-cpu] 1\n");
	profile_deinit(&profile);
	labels_deinit(&labels);
	synthetic_destroy(s);
}

TEST(the_bar_shows_only_on_a_long_read_and_is_wiped)
{
	struct capture capture;

	capture_begin(&capture);

	FILE *real = stderr;

	stderr = capture.out;
	progress_show(1, 10);
	progress_show(10, 10);
	progress_show(1, 10);
	usleep(450 * 1000);
	progress_show(5, 10);
	progress_show(10, 10);
	stderr = real;
	assert_captured(&capture, "\rReading [###############               ] 50%\r\033[K");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_values_nest_and_stay_text),
		cmocka_unit_test(json_strings_of_any_length_pass_the_write_buffer),
		cmocka_unit_test(rounding_to_microseconds_keeps_the_total),
		cmocka_unit_test(the_bar_shows_only_on_a_long_read_and_is_wiped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
