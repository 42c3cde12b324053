/* Parses the values on the command line. Each parser returns false with `error` set for a bad
 * value, and may have changed its result even then. `what` is the name of the option, without
 * dashes, for that message. */
#ifndef USTACK_CLI_VALUES_H
#define USTACK_CLI_VALUES_H

#include "base/clock.h"
#include "base/error.h"
#include "cli/options.h"

/* This limit leaves room to add any clock reading to a duration without overflow. */
#define LONGEST_DURATION (INT64_MAX / 4)

bool value_is_digits(const char *text);
/* Takes a number from 1 to `most`. */
bool value_count(const char *what, const char *text, uint32_t most, uint32_t *count,
                 struct error *error);
/* Gives nanoseconds. A number without a unit is in seconds. */
bool value_duration(const char *what, const char *text, bool may_be_zero, int64_t *duration,
                    struct error *error);
/* Gives the index among `choices`, which ends with NULL. */
bool value_choice(const char *what, const char *text, const char *const *choices, unsigned *choice,
                  struct error *error);
bool value_states(const char *what, const char *text, struct error *error);
bool value_folder(const char *what, const char *path, struct error *error);
/* A pid that is given twice is listed once. */
bool value_add_pid(const char *text, struct id_list *pids, struct error *error);
/* Adds a word of digits as a pid, and any other as a file. */
bool value_add_target(struct options *options, const char *target, struct error *error);

#endif
