/* Reads CRuby 2.7 to 4.0 on x86-64. This header is for the files of this folder.
 *
 * Ruby publishes no offsets, and from 3.3 exports no variable that leads to its threads. But each
 * object that wraps a C structure names its own type, so the roots are found by searching and then
 * checked. Every function here reports nonsense by failing the heap.
 *
 * In the roster, a thread's `address` and its BY_RECORD key are its rb_thread_t. */
#ifndef USTACK_RUNTIME_RUBY_READER_H
#define USTACK_RUNTIME_RUBY_READER_H

#include "runtime/kit/interpreter.h"
#include "runtime/kit/layout.h"

#define RUBY_KEYWORD "ruby"
#define RUBY_VERSION(major, minor) ((major)*100U + (minor))

/* What differs between versions. Offsets that do not are named where they are used. */
enum ruby_field {
    RB_NIL, /* the value of nil */
    RB_DATA_TYPE,
    RB_VM_MAIN_THREAD,
    RB_THREAD_VM,
    RB_THREAD_CONTEXT,
    RB_THREAD_NATIVE, /* 0 if the thread itself has the pthread_t */
    RB_PTHREAD,
    RB_THREAD_QUEUE_NODE,
    RB_GROUP_TO_NAME, /* counted from `group_offset` */
    RB_RING_TO_GVL,   /* from the head of a Ractor's ring of threads to its lock's holder */
    RB_CONTEXT_THREAD,
    RB_FRAME_SIZE,
    RB_BODY_LINES,
    RB_LINE_SIZE,
    RB_BODY_PARENT,
};

enum ruby_type { RUBY_STRING = 5, RUBY_ARRAY = 7, RUBY_DATA = 12, RUBY_INTERNAL = 26 };
enum { RUBY_WORD = 8, RUBY_TYPE_MASK = 0x1f, RUBY_DATA_POINTER = 32 };

struct ruby {
    struct interpreter interpreter;
    struct inspection *inspection;
    struct heap *heap;
    struct layout layout;
    uint64_t vm;
    uint64_t symbols; /* the variable that points to the names of all IDs */
    /* Where a thread has its ThreadGroup. Its name and its wait lie a fixed way further on. */
    uint32_t group_offset;
    /* For each of the roster's threads, the word that names the holder of its global lock. */
    uint64_t *gvls;
};

static inline uint64_t ruby_word(struct ruby *ruby, uint64_t structure, enum ruby_field field)
{
    return heap_word(ruby->heap, structure + ruby->layout.of[field]);
}

static inline bool ruby_has_code_at(const struct ruby *ruby, uint64_t address)
{
    const struct module *module = process_module_at(ruby->inspection->process, address);
    return module && module->file == ruby->inspection->object->index;
}

/* layout.c */

/* Fills in `layout`, `vm`, `symbols` and `group_offset`. Otherwise it returns false, with a note
 * unless the interpreter has never been started. */
bool ruby_find_roots(struct ruby *ruby);

/* objects.c. The first two take any word, and never fail the heap. */

bool ruby_is_a(struct ruby *ruby, uint64_t value, enum ruby_type type);
/* Returns the C structure that an object of the type with this name wraps, or 0. */
uint64_t ruby_unwrap(struct ruby *ruby, uint64_t value, const char *type_name);
uint64_t ruby_element(struct ruby *ruby, uint64_t array, uint64_t index);
/* The caller frees these texts, which are NULL if the heap has failed. */
char *ruby_string(struct ruby *ruby, uint64_t string);
char *ruby_id_name(struct ruby *ruby, uint64_t id);

/* threads.c */

/* Enrols and names the threads of every Ractor, and allocates `gvls`. */
void ruby_read_threads(struct ruby *ruby);
/* Returns 0 for a thread that is on no native one. */
uint64_t ruby_pthread(struct ruby *ruby, uint64_t thread);
/* Returns the execution context of the fiber that the thread runs. */
uint64_t ruby_context(struct ruby *ruby, const struct known_thread *known);
bool ruby_has_ended(struct interpreter *interpreter, const struct known_thread *known);

/* frames.c */

void ruby_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                     struct chain *chain);
void ruby_name_frame(struct interpreter *interpreter, struct chain_frame *frame);
/* Returns the `self` of the frame at this address. */
uint64_t ruby_receiver(struct ruby *ruby, uint64_t frame);

/* tags.c */

/* Gives each frame of a context's chain its anchor. */
void ruby_anchor_frames(struct ruby *ruby, uint64_t context, struct chain *chain);

/* yjit.c */

/* Replaces the native frames that had to be guessed beyond YJIT's code, as far as it can prove
 * better ones. Call it before the thread gets its places. */
void ruby_unwind_yjit(struct ruby *ruby, const struct known_thread *known);

/* locks.c */

void ruby_read_locks(struct ruby *ruby);

/* origins.c has the hooks label_place and label_process. */

void ruby_label_place(struct place *place, const char *module);
void ruby_label_process(struct process *process);

#endif
