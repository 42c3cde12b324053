/* Go's entry in the table of runtimes. */
#include "runtime/go/table.h"
#include "runtime/go/unwind.h"
#include "runtime/runtime.h"

static struct span table_of(const struct object *object)
{
    const struct span table = elf_file_section(&object->binary, ".gopclntab");
    return table.size ? table : elf_file_section(&object->binary, ".data.rel.ro.gopclntab");
}

static bool claims(const struct object *object)
{
    return table_of(object).size || elf_file_section(&object->binary, ".note.go.buildid").size;
}

static bool look_up(const struct object *object, uint64_t address, struct go_function *function)
{
    struct elf_section text;
    return elf_file_find_section(&object->binary, ".text", &text) &&
           go_table_find(table_of(object), text.header.sh_addr, address, function);
}

static bool find_function(struct object *object, uint64_t address, struct symbol_match *match)
{
    struct go_function function;
    if (!look_up(object, address, &function))
        return false;
    *match =
        (struct symbol_match){.name = function.name, .start = function.start, .end = function.end};
    return true;
}

static void find_line(struct object *object, uint64_t address, struct place *place)
{
    struct go_function function;
    if (look_up(object, address, &function) && function.source) {
        place->source = text_copy(function.source);
        place->line = function.line;
    }
}

const struct runtime runtime_go = {
    .claims = claims,
    .naming = {find_function, find_line},
    .unwinding = {go_site_role, go_step_across_stacks, go_restore_frame_pointer},
};
