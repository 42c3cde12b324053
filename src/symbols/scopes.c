#include "symbols/scopes.h"

#include <dwarf.h>

#include "object/lone_unit.h"
#include "symbols/ada_names.h"
#include "symbols/demangle.h"

enum { DEEPEST_NESTING = 128, LONGEST_REFERENCE_CHAIN = 16 };

/* A function, or a scope that can hold one. Nodes are kept in the order of the file. */
struct node {
    Dwarf_Die die;
    size_t parent;
};

struct covered {
    uint64_t start, end;
    Dwarf_Die die;
};

struct coverage {
    struct covered *ranges;
    size_t count;
};

struct unit_index {
    struct node *nodes;
    size_t node_count;
    struct coverage functions;
};

struct dwarf_index {
    bool listed_units;
    struct coverage units;
    struct unit_index **indexes;
    size_t index_count;
    struct table index_by_unit;
};

/* DWARF 5 and GNU each have a form for a reference into the file that dwz shares. Debian 12's
 * libdw follows only GNU's, so the other is renamed. */
static bool follow_reference(Dwarf_Attribute *reference, Dwarf_Die *target)
{
    if (reference && reference->form == DW_FORM_ref_sup4)
        reference->form = DW_FORM_GNU_ref_alt;
    return dwarf_formref_die(reference, target) != NULL;
}

static Dwarf_Attribute *find_attribute(const Dwarf_Die *start, unsigned attribute,
                                       Dwarf_Attribute *value)
{
    Dwarf_Die die = *start;
    for (int i = 0; i < LONGEST_REFERENCE_CHAIN; i++) {
        if (dwarf_attr(&die, attribute, value))
            return value;
        Dwarf_Attribute *origin = dwarf_attr(&die, DW_AT_abstract_origin, value);
        /* libdw knows what a split unit inherits from its skeleton. */
        if (!follow_reference(origin ? origin : dwarf_attr(&die, DW_AT_specification, value), &die))
            return dwarf_attr_integrate(&die, attribute, value);
    }
    return NULL;
}

const char *die_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(find_attribute(die, attribute, &value));
}

static const char *die_linkage_name(Dwarf_Die *die)
{
    const char *name = die_text(die, DW_AT_linkage_name);
    return name ? name : die_text(die, DW_AT_MIPS_linkage_name);
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return follow_reference(find_attribute(die, attribute, &value), target);
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, attribute, &value), &number) == 0 ? number : 0;
}

uint64_t die_address(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Addr address;
    return dwarf_formaddr(dwarf_attr(die, attribute, &value), &address) == 0 ? address : 0;
}

bool die_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    bool flag = false;
    return dwarf_formflag(dwarf_attr(die, attribute, &value), &flag) == 0 && flag;
}

bool die_is_call_site(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

uint64_t call_site_return_address(Dwarf_Die *site)
{
    return die_address(site,
                       dwarf_tag(site) == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc);
}

static void cover(struct coverage *coverage, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    /* Linkers put the code that they discarded at 0 or 1. */
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            *PUSH(coverage->ranges, coverage->count) = (struct covered){start, end, *die};
}

static int compare_covered(const void *a, const void *b)
{
    const struct covered *first = a, *second = b;
    const int by_start = compare_u64(first->start, second->start);
    return by_start ? by_start
                    : compare_u64((uintptr_t)second->die.addr, (uintptr_t)first->die.addr);
}

static bool find_covering(const struct coverage *coverage, uint64_t address, Dwarf_Die *die)
{
    enum { MOST_OVERLAPS = 8 };
    const size_t low = COUNT_LEADING(i, coverage->count, coverage->ranges[i].start <= address);
    for (size_t i = low; i-- > 0 && low - i <= MOST_OVERLAPS;) {
        if (address < coverage->ranges[i].end) {
            *die = coverage->ranges[i].die;
            return true;
        }
    }
    return false;
}

static bool find_unit(struct object *object, Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    struct dwarf_index *index = object->dwarf_index;
    if (object_lone_unit(object, address, unit))
        return true;
    if (dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
        return true;
    if (!index->listed_units) {
        index->listed_units = true;
        Dwarf_Die die;
        int status;
        for (Dwarf_CU *next = NULL;
             (status = dwarf_get_units(dwarf, next, &next, NULL, NULL, &die, NULL)) == 0;)
            if (die.cu)
                cover(&index->units, &die);
        if (status < 0 || !index->units.count)
            object_note(object, "its debug data is damaged or in a form that libdw cannot "
                                "read, so lines may be missing");
        SORT(index->units.ranges, index->units.count, compare_covered);
    }
    return find_covering(&index->units, address, unit);
}

static void index_children(struct unit_index *unit, Dwarf_Die *die, size_t parent, int depth)
{
    Dwarf_Die child;
    FOR_EACH_CHILD (child, depth < DEEPEST_NESTING ? die : NULL) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_lexical_block) {
            index_children(unit, &child, parent, depth + 1);
        } else if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
                   tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
                   tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type) {
            *PUSH(unit->nodes, unit->node_count) = (struct node){child, parent};
            if (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration))
                continue;
            if (tag == DW_TAG_subprogram)
                cover(&unit->functions, &child);
            index_children(unit, &child, unit->node_count - 1, depth + 1);
        }
    }
}

static const struct unit_index *index_unit(struct dwarf_index *index, Dwarf_Die *die)
{
    const size_t found = table_find(&index->index_by_unit, (uintptr_t)die->cu);
    if (found != NOT_FOUND)
        return index->indexes[found];
    struct unit_index *unit = ALLOCATE(struct unit_index, 1);
    Dwarf_Die root;
    if (dwarf_diecu(die, &root, NULL, NULL))
        index_children(unit, &root, NOT_FOUND, 0);
    SORT(unit->functions.ranges, unit->functions.count, compare_covered);
    table_add(&index->index_by_unit, (uintptr_t)die->cu, index->index_count);
    return *PUSH(index->indexes, index->index_count) = unit;
}

static bool find_inlined(Dwarf_Die *scope, uint64_t address, Dwarf_Die *found, int depth)
{
    Dwarf_Die child;
    FOR_EACH_CHILD (child, depth < DEEPEST_NESTING ? scope : NULL) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
            *found = child;
            return true;
        }
        /* Blocks are searched whatever their address ranges say, because some blocks have none. */
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            find_inlined(&child, address, found, depth + 1))
            return true;
    }
    return false;
}

bool scopes_find(struct object *object, uint64_t address, struct scope_chain *chain)
{
    chain->count = 0;
    Dwarf *dwarf = object_dwarf(object);
    if (!dwarf)
        return false;
    object_work_on(object, STAGE_DEBUG, object->binary.bytes.size + object->debug.bytes.size);
    if (!object->dwarf_index)
        object->dwarf_index = ALLOCATE(struct dwarf_index, 1);
    if (!find_unit(object, dwarf, address, &chain->unit))
        return false;
    Dwarf_Die root = chain->unit;
    uint8_t type = 0;
    dwarf_cu_info(root.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type == DW_UT_skeleton && !object_split_unit(object, &chain->unit, &root))
        root = chain->unit;
    chain->language = dwarf_srclang(&root);
    chain->count = find_covering(&index_unit(object->dwarf_index, &root)->functions, address,
                                 &chain->functions[0]);
    while (chain->count && chain->count < LIMIT_INLINE_DEPTH &&
           find_inlined(&chain->functions[chain->count - 1], address,
                        &chain->functions[chain->count], 0))
        chain->count++;
    return true;
}

static void add_qualifiers(const struct unit_index *unit, size_t at, struct buffer *out)
{
    if (at == NOT_FOUND)
        return;
    Dwarf_Die die = unit->nodes[at].die;
    const char *name = dwarf_diename(&die);
    if (dwarf_tag(&die) == DW_TAG_subprogram)
        return;
    add_qualifiers(unit, unit->nodes[at].parent, out);
    if (name || dwarf_tag(&die) == DW_TAG_namespace)
        buffer_format(out, "%s::", name ? name : "(anonymous namespace)");
}

static bool is_cxx(int language)
{
    enum { CXX_17 = 0x2a, CXX_20 = 0x2b };
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == CXX_17 || language == CXX_20;
}

static bool is_fortran(int language)
{
    enum { FORTRAN_18 = 0x2d };
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08 || language == FORTRAN_18;
}

static bool is_ada(int language)
{
    enum { ADA_2005 = 0x2e, ADA_2012 = 0x2f };
    return language == DW_LANG_Ada83 || language == DW_LANG_Ada95 || language == ADA_2005 ||
           language == ADA_2012;
}

bool language_has_plain_symbols(int language)
{
    return language != DW_LANG_Go && language != DW_LANG_Rust && language != DW_LANG_D &&
           !is_fortran(language) && !is_ada(language);
}

/* A Fortran name has only the nearest module or procedure in front of it. */
static void add_fortran_qualifier(const struct unit_index *unit, size_t at, struct buffer *out)
{
    const char *name = at == NOT_FOUND ? NULL : dwarf_diename(&unit->nodes[at].die);
    if (name)
        buffer_format(out, "%s::", name);
}

static char *qualify(struct dwarf_index *index, Dwarf_Die declaration, const char *name,
                     int language)
{
    for (int i = 0; i < LONGEST_REFERENCE_CHAIN; i++)
        if (!die_reference(&declaration, DW_AT_abstract_origin, &declaration) &&
            !die_reference(&declaration, DW_AT_specification, &declaration))
            break;
    const struct unit_index *unit = index_unit(index, &declaration);
    const uintptr_t sought = (uintptr_t)declaration.addr;
    const size_t at =
        COUNT_LEADING(i, unit->node_count, (uintptr_t)unit->nodes[i].die.addr < sought);
    const bool found = at < unit->node_count && unit->nodes[at].die.addr == declaration.addr;
    struct buffer qualified = {0};
    (is_fortran(language) ? add_fortran_qualifier : add_qualifiers)(
        unit, found ? unit->nodes[at].parent : NOT_FOUND, &qualified);
    buffer_add_text(&qualified, name);
    return buffer_take_text(&qualified);
}

static char *name_in_ada(const char *encoded)
{
    char *name = ada_decode(encoded);
    return name ? name : text_format("<%s>", encoded);
}

char *scope_function_name(struct object *object, Dwarf_Die *function, int language)
{
    const char *name = die_text(function, DW_AT_name), *linkage = die_linkage_name(function);
    const char *mangled_prefix = language == DW_LANG_D ? "_D" : "_Z";
    if (name && is_ada(language))
        return name_in_ada(linkage && linkage[0] != '_' ? linkage : name);
    if (linkage &&
        (!name || (language != DW_LANG_Rust && text_starts_with(linkage, mangled_prefix)))) {
        char *plain = demangle(linkage);
        if (!name || !text_starts_with(plain, mangled_prefix))
            return plain;
        free(plain);
    }
    const bool has_scopes = is_cxx(language) || language == DW_LANG_Rust || is_fortran(language);
    return name && has_scopes ? qualify(object->dwarf_index, *function, name, language)
                              : text_copy(name);
}
