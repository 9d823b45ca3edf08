/* The full-screen side of `offcpu top`: a list of threads, and one thread's stacks. */
#pragma once

#include "analysis/summary/live_view.h"

struct top_screen;

/* Takes over the terminal. NULL unless stdin and stdout are one that can show a screen. */
struct top_screen *top_screen_open(const struct live_selection *selection);
/* Gives the terminal back as it was, and then prints what went to stderr meanwhile. */
void top_screen_close(struct top_screen *screen);

/* Takes the view, and draws it unless the user has paused. */
void top_screen_show(struct top_screen *screen, struct live_view *view);
/* Handles the keys and resizes that have come, without waiting. False once the user quits. */
bool top_screen_poll(struct top_screen *screen);
