#pragma once

/* Prints the first finding of a finished recording on stderr. Does nothing unless it is a regular
 * file that can be read in a moment. */
void record_print_finding(const char *path);
