/* The project's own readers of ELF files and DWARF expressions. ELF magic chooses. */
#include "fuzz.h"

#include "base/io.h"
#include "object/dynamic.h"
#include "object/expression.h"
#include "object/function.h"
#include "object/inflate.h"
#include "object/jit_image.h"
#include "object/package.h"
#include "runtime/runtime.h"
#include "symbols/ada_names.h"
#include "symbols/resolve.h"
#include "unwind/site.h"

/* A worker keeps its tables until it exits, so most have no destructors. */
const char *__asan_default_options(void); // NOLINT: the sanitizer's name
const char *__asan_default_options(void)  // NOLINT
{
    return "detect_leaks=0";
}

static struct opened_file find_nothing(struct opener *opener, const struct open_request *request)
{
    (void)opener, (void)request;
    return (struct opened_file){.fd = -1};
}

static void probe_address(struct module_rules *rules, uint64_t address)
{
    struct object *object = rules->object;
    struct symbol symbol = {.key = address - object->file.link_address};
    symbol_resolve(object, false, &symbol);
    symbol_clear(&symbol);
    struct symbol_match match;
    symbol_table_function_before(object, address, &match);
    free(text_copy(dynamic_slot_name(object, dynamic_stub_slot(object, address))));
    uint64_t start;
    cfi_function_start(&rules->tables, address, &start);
    struct instruction call;
    module_call_before(rules, address, &call);
    struct site site = {.pc = address, .address = address, .exact = true};
    site_layout(rules, &site);
    free(site.layout);
}

static void fuzz_file(struct span bytes)
{
    enum { PROBES = 20, STRIDE = 13 };
    struct opener opener = {find_nothing};
    struct progress progress = {0};
    struct objects objects = {.settings = &(struct lookup_settings){0},
                              .opener = &opener,
                              .progress = &progress,
                              .naming = &runtime_naming};
    struct file file = {.path = text_copy("fuzzed")};
    buffer_add(&file.image, bytes.data, bytes.size);
    objects_define(&objects, 0, &file);
    struct object *object = objects_get(&objects, 0);
    struct module_rules rules = {.object = object, .arch = object->binary.header.arch};
    cfi_tables_init(&rules.tables, object);
    for (uint64_t i = 0; i < PROBES; i++)
        probe_address(&rules, object->binary.header.entry + i * STRIDE);
    struct elf_symbol symbol;
    for (size_t cursor = 0; dynamic_next_definition(object, "main", &cursor, &symbol);)
        free(text_copy(symbol.name));
    struct elf_file plain;
    if (!inflation_finish(inflation_start(&object->binary, NEED_VARIABLES), &plain) &&
        plain.elf != object->binary.elf) {
        unmap_file(plain.bytes);
        elf_end(plain.elf);
    }
    /* The first slot of a package's index holds a unit's id, or 0. */
    const int unit = package_open_unit(
        &object->binary, span_integer(elf_file_section(&object->binary, ".debug_cu_index"), 16, 8));
    close_at_scope_end(&unit);
    dwarf_cfi_end(rules.tables.eh_frame);
    free(rules.flows);
    table_deinit(&rules.flow_index);
    symbol_table_free(object->symbols);
    elf_file_deinit(&object->binary);
    file_deinit(&object->file);
    free(object->loads);
    free(object);
    free(objects.by_index);
}

static void fuzz_symbol_file(struct span bytes)
{
    AUTO_BUFFER struct buffer image = {0};
    buffer_add(&image, bytes.data, bytes.size);
    jit_image_link(&image, 1 << 20, bytes);
}

static bool read_anything(struct expression_context *context, uint64_t address, size_t size,
                          uint64_t *value)
{
    (void)context;
    *value = address + size;
    return address % 3;
}

static void fuzz_expression(struct span bytes)
{
    struct reader in = {.rest = bytes};
    const struct registers registers = {.known = 0xf0f0};
    struct expression_context context = {.arch =
                                             reader_integer(&in, 1) & 1 ? &arch_arm : &arch_x86_64,
                                         .registers = &registers,
                                         .has_cfa = true,
                                         .read = read_anything};
    Dwarf_Op operations[128];
    size_t count = 0;
    for (; in.rest.size && count < COUNT_OF(operations); count++) {
        operations[count] = (Dwarf_Op){.atom = (uint8_t)reader_integer(&in, 1), .offset = count};
        operations[count].number = operations[count].number2 = reader_varint(&in);
    }
    struct expression_result result;
    expression_evaluate(&context, operations, count, &result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span bytes = {data, size};
    if (elf_has_magic(bytes)) {
        fuzz_file(bytes);
        fuzz_symbol_file(bytes);
    } else {
        AUTO_FREE char *name = text_copy_part((const char *)data, size);
        free(ada_decode(name));
        fuzz_expression(bytes);
    }
    return 0;
}
