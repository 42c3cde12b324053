/* Node's frames are not read from its heap, but it can be asked to name them in a perf map. */
#include "runtime/runtime.h"

static const char *explain_unnamed_code(const struct file *file)
{
    static const char *const programs[] = {"node", "nodejs", NULL};
    const char *name = path_base_name(file->path ? file->path : "");
    return text_among(name, programs) || text_starts_with(name, "libnode.so")
               ? "its JavaScript frames have no names; start node with --perf-basic-prof to get "
                 "them"
               : NULL;
}

const struct runtime runtime_node = {.explain_unnamed_code = explain_unnamed_code};
