/* Ties the threads that a runtime knows to those that were captured, by whichever value its heap
 * uses to refer to one.
 *
 * A roster starts with every captured thread, in the process's order. It owns its entries, and
 * borrows the threads. Those that a runtime enrols get its keyword and title when the inspection
 * ends. A pointer to an entry lasts until the next roster_enrol(). */
#ifndef USTACK_RUNTIME_KIT_ROSTER_H
#define USTACK_RUNTIME_KIT_ROSTER_H

#include "model/snapshot.h"

enum thread_key {
    BY_TID,     /* in the target's own PID namespace */
    BY_PTHREAD, /* its pthread_t */
    BY_RECORD,  /* the address of the runtime's own structure for it */
    BY_OBJECT,  /* the address of the object that the program sees */
    BY_OWNER,   /* what the runtime's locks hold while it owns them */
    THREAD_KEY_COUNT,
};

struct known_thread {
    struct thread *thread; /* NULL if it began after the capture */
    int32_t tid;           /* in the target's own PID namespace */
    uint64_t address;      /* whatever the runtime reads it from; 0 if it is not the runtime's */
    /* interpreter_read_stacks() sets the rest. */
    bool is_read;
    bool is_at_rest; /* all its frames are sure, and are those of its captured wait */
    /* The address of the innermost one, if it is still there. Otherwise 0. */
    uint64_t resting_frame;
};

struct roster {
    struct known_thread *items;
    size_t count;
    struct table by[THREAD_KEY_COUNT];
};

/* Drops whatever the roster had, and lists the captured threads. It must be zeroed at first. */
void roster_reset(struct roster *roster, const struct process *process);
void roster_deinit(struct roster *roster);
/* Gives a thread its address, and adds it if it was not captured. Returns NULL if the id is
 * impossible, or if that thread has an address already. */
struct known_thread *roster_enrol(struct roster *roster, uint64_t tid, uint64_t address);
/* Lets roster_find() find the thread by this value. */
void roster_link(struct roster *roster, const struct known_thread *known, enum thread_key key,
                 uint64_t value);
/* Returns NULL if no thread has this value. */
struct known_thread *roster_find(const struct roster *roster, enum thread_key key, uint64_t value);

#endif
