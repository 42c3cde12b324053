/* Opens the files that a target or a snapshot names. Once the stacks are captured only the opener
 * needs privilege, so it does little: it hands out regular ELF files, perf maps and generated
 * source files, read-only.
 *
 * A request comes from a worker and is not trusted; a grant comes from the parent. The worker may
 * choose the path, since files name their debug files. So what decides is the file that is found:
 * never a core, never one that only a process's descriptors lead to, and for a live process no
 * private program but the one that was granted. */
#ifndef USTACK_OBJECT_OPENER_H
#define USTACK_OBJECT_OPENER_H

#include "object/open_request.h"

struct file_grant file_grant_for(const struct file *file, uint32_t index);
/* Opens the file in this process, with whatever rights this process has. It may hang. */
struct opened_file open_directly(const struct open_request *request, const struct file_grant *grant,
                                 const struct lookup_settings *settings, struct progress *progress);

#endif
