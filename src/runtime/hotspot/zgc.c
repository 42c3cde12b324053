#include "runtime/hotspot/zgc.h"

/* Java 21 to 23 have two kinds of ZGC, and there the older one's names start with X. */
#define OLDER(name) "X" name "|Z" name
#define OLDER_GLOBAL(name) "XGlobalsForVMStructs::_X" name "|ZGlobalsForVMStructs::_Z" name

enum { GRANULE_SHIFT = 21, MOST_PROBES = 1 << 10, TO_OFFSET_BITS = 45 };

static uint64_t read_global(struct vm *vm, uint64_t globals, const char *field)
{
    return heap_word(vm->heap, vm_read(vm, globals, field));
}

static struct zgc read_generational(struct vm *vm)
{
    const uint64_t globals = vm_read_static(vm, "ZGlobalsForVMStructs::_instance_p");
    return (struct zgc){
        .stale_flags = read_global(vm, globals, "ZGlobalsForVMStructs::_ZPointerLoadBadMask"),
        .stale_flags_at = vm_read(vm, globals, "ZGlobalsForVMStructs::_ZPointerLoadBadMask"),
        .flag_shift = read_global(vm, globals, "ZGlobalsForVMStructs::_ZPointerLoadShift") % 64};
}

static struct zgc read_older(struct vm *vm)
{
    const uint64_t globals = vm_read_static(vm, OLDER("GlobalsForVMStructs::_instance_p"));
    const uint64_t table = vm_read_static(vm, "Universe::_collectedHeap") +
                           vm_value(vm, OLDER("CollectedHeap::_heap")) +
                           vm_value(vm, OLDER("Heap::_forwarding_table"));
    return (struct zgc){.stale_flags = read_global(vm, globals, OLDER_GLOBAL("AddressBadMask")),
                        .stale_flags_at = vm_read(vm, globals, OLDER_GLOBAL("AddressBadMask")),
                        .forwardings =
                            vm_has(vm, OLDER("ForwardingEntry::_entry"))
                                ? vm_read(vm, table, OLDER("GranuleMapForForwarding::_map"))
                                : 0,
                        .offset_mask = read_global(vm, globals, OLDER_GLOBAL("AddressOffsetMask")),
                        .fresh_flags = read_global(vm, globals, OLDER_GLOBAL("AddressGoodMask"))};
}

struct zgc zgc_read(struct vm *vm)
{
    if (!vm_option(vm, "UseZGC", false))
        return (struct zgc){0};
    const bool is_generational = vm_has(vm, "ZGlobalsForVMStructs::_ZPointerLoadBadMask") &&
                                 vm_option(vm, "ZGenerational", true);
    const struct zgc zgc = is_generational ? read_generational(vm) : read_older(vm);
    return zgc.stale_flags ? zgc : (struct zgc){.stale_flags = UINT64_MAX};
}

/* This is Thomas Wang's hash, with which the collector places its entries. */
static uint32_t first_slot(uint32_t key)
{
    key = ~key + (key << 15);
    key = (key ^ key >> 12) * 5;
    key = (key ^ key >> 4) * 2057;
    return key ^ key >> 16;
}

/* An entry has a bit that says it is in use, then the new offset, then the old index in the page.
 */
static uint64_t find_moved(const struct zgc *zgc, struct vm *vm, uint64_t page, uint64_t offset)
{
    const uint64_t start = heap_word(vm->heap, page + vm_value(vm, OLDER("Forwarding::_virtual")));
    const uint64_t index =
        (offset - start) >> vm_read(vm, page, OLDER("Forwarding::_object_alignment_shift")) % 64;
    const uint64_t count = heap_word(vm->heap, page + vm_value(vm, OLDER("Forwarding::_entries")));
    const uint64_t entries = page + vm_value(vm, OLDER("Forwarding"));
    for (uint64_t i = 0, entry = 1; i < MOST_PROBES && (entry & 1); i++) {
        const uint64_t slot = (first_slot((uint32_t)index) + i) & (count - 1);
        entry = heap_word(vm->heap, entries + slot * VM_WORD);
        if ((entry & 1) && entry >> (1 + TO_OFFSET_BITS) == index)
            return (entry >> 1) % (UINT64_C(1) << TO_OFFSET_BITS) | zgc->fresh_flags;
    }
    return 0;
}

static uint64_t follow_stale(const struct zgc *zgc, struct vm *vm, uint64_t reference)
{
    const uint64_t offset = reference & zgc->offset_mask;
    uint8_t word[VM_WORD];
    if (!zgc->forwardings ||
        !heap_read(vm->heap, zgc->forwardings + (offset >> GRANULE_SHIFT) * VM_WORD, word, VM_WORD))
        return 0;
    const uint64_t page = load_integer(word, VM_WORD);
    return page ? find_moved(zgc, vm, page, offset) : offset | zgc->fresh_flags;
}

uint64_t zgc_follow(const struct zgc *zgc, struct vm *vm, uint64_t reference)
{
    /* The generational collector puts its flags in the low bits of a null reference too. */
    if (reference <= UINT16_MAX)
        return 0;
    if (!(reference & zgc->stale_flags))
        return reference >> zgc->flag_shift;
    const uint64_t object = follow_stale(zgc, vm, reference);
    heap_require(vm->heap, object);
    return object;
}
