/* A site is one address in one file, with everything that unwinding has learnt about it. Each
 * fact is worked out once, when it is first needed, and then serves every process that maps the
 * file.
 *
 * Sites, rules and what they point to belong to the unwinder_state, never move and are never
 * freed. Addresses are the file's own. Nothing fails: a file that cannot be read has rules whose
 * `arch` is NULL, and sites of which nothing is known. */
#ifndef USTACK_UNWIND_SITE_H
#define USTACK_UNWIND_SITE_H

#include "unwind/cfi.h"
#include "unwind/depth.h"
#include "unwind/exidx.h"

enum site_role {
    ROLE_PLAIN,
    ROLE_OUTERMOST,
    ROLE_RUNTIME, /* only the runtime's `step` hook can find the caller */
    /* It was generated when the runtime was built, and is walked like the code that is generated at
     * run time. */
    ROLE_GENERATED,
};

struct call_list {
    uint64_t *return_addresses;
    size_t count;
};

struct site {
    /* `pc` is the program counter as an address in the file. `address` is the one to look up: it
     * has no Thumb bit, and is one less for a return address. */
    uint64_t pc, address;
    bool exact;
    enum site_role role;
    const struct trampoline *trampoline;
    bool into_trampoline; /* pc is past the trampoline's first instruction */
    struct cfi_row *row;
    struct exidx_program exidx;

    bool has_call; /* the instruction before pc is a call */
    struct instruction call;
    /* No call left this return address: it is a function's entry, as for a fiber's exit routine. */
    bool is_synthetic_return;

    bool asked_libunwind;
    struct buffer libunwind_state;
    bool sought_function, has_function;
    uint64_t function_entry, function_end; /* on ARM, bit 0 of the entry says Thumb */
    bool sought_layout;
    struct frame_layout *layout;
    bool sought_depth;
    struct depth depth;
    bool sought_callers;
    struct call_list callers;
};

struct module_rules {
    struct object *object;
    const struct arch *arch;
    struct cfi_tables tables;
    const struct unwind_hooks *hooks;
    struct site **sites;
    size_t site_count;
    struct table site_index;
    /* Cached results of site_flow_from(), which the stack search asks for again and again. */
    struct flow_result *flows;
    size_t flow_count;
    struct table flow_index;
};

/* What a language runtime knows about its stacks that no table says. runtime/runtime.h supplies
 * these. */
struct unwind_hooks {
    enum site_role (*site_role)(const struct module_rules *rules, const struct site *site);
    /* Steps from a site with ROLE_RUNTIME. */
    enum step_status (*step)(struct walk *walk, const struct cursor *from,
                             const struct position *position, struct cursor *to);
    /* Tells whether the process has a runtime that will walk the code that it has generated. */
    bool (*walks_generated_code)(struct objects *objects, const struct process *process);
};

/* Returns NULL if the file was never given to objects_define(). */
struct module_rules *module_rules_get(struct unwinder_state *state, uint32_t file);
/* `arch` is the process's CPU. A file for another CPU is not examined. */
struct site *site_get(struct module_rules *rules, const struct arch *arch, uint64_t pc, bool exact);
/* Finds the file and the site of a program counter in the process that is being walked. */
struct position walk_locate(struct walk *walk, uint64_t pc, bool exact);
/* Tells whether the instruction before `pc` is a call. Unlike site_get(), it remembers nothing. */
bool module_call_before(const struct module_rules *rules, uint64_t pc, struct instruction *call);
/* Recognises a thread's outermost frame by its address or its function's name, for when no unwind
 * table marks it. */
bool site_starts_a_thread(const struct module_rules *rules, const struct site *site);
/* Sets the site's `function_entry`, and its `function_end` if a symbol gives one. Returns false
 * if the entry is not known, as in the cold part of a function. */
bool site_find_function(struct module_rules *rules, struct site *site);
/* Returns the frame's shape according to the code, or NULL. */
const struct frame_layout *site_layout(struct module_rules *rules, struct site *site);
/* Returns what depth_prove() says of the site. */
struct depth site_depth(struct module_rules *rules, struct site *site);
/* Follows the code from `entry` to the site, to learn the frame's layout there. */
struct flow_result site_flow_from(struct module_rules *rules, struct site *site, uint64_t entry);
/* Returns the executable segment around `address`. Its bytes are empty if there is none. */
struct flow_code module_code(const struct module_rules *rules, uint64_t address);

#endif
