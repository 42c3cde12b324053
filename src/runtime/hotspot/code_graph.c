#include "runtime/hotspot/code_graph.h"

/* Most jumps lead forwards, so a few sweeps over the code settle any question about it. */
enum { MOST_SWEEPS = 32 };
enum { DEEPEST_LOOP = 16, MOST_PADDING = 64 };

static const struct code_node *end_of(const struct code_graph *graph)
{
    return graph->count ? graph->nodes + graph->count : graph->nodes;
}

static struct code_node *node_at(const struct code_graph *graph, uint64_t address)
{
    const size_t index = COUNT_LEADING(i, graph->count, graph->nodes[i].address < address);
    return index < graph->count && graph->nodes[index].address == address ? &graph->nodes[index]
                                                                          : NULL;
}

static void link_node(const struct code_graph *graph, const struct flow_code *code,
                      struct code_node *node)
{
    const struct instruction what = flow_decode(code, node->address);
    const bool jumps = what.kind == INSTRUCTION_JUMP;
    node->is_plain = what.kind == INSTRUCTION_PLAIN;
    if (node->is_plain || what.kind == INSTRUCTION_CALL || what.conditional)
        node->next[0] = node + 1 < end_of(graph) ? node + 1 : NULL;
    if (jumps && !what.indirect)
        node->next[1] = node_at(graph, what.target);
    const bool stays_inside = what.indirect || what.target - code->start < code->bytes.size;
    node->is_opaque = !what.size || (jumps && stays_inside && !node->next[1]);
    for (size_t i = 0; i < COUNT_OF(node->next); i++)
        if (node->next[i])
            node->next[i]->ways_in++;
}

/* The padding that aligns a loop may follow a jump, and is then no way into the loop. */
static void cut_padding(struct code_node *first)
{
    struct code_node *last = first;
    while (last->is_plain && last->next[0] && last->next[0]->ways_in == 1)
        last = last->next[0];
    if (last->is_plain && last->next[0] && last->address - first->address < MOST_PADDING)
        last->next[0] = NULL;
}

struct code_graph code_graph_build(const struct flow_code *code)
{
    struct code_graph graph = {0};
    for (size_t at = 0; at < code->bytes.size;
         at += (size_t)max_u64(flow_decode(code, code->start + at).size, 1))
        PUSH(graph.nodes, graph.count)->address = code->start + at;
    for (struct code_node *node = graph.nodes; node < end_of(&graph); node++)
        link_node(&graph, code, node);
    for (size_t i = 1; i < graph.count; i++)
        if (!graph.nodes[i].ways_in)
            cut_padding(&graph.nodes[i]);
    return graph;
}

/* A loop falls apart into those that it holds once the ways back to its heads are cut. */
static bool may_enter(const struct code_node *node)
{
    return node && node->in_loop && !node->is_head;
}

/* These three return whether they have changed the node or its neighbours. */
typedef bool sweep_step(struct code_node *node, const struct code_node *start);

static bool spread_from_start(struct code_node *node, const struct code_node *start)
{
    bool changed = false;
    for (size_t i = 0; (node == start || node->is_reached) && i < COUNT_OF(node->next); i++) {
        if (may_enter(node->next[i]) && !node->next[i]->is_reached)
            changed = node->next[i]->is_reached = true;
    }
    return changed;
}

static bool spread_to_start(struct code_node *node, const struct code_node *start)
{
    for (size_t i = 0; node->is_reached && !node->leads_back && i < COUNT_OF(node->next); i++)
        if (may_enter(node->next[i]) && (node->next[i] == start || node->next[i]->leads_back))
            return node->leads_back = true;
    return false;
}

static bool drop_dead_end(struct code_node *node, const struct code_node *start)
{
    (void)start;
    if (!node->leads_back)
        return false;
    for (size_t i = 0; i < COUNT_OF(node->next); i++)
        if (may_enter(node->next[i]) && node->next[i]->leads_back)
            return false;
    node->leads_back = false;
    return true;
}

static bool sweep(const struct code_graph *graph, sweep_step *step, const struct code_node *start)
{
    for (int round = 0; round < MOST_SWEEPS; round++) {
        bool changed = false;
        for (size_t i = 0; i < graph->count; i++)
            changed |= step(&graph->nodes[round % 2 ? i : graph->count - 1 - i], start);
        if (!changed)
            return true;
    }
    return false;
}

/* Sets `leads_back` for the instructions that lie on a circle through `start`. */
static bool find_circles(const struct code_graph *graph, const struct code_node *start)
{
    for (struct code_node *node = graph->nodes; node < end_of(graph); node++)
        node->is_reached = node->leads_back = false;
    if (!sweep(graph, spread_from_start, start))
        return false;
    for (struct code_node *node = graph->nodes; node < end_of(graph); node++)
        if (node->is_reached && node->is_opaque)
            return false;
    return sweep(graph, spread_to_start, start);
}

static void shrink_to_circles(const struct code_graph *graph)
{
    for (struct code_node *node = graph->nodes; node < end_of(graph); node++)
        node->in_loop = node->leads_back;
    for (struct code_node *node = graph->nodes; node < end_of(graph); node++)
        for (size_t i = 0; !node->in_loop && i < COUNT_OF(node->next); i++)
            if (node->next[i] && node->next[i]->in_loop)
                node->next[i]->is_head = true;
}

/* A second way back may be that of an outer loop which begins at the same instruction. */
static bool has_one_way_back(const struct code_graph *graph)
{
    size_t ways = 0;
    for (const struct code_node *node = graph->nodes; node < end_of(graph); node++)
        for (size_t i = 0; node->in_loop && i < COUNT_OF(node->next); i++)
            ways += node->next[i] && node->next[i]->in_loop && node->next[i]->is_head;
    return ways == 1;
}

static bool holds_no_loop(const struct code_graph *graph)
{
    for (struct code_node *node = graph->nodes; node < end_of(graph); node++)
        node->leads_back = node->in_loop;
    bool is_empty = sweep(graph, drop_dead_end, NULL);
    for (struct code_node *node = graph->nodes; node < end_of(graph); node++)
        is_empty &= !node->leads_back;
    return is_empty;
}

bool code_graph_find_loop(struct code_graph *graph, uint64_t pc)
{
    const struct code_node *start = node_at(graph, pc);
    for (struct code_node *node = graph->nodes; node < end_of(graph); node++)
        node->in_loop = true;
    for (int depth = 0; start && depth < DEEPEST_LOOP && find_circles(graph, start); depth++) {
        if (!start->leads_back)
            return depth && has_one_way_back(graph) && holds_no_loop(graph);
        shrink_to_circles(graph);
    }
    return false;
}

void code_graph_deinit(struct code_graph *graph)
{
    free(graph->nodes);
}
