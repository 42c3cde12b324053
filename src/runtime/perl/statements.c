/* Finds the statement that an op belongs to, where the last cop that was executed is another's.
 *
 * That happens in two ways. The compiler disables the cop of a block's only statement, but leaves
 * it in the tree. And a loop's condition has no cop, so it runs under the last one of the body. */
#include "runtime/kit/origins.h"
#include "runtime/perl/reader.h"

/* An op's last child links to that op, and the others to their next siblings. */
enum { OP_NEXT = 0, OP_LINK = 8, OP_FORMER_TYPE = 24, OP_BITS = 32, OP_FIRST_CHILD = 40 };
enum { HAS_SIBLING = 1 << 14, HAS_CHILDREN = 4 << 16 };
enum { MOST_STEPS = 1 << 15, DEEPEST_TREE = 512, COST_OF_STEP = 4 };

struct op {
    uint64_t sibling, parent, first_child;
    enum perl_op_role role;
    bool is_disabled;
};

struct search {
    const struct perl *perl;
    uint64_t wanted;
    bool is_return;
    unsigned steps;
    uint64_t found;
    bool is_ambiguous;
};

void perl_learn_ops(struct perl *perl)
{
    const uint64_t names = inspection_export(perl->inspection, "PL_op_name");
    for (size_t type = 0; heap_require(perl->heap, type < PERL_OP_TYPES); type++) {
        const char *name = inspection_constant(
            perl->inspection, heap_word(perl->heap, names + type * sizeof(uint64_t)));
        if (!heap_require(perl->heap, name))
            return;
        const size_t length = strlen(name);
        if (origins_listed(name, length, "nextstate dbstate"))
            perl->op_roles[type] = OP_STATEMENT;
        if (origins_listed(name, length, "entersub enterwrite require dofile entereval"))
            perl->op_roles[type] = OP_CALL;
        if (text_equal(name, "entereval"))
            return;
    }
}

/* Past the limits every op is a blank one, which ends every loop. */
static struct op read_op(struct search *search, uint64_t address)
{
    struct heap *heap = search->perl->heap;
    if (!heap_spend(heap, COST_OF_STEP) || !heap_require(heap, search->steps++ < MOST_STEPS))
        return (struct op){0};
    const uint64_t bits = heap_integer(heap, address + OP_BITS, 4);
    const uint64_t link = heap_word(heap, address + OP_LINK), type = bits % PERL_OP_TYPES;
    const uint64_t former = type ? type : heap_word(heap, address + OP_FORMER_TYPE);
    return (struct op){.sibling = bits & HAS_SIBLING ? link : 0,
                       .parent = bits & HAS_SIBLING ? 0 : link,
                       .first_child =
                           bits & HAS_CHILDREN ? heap_word(heap, address + OP_FIRST_CHILD) : 0,
                       .role = former < PERL_OP_TYPES ? search->perl->op_roles[former] : OP_OTHER,
                       .is_disabled = !type};
}

static bool is_wanted(const struct search *search, uint64_t address, const struct op *op)
{
    if (!search->is_return)
        return address == search->wanted;
    return op->role == OP_CALL && !op->is_disabled &&
           heap_word(search->perl->heap, address + OP_NEXT) == search->wanted;
}

/* Searches an op, its later siblings and all below them, but not what runs under another cop. The
 * last calls of several branches may return to the same op. */
static void search_below(struct search *search, uint64_t address, uint64_t cop, unsigned depth)
{
    heap_require(search->perl->heap, depth < DEEPEST_TREE);
    for (struct op op; address; address = op.sibling) {
        op = read_op(search, address);
        if (op.role == OP_STATEMENT && !op.is_disabled)
            return;
        if (op.role == OP_STATEMENT)
            cop = address;
        if (is_wanted(search, address, &op)) {
            search->is_ambiguous |= search->found && search->found != cop;
            search->found = cop;
        }
        if (op.first_child)
            search_below(search, op.first_child, cop, depth + 1);
    }
}

/* Finds the nearest cop that is an earlier sibling of the op, or of one above it. */
static void search_above(struct search *search, uint64_t address)
{
    while (address && !search->found) {
        struct op op = read_op(search, address);
        if (op.role == OP_STATEMENT)
            return;
        while (op.sibling)
            op = read_op(search, op.sibling);
        const uint64_t parent = op.parent;
        for (uint64_t at = parent ? read_op(search, parent).first_child : 0; at && at != address;
             at = op.sibling) {
            op = read_op(search, at);
            if (op.role == OP_STATEMENT)
                search->found = at;
        }
        address = parent;
    }
}

bool perl_calls_elsewhere(const struct perl *perl, uint64_t op, uint64_t return_op)
{
    return op && read_op(&(struct search){.perl = perl}, op).role == OP_CALL &&
           heap_word(perl->heap, op + OP_NEXT) != return_op;
}

/* An op may be one that C has made up, or be freed already, so a failure here is no damage. */
uint64_t perl_find_statement(const struct perl *perl, uint64_t cop, uint64_t op, bool is_return,
                             bool *is_ambiguous)
{
    if (!op || perl->heap->failed)
        return cop;
    struct search search = {.perl = perl, .wanted = op, .is_return = is_return};
    search_below(&search, read_op(&search, cop).sibling, cop, 0);
    search_above(&search, op);
    const bool is_found = search.found && !search.is_ambiguous && !perl->heap->failed;
    perl->heap->failed = perl->heap->exceeds_limits;
    *is_ambiguous = search.is_ambiguous;
    return is_found ? search.found : cop;
}
