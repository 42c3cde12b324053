/* Chooses the processes to dump. */
#ifndef USTACK_SELECT_SELECT_H
#define USTACK_SELECT_SELECT_H

#include "base/clock.h"
#include "base/error.h"
#include "proc/proc.h"

struct selection {
    struct id_list pids;
    bool all, tree;
    const char **names;
    size_t name_count;
    const char **commands;
    size_t command_count;
    bool follow;
    const char *cgroup;
};

/* Whether it picks processes in bulk. */
bool selection_is_survey(const struct selection *selection);
/* Adds the processes to the snapshot with no more than their identities. `excluded` are our own
 * helpers. False if a cgroup or a name was not found; the rest is selected all the same. */
bool select_processes(const struct selection *selection, const struct id_list *excluded,
                      struct snapshot *snapshot, struct deadline deadline, struct error *error);
/* For processes read from files: hides those that names and commands, if there are any, do not
 * select. */
bool select_stored(const struct selection *selection, struct snapshot *snapshot,
                   struct error *error);

#endif
