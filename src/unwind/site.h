/* Everything that unwinding needs to know about one address, worked out once. */
#ifndef USTACK_UNWIND_SITE_H
#define USTACK_UNWIND_SITE_H

#include "unwind/cfi.h"
#include "unwind/exidx.h"
#include "unwind/flow.h"

enum site_role {
    ROLE_PLAIN,
    ROLE_OUTERMOST,
    ROLE_SWITCHES_STACK, /* Go's runtime: its tables do not hold across the switch */
};

struct site {
    uint64_t pc, address; /* in the file: as in the register, and as looked up */
    bool exact;
    enum site_role role;
    bool calls_c; /* it is the call in Go's asmcgocall */
    const struct trampoline *trampoline;
    bool into_trampoline; /* past its first instruction */
    struct cfi_row *row;
    struct exidx_program exidx;

    bool has_call; /* the instruction before is one */
    struct instruction call;
    bool is_planted; /* a return address that no call left: the start of a fiber's exit routine */

    bool asked_libunwind;
    struct buffer libunwind_state;
    bool sought_function, has_function;
    uint64_t function_entry, function_end; /* on ARM, bit 0 of the entry says Thumb */
    bool sought_layout;
    struct frame_layout *layout;
};

struct module_rules {
    struct object *object;
    const struct arch *arch;
    struct cfi_tables tables;
    bool is_go;
    struct site **sites;
    size_t site_count;
    struct table site_index;
    /* Flows from a call's target to a site, which the search asks for again and again. */
    struct flow_result *flows;
    size_t flow_count;
    struct table flow_index;
};

/* NULL if the file was never described to us. */
struct module_rules *module_rules_get(struct unwinder_state *state, uint32_t file);
struct site *site_get(struct module_rules *rules, const struct arch *arch, uint64_t pc, bool exact);
/* Whether the instruction before `pc` is a call. Cheap, and remembers nothing. */
bool module_call_before(const struct module_rules *rules, uint64_t pc, struct instruction *call);
bool site_find_function(struct module_rules *rules, struct site *site);
/* The frame's shape according to the code, or NULL. */
const struct frame_layout *site_layout(struct module_rules *rules, struct site *site);
/* What running from `entry` says about the frame at the site. */
struct flow_result site_flow_from(struct module_rules *rules, struct site *site, uint64_t entry);
struct flow_code module_code(const struct module_rules *rules, uint64_t address);

#endif
