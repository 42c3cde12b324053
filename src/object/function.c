#include "object/function.h"

static struct span go_table(const struct object *object)
{
    const struct span table = elf_file_section(&object->binary, ".gopclntab");
    return table.size ? table : elf_file_section(&object->binary, ".data.rel.ro.gopclntab");
}

bool object_is_go(const struct object *object)
{
    return go_table(object).size || elf_file_section(&object->binary, ".note.go.buildid").size;
}

bool object_go_function(const struct object *object, uint64_t address, struct go_function *function)
{
    struct elf_section text;
    return !object->objects->tables_only &&
           elf_file_find_section(&object->binary, ".text", &text) &&
           go_table_find(go_table(object), text.header.sh_addr, address, function);
}

bool object_function(struct object *object, uint64_t address, struct symbol_match *match)
{
    struct go_function go;
    if (symbol_table_function(object, address, match))
        return true;
    if (!object_go_function(object, address, &go))
        return false;
    *match = (struct symbol_match){.name = go.name, .start = go.start, .end = go.end};
    return true;
}
