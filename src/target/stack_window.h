/* Decides which bytes of a stack are worth copying, and copies them from any source. A window is
 * the range of addresses for one copy.
 *
 * A copy that meets unreadable memory is short, and no error. The functions that copy use
 * pool_scratch(), and can get stuck as any read of a source can. */
#ifndef USTACK_TARGET_STACK_WINDOW_H
#define USTACK_TARGET_STACK_WINDOW_H

#include "target/source.h"

/* Adds up to `size` bytes to `memory`, as far as they are readable. Returns how many. */
size_t memory_copy(struct memory_reader *reader, uint64_t address, size_t size,
                   struct memory *memory);

/* Returns where the stack that holds `sp` ends, or 0 if that is unknown. */
uint64_t stack_top_of(const struct process *process, uint64_t thread_pointer, uint64_t sp);
/* Returns the range to copy first: from just below `sp` up to `top`, but at most `most` bytes. */
struct range stack_first_window(const struct process *process, uint64_t sp, uint64_t top,
                                size_t most);
/* A first window starts in the red zone below sp, which may lie in a guard page and so fail the
 * whole read. This moves the start up to the next page, and returns false if that cannot be the
 * cause. */
bool stack_window_skip_guard(struct range *window);
/* Returns END_SIZE_LIMIT or END_MEMORY_BUDGET if that limit of ours forbids a longer copy, and
 * otherwise END_NONE. */
enum stack_end stack_limit_reached(const struct thread *thread);
/* Copies a first window, and returns the address at which the copy ends. */
uint64_t stack_copy_first(struct memory_reader *reader, struct range window, struct memory *copy);
/* Returns the range to copy once the thread's stack has turned out to go on at `address`. It grows
 * with what the thread has already, and is empty at the limits. */
struct range stack_next_window(const struct process *process, const struct thread *thread,
                               uint64_t address);

/* Copies that next window into `more`. Fails if the thread has run since it was captured,
 * because the bytes would then not belong to its registers. `more` may hold bytes even then:
 * free them, and do not use them. */
bool stack_read_more(struct memory_reader *reader, const struct process *process,
                     const struct thread *thread, uint64_t address, struct memory *more);
/* Adds the code at the thread's pc to its stack copy if no file holds that code. The unwinder needs
 * it to see whether generated code has set up its frame. */
void stack_copy_generated_code(struct memory_reader *reader, const struct process *process,
                               struct thread *thread);

#endif
