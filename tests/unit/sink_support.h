/* For tests of the sink's files. Each runs in an empty folder, with three seconds of records. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "store_support.h"

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int enter_folder(void **state);
int leave_folder(void **state);

struct catalog *script_catalog(void);
const struct record *first_record(void);
struct sink *open_sink(struct sink_options options);
/* From the record at *next, up to and with the next checkpoint or the END. */
struct error *put_run(struct sink *sink, size_t *next);
void put_rest(struct sink *sink, size_t next);
struct error *finish(struct sink *sink, size_t next);
void record_to(const char *path);
struct sink *record_a_second(struct sink_options options, size_t *next);

void assert_error(struct error *error, const char *words);
void assert_refused(const char *path, const char *words);
void assert_recording(const char *path);
/* The file holds just this part of the three seconds. */
void assert_covers(const char *path, int from_s, int to_s);

void put_text(const char *path, const char *text);
void assert_content(const char *path, const char *text);
int count_files(void);
struct stat status_of(const char *path);
