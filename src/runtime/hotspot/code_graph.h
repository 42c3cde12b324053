/* The flow of control in one compiled method, and the innermost loop around an instruction.
 *
 * The code may be any bytes. Where the flow cannot be followed in full, as through a jump table, no
 * loop is found. A graph owns its nodes, and does not keep the code. */
#ifndef USTACK_RUNTIME_HOTSPOT_CODE_GRAPH_H
#define USTACK_RUNTIME_HOTSPOT_CODE_GRAPH_H

#include "unwind/flow.h"

/* One instruction. */
struct code_node {
    uint64_t address;
    struct code_node *next[2]; /* the one that follows and the target of a jump; may be NULL */
    uint32_t ways_in;
    bool is_plain;  /* it is no call, jump or return */
    bool is_opaque; /* what runs after it is unknown */
    bool in_loop;
    bool is_head, is_reached, leads_back; /* for the search alone */
};

struct code_graph {
    struct code_node *nodes; /* by address */
    size_t count;
};

#define AUTO_CODE_GRAPH __attribute__((cleanup(code_graph_deinit)))

struct code_graph code_graph_build(const struct flow_code *code);
/* Sets `in_loop` for the smallest loop around `pc`. Returns false if there is none, or if that loop
 * may hold another. Call it once for a graph. */
bool code_graph_find_loop(struct code_graph *graph, uint64_t pc);
void code_graph_deinit(struct code_graph *graph);

#endif
