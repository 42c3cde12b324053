#include "object/function.h"

bool object_function(struct object *object, uint64_t address, struct symbol_match *match)
{
    return symbol_table_function(object, address, match) ||
           (!object->objects->tables_only &&
            object->objects->naming->find_function(object, address, match));
}

struct object *object_at(struct objects *objects, const struct process *process, uint64_t *address)
{
    const struct module *module = process_module_at(process, *address);
    struct object *object = module ? objects_get(objects, module->file) : NULL;
    if (object)
        *address = object->file.link_address + module_offset(module, *address);
    return object;
}

const char *frame_function_name(struct objects *objects, const struct process *process,
                                const struct frame *frame)
{
    uint64_t address = frame_lookup_address(frame);
    struct object *object = object_at(objects, process, &address);
    struct symbol_match match;
    return object && object_function(object, address, &match) ? match.name : NULL;
}
