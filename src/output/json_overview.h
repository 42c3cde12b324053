/* Writes a JSON report's `overview`, which docs/report.schema.json describes. */
#ifndef USTACK_OUTPUT_JSON_OVERVIEW_H
#define USTACK_OUTPUT_JSON_OVERVIEW_H

#include "output/json_writer.h"

void json_overview(struct json *json);

#endif
