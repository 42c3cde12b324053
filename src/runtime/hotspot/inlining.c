#include "runtime/hotspot/inlining.h"

#include "runtime/hotspot/code_graph.h"
#include "runtime/hotspot/method.h"

enum { MOST_CODE = 64 << 10, MOST_STEPS_TO_POLL = 12, FIRST_WITH_POLLS_AFTER_LOOPS = 10 };

struct compiled {
    struct vm *vm;
    const struct blob *blob;
    struct flow_code code;
};

void inlining_read(struct vm *vm, const struct blob *blob, uint32_t innermost,
                   struct scope_chain *chain)
{
    struct scope scope = {blob->method, NO_BYTECODE, innermost};
    size_t count = 0;
    do {
        if (scope.caller)
            scope = blob_read_scope(vm, blob, scope.caller);
        chain->scopes[count++] = scope;
    } while (scope.caller && count < LIMIT_INLINE_DEPTH);
    for (size_t i = 0; i < count / 2; i++)
        SWAP(chain->scopes[i], chain->scopes[count - 1 - i]);
    chain->count = chain->sure = !scope.caller && scope.method == blob->method ? count : 0;
}

/* Counts the outer methods that both chains have, called from the same places. */
static size_t count_shared(const struct scope_chain *a, const struct scope_chain *b)
{
    size_t count = 0;
    while (count < min_size(a->count, b->count) &&
           a->scopes[count].method == b->scopes[count].method &&
           (!count || a->scopes[count - 1].bytecode == b->scopes[count - 1].bytecode))
        count++;
    return count;
}

static uint32_t record_at(const struct compiled *compiled, const struct code_node *node)
{
    bool is_exact;
    const uint32_t scope = blob_find_scope(compiled->vm, compiled->blob, node->address, &is_exact);
    return is_exact ? scope : 0;
}

/* A poll is a read whose result is unused: `test %eax, (...)`, or `ldr wzr, [...]`. */
static bool is_poll(const struct flow_code *code, uint64_t address)
{
    enum {
        X86_REX_B = 0x41,
        X86_TEST = 0x85,
        X86_MOST_EAX_WITH_MEMORY = 0x47,
        X86_REGISTER = 0x38
    };
    const struct span bytes = span_from(code->bytes, address - code->start);
    if (code->arch->id == ARCH_AARCH64)
        return (span_integer(bytes, 0, 4) & 0xfffffc1f) == 0xb940001f;
    const size_t opcode = span_integer(bytes, 0, 1) == X86_REX_B;
    const uint64_t operands = span_integer(bytes, opcode + 1, 1);
    return span_integer(bytes, opcode, 1) == X86_TEST && operands <= X86_MOST_EAX_WITH_MEMORY &&
           !(operands & X86_REGISTER);
}

/* A conditional jump back has a poll even if it is never taken, and so compiled into no loop. */
static bool is_loop_poll(const struct compiled *compiled, const struct code_node *node)
{
    const uint32_t record = is_poll(&compiled->code, node->address) ? record_at(compiled, node) : 0;
    if (!record)
        return false;
    const struct scope scope = blob_read_scope(compiled->vm, compiled->blob, record);
    return method_has_goto_at(compiled->vm, scope.method, scope.bytecode);
}

/* A counted loop runs many turns without a poll, and has it straight after its exit. */
static const struct code_node *poll_after(const struct compiled *compiled,
                                          const struct code_node *node)
{
    for (int i = 0; i < MOST_STEPS_TO_POLL && node && node->is_plain && node->ways_in == 1; i++) {
        if (record_at(compiled, node))
            return is_loop_poll(compiled, node) ? node : NULL;
        node = node->next[0];
    }
    return NULL;
}

static const struct code_node *find_poll(const struct compiled *compiled,
                                         const struct code_graph *graph)
{
    const struct code_node *after = NULL;
    for (size_t i = 0; i < graph->count; i++) {
        const struct code_node *node = &graph->nodes[i];
        if (!node->in_loop)
            continue;
        if (is_loop_poll(compiled, node))
            return node;
        for (size_t way = 0; !after && way < COUNT_OF(node->next); way++)
            if (node->next[way] && !node->next[way]->in_loop)
                after = poll_after(compiled, node->next[way]);
    }
    return compiled->vm->version >= FIRST_WITH_POLLS_AFTER_LOOPS ? after : NULL;
}

/* Gives the methods within which the whole loop around `pc` runs. Every record in the loop must
 * bear its poll out. */
static bool read_loop_chain(const struct compiled *compiled, uint64_t pc, struct scope_chain *chain)
{
    AUTO_CODE_GRAPH struct code_graph graph = code_graph_build(&compiled->code);
    const struct code_node *poll =
        code_graph_find_loop(&graph, pc) ? find_poll(compiled, &graph) : NULL;
    if (!poll)
        return false;
    inlining_read(compiled->vm, compiled->blob, record_at(compiled, poll), chain);
    for (size_t i = 0; i < graph.count && chain->count > 1; i++) {
        const uint32_t record = graph.nodes[i].in_loop ? record_at(compiled, &graph.nodes[i]) : 0;
        if (!record)
            continue;
        struct scope_chain other;
        inlining_read(compiled->vm, compiled->blob, record, &other);
        chain->count = count_shared(chain, &other);
    }
    return chain->count;
}

void inlining_narrow(struct vm *vm, const struct blob *blob, uint64_t pc, struct scope_chain *chain)
{
    if (!chain->count)
        return;
    const size_t size = min_size(blob->code.end - blob->code.start, MOST_CODE + 1);
    AUTO_FREE uint8_t *bytes = reallocate(NULL, size, 1);
    const struct compiled compiled = {
        vm,
        blob,
        {.arch = vm->inspection->process->arch, .bytes = {bytes, size}, .start = blob->code.start}};
    struct scope_chain loop;
    inspection_beat(vm->inspection);
    chain->sure = 1;
    if (size <= MOST_CODE && heap_read(vm->heap, blob->code.start, bytes, size) &&
        read_loop_chain(&compiled, pc, &loop)) {
        if (count_shared(chain, &loop) < loop.count)
            *chain = loop;
        chain->sure = loop.count;
    }
    chain->scopes[chain->sure - 1].bytecode = NO_BYTECODE;
}
