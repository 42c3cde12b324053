/* The small parsers. The first byte of the input chooses one. */
#include "fuzz.h"

#include <elf.h>

#include "elf/header.h"
#include "proc/scheduler.h"
#include "runtime/go/table.h"
#include "symbols/perf_map.h"
#include "target/maps.h"
#include "unwind/exidx.h"
#include "unwind/flow.h"
#include "worker/protocol/messages.h"

/* Reads all of a result, so that the sanitizer sees one that points astray. */
static void touch(const char *text)
{
    free(text_copy(text));
}

static void fuzz_proc_lines(struct span bytes)
{
    AUTO_FREE char *text = text_copy_part((const char *)bytes.data, bytes.size);
    struct proc_stat stat;
    if (proc_stat_parse(text, &stat))
        touch(stat.name);
    struct syscall_line line;
    syscall_line_parse(text, &line);
}

static void fuzz_maps(struct span bytes)
{
    struct maps maps = {0};
    buffer_add(&maps.text, bytes.data, bytes.size);
    maps_parse(&maps);
    for (size_t i = 0; i < maps.count; i++) {
        touch(maps.entries[i].path);
        map_entry_is_file(&maps.entries[i]);
        map_entry_is_device(&maps.entries[i]);
    }
    maps_deinit(&maps);
}

static void fuzz_elf(struct span bytes)
{
    struct elf_header header;
    struct elf_segment segment;
    if (!elf_header_parse(bytes, &header))
        return;
    for (size_t i = 0; elf_segment_parse(bytes, &header, i, &segment); i++) {
        struct span notes = span_part(bytes, segment.offset, segment.file_size);
        struct build_id id;
        if (segment.type != PT_NOTE)
            continue;
        elf_notes_build_id(notes, segment.alignment, &id);
        for (struct elf_note note; elf_note_next(&notes, segment.alignment, &note);) {
            touch(note.owner);
            checksum(note.data);
        }
    }
}

static void fuzz_instructions(struct span bytes)
{
    enum { START = 0x10000, MOST = 256 };
    struct reader in = {.rest = bytes};
    const struct arch *arch = arch_by_id(1 + reader_integer(&in, 1) % (ARCH_COUNT - 1));
    const uint64_t thumb = reader_integer(&in, 1) & arch->has_thumb;
    const uint64_t pc = (START + reader_integer(&in, 1)) | thumb;
    const struct span code = span_from(in.rest, in.rest.size - min_size(MOST, in.rest.size));
    struct instruction instruction;
    for (size_t offset = 0; offset < code.size; offset += arch->instruction_alignment) {
        const struct span rest = span_from(code, offset);
        arch->decode(rest, (START + offset) | thumb, &instruction);
        require(instruction.kind == INSTRUCTION_TRAP ||
                (instruction.size && instruction.size <= rest.size));
        require(instruction.transfer_count <= sizeof instruction.transfer);
        arch->plt_slot(rest, (START + offset) | thumb, START);
        if (arch->starts_thread)
            arch->starts_thread(rest, code);
    }
    const struct flow_code flow = {
        .arch = arch, .bytes = code, .start = START, .function = {START, START + code.size}};
    uint64_t calls[8];
    flow_from_entry(&flow, START | thumb, pc, code.size & 1);
    flow_to_return(&flow, pc, code.size & 1);
    flow_list_calls(&flow, START | thumb, calls, COUNT_OF(calls));
    flow_call_before(&flow, pc, &instruction);
}

static void fuzz_go_table(struct span bytes)
{
    struct reader in = {.rest = bytes};
    const uint64_t address = reader_integer(&in, 2);
    struct go_table table;
    struct go_function function;
    struct go_place places[4];
    if (!go_table_init(&table, in.rest, 4) || !go_table_find(&table, address, &function))
        return;
    table.function_data = in.rest;
    for (size_t i = go_table_places(&table, &function, address, places, COUNT_OF(places));
         i-- > 0;) {
        touch(places[i].function);
        touch(places[i].source);
    }
}

static void fuzz_exidx(struct span bytes)
{
    enum { START = 0x1000 };
    struct reader in = {.rest = bytes};
    const uint64_t address = reader_integer(&in, 2), index_size = reader_integer(&in, 1);
    const struct exidx_image image = {span_part(in.rest, 0, index_size), in.rest, START, START};
    struct exidx_program program;
    if (!exidx_find(&image, address, &program))
        return;
    const struct process process = {.arch = &arch_arm, .pointer_mask = UINT64_MAX};
    struct thread thread = {0};
    memory_add(&thread.capture.stack_copy, START, bytes);
    struct walk_request request = {.process = &process, .thread = &thread};
    struct walk walk = {.request = &request, .arch = &arch_arm};
    struct cursor from = {0}, to;
    for (unsigned number = 4; number < arch_arm.register_count; number++)
        register_set(&from.registers, number, START);
    exidx_step(&walk, &from, &program, &to);
    thread_deinit(&thread);
}

static void fuzz_perf_map(struct span bytes)
{
    struct jit_symbol symbols[] = {
        {.address = 0}, {.address = 0x10}, {.address = 0x1234}, {.address = UINT64_MAX}};
    perf_map_resolve(bytes, symbols, COUNT_OF(symbols));
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        touch(symbols[i].place.function);
        free(symbols[i].place.function);
    }
}

/* A worker's stacks and threads are encoded as in a snapshot, and fuzzed there. */
static void fuzz_worker_reply(struct span bytes)
{
    struct reader in = {.rest = bytes};
    struct symbol symbol = {0};
    struct file file = {.path = text_copy("fuzzed")};
    decode_places(&in, &symbol);
    decode_file_update(&in, &file);
    for (size_t i = 0; i < symbol.place_count; i++)
        touch(symbol.places[i].function);
    touch(file.note);
    symbol_clear(&symbol);
    file_deinit(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* tests/fuzz/run seeds them by these numbers. */
    static void (*const parsers[])(struct span) = {
        fuzz_proc_lines, fuzz_maps,  fuzz_elf,      fuzz_instructions,
        fuzz_go_table,   fuzz_exidx, fuzz_perf_map, fuzz_worker_reply,
    };
    if (size && data[0] < COUNT_OF(parsers))
        parsers[data[0]]((struct span){data + 1, size - 1});
    return 0;
}
