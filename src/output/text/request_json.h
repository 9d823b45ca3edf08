/* The `requests` and `stalls` of `report --json`. */
#pragma once

#include "analysis/summary/summary.h"
#include "output/json.h"
#include "output/labels.h"

void request_json_put(struct json *json, struct labels *labels, const struct summary *summary);
