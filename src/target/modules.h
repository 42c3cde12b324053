/* Works out which ELF files are loaded where, from mappings and the headers in memory. No file
 * is opened, but reading a mapped file's headers can get stuck on its file system. The pool then
 * runs the item again, and that file is left unread, with a note. */
#ifndef USTACK_TARGET_MODULES_H
#define USTACK_TARGET_MODULES_H

#include <pthread.h>

#include "target/maps.h"
#include "target/source.h"

/* Remembers each file's headers, so that they are read once however many processes map it. It
 * adds the files to `snapshot`, which it does not own, and which must outlive it. */
struct module_finder {
    struct snapshot *snapshot;
    pthread_mutex_t lock;
    struct known_file **known;
    size_t known_count;
    struct table index;
};

void module_finder_init(struct module_finder *finder, struct snapshot *snapshot);
void module_finder_deinit(struct module_finder *finder);
/* Forgets the headers, since between samples a file may be written anew under the same inode. */
void module_finder_forget(struct module_finder *finder);
/* Call this if the process has loaded code since its mappings were read: the headers that were
 * found in it may be those of another file. Such files are examined anew each time. */
void module_finder_doubt(struct module_finder *finder, int32_t pid);

/* Sets the process's modules, code mappings, CPU and pointer mask. The CPU is that of the module
 * that holds the address `program`, or else of the first, and stays NULL if there is none.
 * Several threads may call this at once, each for its own process. */
void modules_find(struct module_finder *finder, struct process *process, const struct maps *maps,
                  struct memory_reader *memory, uint64_t program);
/* The same for a process that is loading libraries, in which a header may have been read while
 * another file lay at its address. It neither trusts nor changes what the finder remembers. */
void modules_find_afresh(struct module_finder *finder, struct process *process,
                         const struct maps *maps, struct memory_reader *memory, uint64_t program);

#endif
