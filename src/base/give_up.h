/* Ending the process from where no error can be returned. */
#pragma once

/* The file, or NULL, that must not outlive the process, even if a signal ends that. The caller
 * keeps the text. */
void set_unfinished_file(const char *path);
/* Both are safe in a signal handler. */
void remove_unfinished_file(void);
/* Removes that file, prints "offcpu: MESSAGE", and exits with status 1. */
_Noreturn void give_up(const char *message);
