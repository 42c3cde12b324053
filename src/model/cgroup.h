/* What a cgroup's path says of a process: its systemd unit, its container and its Kubernetes pod.
 *
 * This knows the names that systemd, Docker, containerd, CRI-O, Podman, LXC and the kubelet give,
 * with either cgroup driver. A path is untrusted, and so is all that is taken from it. */
#ifndef USTACK_MODEL_CGROUP_H
#define USTACK_MODEL_CGROUP_H

#include "base/alloc.h"

/* Each is empty if the path has none. Where they nest, the innermost counts. */
struct workload {
    char unit[256];
    char container[65]; /* its whole id, or under LXC its name */
    char pod[37];       /* its uid */
};

/* `path` may be NULL. */
struct workload workload_of(const char *path);
/* Takes the text of /proc/PID/cgroup, which has a line for each hierarchy, and returns the path
 * that tells most, or NULL if there is none. The caller frees it. */
char *cgroup_choose(const char *lines);
/* Returns the most telling name, such as "ledger.service" or "container 4be1c07d92af", which the
 * caller frees. A login's or a terminal's own scope tells nothing, and gives NULL like no name. */
char *cgroup_in_words(const char *path);

#endif
