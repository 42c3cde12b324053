/* The parts of the JSON report that say who waits for what, and the frames that they share with
 * stacks. docs/report.schema.json describes the keys, which scripts rely on: add to them, but
 * change none. */
#ifndef USTACK_OUTPUT_JSON_WAITS_H
#define USTACK_OUTPUT_JSON_WAITS_H

#include "output/json_writer.h"

void json_frame(struct json *json, const char *key, const struct named_frame *named);
void json_command_line(struct json *json, const struct process *process);
void json_cgroup(struct json *json, const struct process *process);
/* Writes the key `wait`. Without `with_details` it holds only the system call. */
void json_wait(struct json *json, const struct actor *actor, bool with_details);
/* Leaves the member's object open, for the caller to add to and close. */
void json_open_member(struct json *json, const struct actor *actor);
/* Writes nothing if the descriptors were not looked at. */
void json_descriptors(struct json *json, const struct descriptors *descriptors);
/* Writes `findings`, `deadlocks` and `behind_deadlocks`. */
void json_findings(struct json *json);

#endif
