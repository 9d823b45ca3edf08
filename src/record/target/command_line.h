/* What may be told of a command line. Arguments hold passwords, and recordings get shared. */
#pragma once

/* The script, module, jar or main class that an interpreter's command line runs, without its
 * folder. NULL for another program, for code given inline, and whenever an option that is not known
 * here leaves it in doubt. `argv` ends with NULL, and the result points into it. */
const char *command_line_script(char *const *argv);

/* The caller frees both. The program and its script, as in "python3 app.py". */
char *command_line_without_arguments(char *const *argv);
/* All of it, up to a length that a recording can hold. */
char *command_line_whole(char *const *argv);
