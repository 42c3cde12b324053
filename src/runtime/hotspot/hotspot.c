/* HotSpot's entry in the table of runtimes. */
#include "object/dynamic.h"
#include "runtime/hotspot/inspect.h"
#include "unwind/walk.h"

struct library_vm {
    struct vm vm;
    const struct inspection *inspection;
};

static bool has_library_name(const struct file *file)
{
    return file->path && text_equal(path_base_name(file->path), "libjvm.so");
}

static bool claims(const struct object *object)
{
    return has_library_name(&object->file);
}

static const char *constant_text(const struct vm *vm, uint64_t address)
{
    const struct inspection *inspection = CONTAINER_OF(vm, const struct library_vm, vm)->inspection;
    return address ? span_text(object_bytes(inspection->object, address - inspection->bias), 0)
                   : NULL;
}

/* Returns the address of the exported variable, or 0. */
static uint64_t exported(const struct inspection *inspection, const char *table, const char *suffix)
{
    AUTO_FREE char *name = text_format("gHotSpotVM%s%s", table, suffix);
    struct elf_symbol symbol;
    size_t cursor = 0;
    return dynamic_next_definition(inspection->object, name, &cursor, &symbol)
               ? symbol.value + inspection->bias
               : 0;
}

static struct vm_table find_table(const struct inspection *inspection, const char *table,
                                  const char *name, const char *value)
{
    return (struct vm_table){.entries = exported(inspection, table, "s"),
                             .stride = exported(inspection, table, "EntryArrayStride"),
                             .name = exported(inspection, table, name),
                             .value = exported(inspection, table, value)};
}

static void find_tables(const struct inspection *inspection, struct vm_table tables[VM_TABLE_COUNT])
{
    tables[VM_FIELDS] =
        find_table(inspection, "Struct", "EntryFieldNameOffset", "EntryOffsetOffset");
    tables[VM_FIELDS].owner = exported(inspection, "Struct", "EntryTypeNameOffset");
    tables[VM_FIELDS].type = exported(inspection, "Struct", "EntryTypeStringOffset");
    tables[VM_FIELDS].address = exported(inspection, "Struct", "EntryAddressOffset");
    tables[VM_TYPES] = find_table(inspection, "Type", "EntryTypeNameOffset", "EntrySizeOffset");
    tables[VM_TYPES].type = exported(inspection, "Type", "EntrySuperclassNameOffset");
    tables[VM_INTS] = find_table(inspection, "IntConstant", "EntryNameOffset", "EntryValueOffset");
    tables[VM_LONGS] =
        find_table(inspection, "LongConstant", "EntryNameOffset", "EntryValueOffset");
}

static char *read_library(const struct inspection *inspection)
{
    const enum arch_id cpu = inspection->process->arch->id;
    if (cpu != ARCH_X86_64 && cpu != ARCH_AARCH64)
        return text_copy("its JVM is a 32-bit one, so only native frames are shown");
    struct vm_table tables[VM_TABLE_COUNT];
    find_tables(inspection, tables);
    if (!tables[VM_FIELDS].entries)
        return text_copy("its JVM lacks HotSpot's tables, so only native frames are shown");
    struct library_vm library = {.vm.constant_text = constant_text, .inspection = inspection};
    heap_init(&library.vm.heap, inspection->supply, VM_WORD);
    char *note = hotspot_inspect(inspection, &library.vm, tables);
    vm_deinit(&library.vm);
    return note;
}

static bool ends_in_unwalked_code(const struct process *process, const struct stack *stack)
{
    return stack->end == END_NO_UNWIND_INFO && stack->count && !stack->place_count &&
           !process_module_at(process, stack->frames[stack->count - 1].pc);
}

/* The first walk has left generated code to us. Where that came to nothing, it goes on after all.
 */
static void finish_native_walks(const struct inspection *inspection)
{
    struct process *process = inspection->process;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        if (!ends_in_unwalked_code(process, &thread->stack))
            continue;
        struct stack whole =
            unwind_thread(inspection->unwinder,
                          &(struct walk_request){
                              .process = process, .thread = thread, .supply = inspection->supply});
        SWAP(thread->stack, whole);
        stack_deinit(&whole);
    }
}

static void inspect(const struct inspection *inspection)
{
    char *note = read_library(inspection);
    if (note)
        text_replace(&inspection->process->runtime_note, note);
    finish_native_walks(inspection);
}

const struct runtime runtime_hotspot = {
    .claims = claims, .generates_code = has_library_name, .inspect = inspect};
