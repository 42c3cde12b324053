#include "runtime/hotspot/code_cache.h"

enum { MOST_CODE_HEAPS = 8, MOST_HOPS = 1 << 14, FREE_SEGMENT = 0xff, MOST_FRAME_WORDS = 1 << 20 };

/* Each byte of the map says how many segments to go back towards the start of the block. */
static uint64_t find_in_heap(struct vm *vm, uint64_t heap, uint64_t pc)
{
    const uint64_t memory = heap + vm_value(vm, "CodeHeap::_memory");
    const uint64_t low = vm_read(vm, memory, "VirtualSpace::_low");
    if (pc < low || pc >= vm_read(vm, memory, "VirtualSpace::_high"))
        return 0;
    const uint64_t map =
        vm_read(vm, heap + vm_value(vm, "CodeHeap::_segmap"), "VirtualSpace::_low");
    const uint64_t shift = vm_read(vm, heap, "CodeHeap::_log2_segment_size") % 32;
    uint64_t segment = (pc - low) >> shift, back = 1;
    for (int hops = 0; back; hops++, segment -= back) {
        back = heap_integer(vm->heap, map + segment, 1);
        if (back == FREE_SEGMENT || back > segment || hops == MOST_HOPS)
            return 0;
    }
    const uint64_t block = low + (segment << shift);
    return vm_read(vm, block, "HeapBlock::Header::_used") ? block + vm_value(vm, "HeapBlock") : 0;
}

static uint64_t find_blob(struct vm *vm, uint64_t pc)
{
    if (vm_has(vm, "CodeCache::_heap"))
        return find_in_heap(vm, vm_read_static(vm, "CodeCache::_heap"), pc);
    const uint64_t list = vm_read_static(vm, "CodeCache::_heaps");
    const uint64_t count = vm_read(vm, list, "GrowableArrayBase::_len|GenericGrowableArray::_len");
    const uint64_t heaps = vm_read(vm, list, "GrowableArray<int>::_data");
    uint64_t blob = 0;
    for (uint64_t i = 0; !blob && i < min_u64(count, MOST_CODE_HEAPS); i++)
        blob = find_in_heap(vm, heap_word(vm->heap, heaps + i * VM_WORD), pc);
    return blob;
}

static bool is_in_interpreter(struct vm *vm, uint64_t pc)
{
    const uint64_t queue = vm_read_static(vm, "AbstractInterpreter::_code");
    return pc - vm_read(vm, queue, "StubQueue::_stub_buffer") <
           vm_read(vm, queue, "StubQueue::_buffer_limit");
}

static struct range code_of(struct vm *vm, uint64_t blob)
{
    const uint64_t start = vm_has(vm, "CodeBlob::_code_begin")
                               ? vm_read(vm, blob, "CodeBlob::_code_begin")
                               : blob + vm_read(vm, blob, "CodeBlob::_code_offset");
    return (struct range){start, blob + vm_read(vm, blob, "CodeBlob::_data_offset")};
}

static enum blob_kind kind_of(struct vm *vm, const struct blob *blob, uint64_t pc)
{
    if (text_equal(blob->name, "nmethod") || text_equal(blob->name, "native nmethod"))
        return BLOB_METHOD;
    if (pc == vm_read_static(vm, "StubRoutines::_call_stub_return_address"))
        return BLOB_CALL_STUB;
    return vm_has(vm, "CodeBlobKind::Upcall") && vm_read(vm, blob->address, "CodeBlob::_kind") ==
                                                     vm_value(vm, "CodeBlobKind::Upcall")
               ? BLOB_UPCALL_STUB
               : BLOB_OTHER_STUB;
}

struct blob blob_at(struct vm *vm, uint64_t pc)
{
    if (is_in_interpreter(vm, pc))
        return (struct blob){.kind = BLOB_INTERPRETER};
    struct blob blob = {.address = find_blob(vm, pc)};
    blob.code = blob.address ? code_of(vm, blob.address) : (struct range){0};
    if (!blob.address || pc < blob.code.start || pc > blob.code.end)
        return (struct blob){.kind = BLOB_NONE};
    const uint64_t words = vm_read(vm, blob.address, "CodeBlob::_frame_size");
    blob.frame_size = words < MOST_FRAME_WORDS ? words * VM_WORD : 0;
    blob.name = inspection_constant(vm->inspection, vm_read(vm, blob.address, "CodeBlob::_name"));
    blob.kind = kind_of(vm, &blob, pc);
    blob.method = blob.kind == BLOB_METHOD ? vm_read(vm, blob.address, "nmethod::_method") : 0;
    return blob;
}

bool blob_is_past_prologue(struct vm *vm, const struct blob *blob, uint64_t pc)
{
    return pc - blob->code.start >= vm_read(vm, blob->address, "CodeBlob::_frame_complete_offset");
}

bool blob_is_deoptimising(struct vm *vm, const struct blob *blob, uint64_t pc)
{
    const uint64_t at = blob->address;
    const uint64_t wanted = vm_has(vm, "nmethod::_deopt_handler_begin") ? pc : pc - at;
    return wanted == vm_read(vm, at,
                             "nmethod::_deopt_handler_begin|nmethod::_deopt_handler_offset|"
                             "nmethod::_deoptimize_offset") ||
           wanted == vm_read(vm, at,
                             "nmethod::_deopt_mh_handler_begin|nmethod::_deopt_mh_handler_offset|"
                             "nmethod::_deoptimize_mh_offset");
}

/* From Java 23, the tables of a compiled method lie outside its blob. */
static uint64_t tables_of(struct vm *vm, const struct blob *blob)
{
    return vm_has(vm, "nmethod::_immutable_data")
               ? vm_read(vm, blob->address, "nmethod::_immutable_data")
               : blob->address;
}

static struct range descriptors_of(struct vm *vm, const struct blob *blob)
{
    const uint64_t base = tables_of(vm, blob);
    const char *next_table =
        base == blob->address ? "nmethod::_dependencies_offset" : "nmethod::_scopes_data_offset";
    return (struct range){base + vm_read(vm, blob->address, "nmethod::_scopes_pcs_offset"),
                          base + vm_read(vm, blob->address, next_table)};
}

static int64_t described_offset(struct vm *vm, uint64_t descriptor)
{
    return sign_extend(vm_read(vm, descriptor, "PcDesc::_pc_offset"), 32);
}

uint32_t blob_find_scope(struct vm *vm, const struct blob *blob, uint64_t pc, bool *is_exact)
{
    const struct range table = descriptors_of(vm, blob);
    const uint64_t size = max_u64(vm_value(vm, "PcDesc"), 1),
                   count = (table.end - table.start) / size;
    const int64_t offset = (int64_t)(pc - blob->code.start);
    const size_t low = COUNT_LEADING(i, min_size(count, SIZE_MAX),
                                     described_offset(vm, table.start + i * size) < offset);
    const uint64_t found = table.start + low * size;
    const uint64_t scope = low < count ? vm_read(vm, found, "PcDesc::_scope_decode_offset") : 0;
    *is_exact = scope && described_offset(vm, found) == offset;
    return (uint32_t)scope;
}

static uint64_t methods_of(struct vm *vm, const struct blob *blob)
{
    const uint64_t at = blob->address;
    if (vm_has(vm, "CodeBlob::_mutable_data"))
        return vm_read(vm, at, "CodeBlob::_mutable_data") +
               vm_read(vm, at, "CodeBlob::_relocation_size");
    return (vm_has(vm, "nmethod::_immutable_data") ? blob->code.end : at) +
           vm_read(vm, at, "nmethod::_metadata_offset");
}

struct scope blob_read_scope(struct vm *vm, const struct blob *blob, uint32_t scope)
{
    uint64_t address =
        scope +
        (vm_has(vm, "nmethod::_scopes_data_begin")
             ? vm_read(vm, blob->address, "nmethod::_scopes_data_begin")
             : tables_of(vm, blob) + vm_read(vm, blob->address, "nmethod::_scopes_data_offset"));
    const uint32_t caller = vm_read_packed(vm, &address);
    const uint64_t number = vm_read_packed(vm, &address);
    /* Both are counted from 1. Bytecode 0 is the locking that precedes a synchronized method. */
    const uint32_t bytecode = vm_read_packed(vm, &address);
    return (struct scope){heap_word(vm->heap, methods_of(vm, blob) + (number - 1) * VM_WORD),
                          bytecode ? bytecode - 1 : 0, caller};
}
