#include "model/cgroup.h"

#include <stdio.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

enum { ID_LENGTH = 64, SHORT_ID_LENGTH = 12, UID_LENGTH = 36, STATIC_UID_LENGTH = 32 };

/* The id stands alone, or last in names like "docker-ID.scope" and "POD.slice:cri-containerd:ID".
 * Podman and CRI-O keep a container's monitor in a scope beside it, which has the same id. */
static void find_container(struct workload *workload, const char *name, const char *parent)
{
    const size_t end = strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);
    const char *id = end >= ID_LENGTH ? name + end - ID_LENGTH : NULL;
    if (id && strspn(id, HEX_DIGITS) == ID_LENGTH && (id == name || strchr("-:", id[-1])) &&
        !strstr(name, "conmon-"))
        snprintf(workload->container, sizeof workload->container, "%.*s", ID_LENGTH, id);
    else if (text_starts_with(name, "lxc.payload.") || text_equal(parent, "lxc"))
        snprintf(workload->container, sizeof workload->container, "%s",
                 name + (text_starts_with(name, "lxc.payload.") ? strlen("lxc.payload.") : 0));
}

/* In a slice's name a dash means nesting, so there the uid has underscores. */
static void find_pod(struct workload *workload, const char *name)
{
    const char *mark = text_starts_with(name, "pod") ? name : strstr(name, "-pod");
    if (!mark)
        return;
    const char *uid = strstr(mark, "pod") + strlen("pod");
    const size_t length = strspn(uid, HEX_DIGITS "-_");
    if (length != UID_LENGTH && length != STATIC_UID_LENGTH)
        return;
    snprintf(workload->pod, sizeof workload->pod, "%.*s", (int)length, uid);
    for (char *dash = workload->pod; (dash = strchr(dash, '_'));)
        *dash = '-';
}

static bool is_unit(const char *name)
{
    static const char *const kinds[] = {".service", ".scope", ".socket", ".mount", ".swap", NULL};
    return text_among(strrchr(name, '.'), kinds);
}

struct workload workload_of(const char *path)
{
    struct workload workload = {0};
    AUTO_FREE char *copy = text_copy(path ? path : "");
    char *rest = NULL;
    const char *parent = NULL;
    for (const char *name = strtok_r(copy, "/", &rest); name;
         parent = name, name = strtok_r(NULL, "/", &rest)) {
        find_container(&workload, name, parent);
        find_pod(&workload, name);
        if (is_unit(name))
            snprintf(workload.unit, sizeof workload.unit, "%s", name);
    }
    return workload;
}

/* Where both versions are mounted, a container's engine may have moved it in only one of them. */
static int worth_of(const char *path)
{
    const struct workload workload = workload_of(path);
    return *workload.container ? 3 : *workload.pod ? 2 : *workload.unit ? 1 : 0;
}

/* The kernel lists systemd's hierarchy and then version 2 last, so among equals the last wins. */
char *cgroup_choose(const char *lines)
{
    AUTO_FREE char *copy = text_copy(lines);
    char *rest = NULL;
    const char *best = NULL;
    for (const char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *path = strstr(line, ":/");
        if (path && (!best || worth_of(path + 1) >= worth_of(best)))
            best = path + 1;
    }
    return text_copy(best);
}

char *cgroup_in_words(const char *path)
{
    const struct workload workload = workload_of(path);
    if (*workload.container)
        return text_format("container %.*s",
                           strlen(workload.container) == ID_LENGTH ? SHORT_ID_LENGTH : ID_LENGTH,
                           workload.container);
    if (*workload.pod)
        return text_format("pod %s", workload.pod);
    const bool is_login = text_ends_with(workload.unit, ".scope") &&
                          (strstr(path, "/user.slice/") || text_equal(workload.unit, "init.scope"));
    return *workload.unit && !is_login ? text_copy(workload.unit) : NULL;
}
