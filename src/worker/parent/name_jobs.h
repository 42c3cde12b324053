/* What the parent asks of its workers about files. The results go into the snapshot, which owns
 * them. A job that fails leaves its names unknown. Each function returns false if the deadline cut
 * it short. */
#ifndef USTACK_WORKER_PARENT_NAME_JOBS_H
#define USTACK_WORKER_PARENT_NAME_JOBS_H

#include "worker/parent/tail_call_gaps.h"

/* Asks for the symbol of each distinct frame; with `only_images`, just in files with an image. */
void want_frame_symbols(struct snapshot *snapshot, bool only_images);
/* Has the first worker start on the debug data of the process's C library, if lines will be wanted.
 * Nearly every stack has frames there, and inflating that data is most of a small dump. This never
 * waits. The process must be the snapshot's only one, and needs only its modules. */
void inflate_c_library_ahead(struct workers *workers, const struct process *process);
/* Names come first and lines after, so that a deadline or bad debug data costs only the lines. */
bool resolve_symbols(struct workers *workers, struct tail_call_gaps *tail_calls,
                     struct deadline deadline);
/* Names the frames of live processes that lie outside modules, from their perf maps. With `advise`,
 * a process whose generated code gets no name may get a note on how to have some. */
bool resolve_jit_names(struct workers *workers, bool advise, struct deadline deadline);
/* Gives each live file that has no build-id a size and a checksum, by which it can be known later.
 */
bool identify_files(struct workers *workers, struct deadline deadline);

#endif
