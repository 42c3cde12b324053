/* Each function here stands in for a library's own, so the linker finds no use for that library. A
 * function that is missing from the list still works, but has its library loaded at every start. */
#include "worker/protocol/libraries.h"

#include <stddef.h>

#ifdef USTACK_STATIC

const char *libraries_load_for_worker(const struct unwind_settings *settings)
{
    (void)settings;
    return NULL;
}

#else

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <libunwind-ptrace.h>
#include <lz4frame.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/error.h"
#include "unwind/libunwind_search.h"

#define QUOTED(word) #word
#define VALUE_QUOTED(macro) QUOTED(macro)
#define LIBDW "libdw.so.1"
#define LIBELF "libelf.so.1"
#define LIBLZ4 "liblz4.so.1"
#define LIBLZMA "liblzma.so.5"
#define LIBUNWIND "libunwind-" VALUE_QUOTED(UNW_TARGET) ".so.8"
#define LIBUNWIND_PTRACE "libunwind-ptrace.so.0"
#define LIBZ "libz.so.1"
#define LIBZSTD "libzstd.so.1"

/* libunwind-ptrace uses libunwind's functions without naming that library, hence RTLD_GLOBAL. */
enum { LOAD_FLAGS = RTLD_LAZY | RTLD_GLOBAL };

const char *libraries_load_for_worker(const struct unwind_settings *settings)
{
    const bool loaded =
        dlopen(LIBDW, LOAD_FLAGS) && dlopen(LIBUNWIND, LOAD_FLAGS) && dlopen(LIBLZMA, LOAD_FLAGS) &&
        dlopen(LIBZSTD, LOAD_FLAGS) &&
        (settings->unwinder != UNWINDER_LIBUNWIND_PTRACE || dlopen(LIBUNWIND_PTRACE, LOAD_FLAGS));
    return loaded ? NULL : dlerror();
}

typedef void any_function(void);

static any_function *find_function(const char *library, const char *name)
{
    void *handle = dlopen(library, LOAD_FLAGS);
    any_function *function = handle ? (any_function *)dlsym(handle, name) : NULL;
    if (!function) {
        complain("%s", dlerror());
        _exit(1);
    }
    return function;
}

#define PARAMETERS_0(none) none
#define PARAMETERS_1(A) A a
#define PARAMETERS_2(B, ...) B b, PARAMETERS_1(__VA_ARGS__)
#define PARAMETERS_3(C, ...) C c, PARAMETERS_2(__VA_ARGS__)
#define PARAMETERS_4(D, ...) D d, PARAMETERS_3(__VA_ARGS__)
#define PARAMETERS_5(E, ...) E e, PARAMETERS_4(__VA_ARGS__)
#define PARAMETERS_6(F, ...) F f, PARAMETERS_5(__VA_ARGS__)
#define PARAMETERS_7(G, ...) G g, PARAMETERS_6(__VA_ARGS__)
#define PARAMETERS_8(H, ...) H h, PARAMETERS_7(__VA_ARGS__)
#define ARGUMENTS_0
#define ARGUMENTS_1 a
#define ARGUMENTS_2 b, ARGUMENTS_1
#define ARGUMENTS_3 c, ARGUMENTS_2
#define ARGUMENTS_4 d, ARGUMENTS_3
#define ARGUMENTS_5 e, ARGUMENTS_4
#define ARGUMENTS_6 f, ARGUMENTS_5
#define ARGUMENTS_7 g, ARGUMENTS_6
#define ARGUMENTS_8 h, ARGUMENTS_7

typedef Dwarf_Op operation_room[3];

/* The compiler checks the types against the library's header. */
#define FORWARD(count, library, result, name, ...)                                                 \
    result name(PARAMETERS_##count(__VA_ARGS__))                                                   \
    {                                                                                              \
        static _Atomic(__typeof__(&(name))) real;                                                  \
        if (!real)                                                                                 \
            real = (__typeof__(&(name)))find_function(library, QUOTED(name));                      \
        return real(ARGUMENTS_##count);                                                            \
    }

FORWARD(3, LIBDW, Dwarf_Die *, dwarf_addrdie, Dwarf *, Dwarf_Addr, Dwarf_Die *)
FORWARD(3, LIBDW, Dwarf_Attribute *, dwarf_attr, Dwarf_Die *, unsigned int, Dwarf_Attribute *)
FORWARD(3, LIBDW, Dwarf_Attribute *, dwarf_attr_integrate, Dwarf_Die *, unsigned int,
        Dwarf_Attribute *)
FORWARD(3, LIBDW, Dwarf *, dwarf_begin_elf, Elf *, Dwarf_Cmd, Elf_Scn *)
FORWARD(1, LIBDW, int, dwarf_bytesize, Dwarf_Die *)
FORWARD(3, LIBDW, int, dwarf_cfi_addrframe, Dwarf_CFI *, Dwarf_Addr, Dwarf_Frame **)
FORWARD(2, LIBDW, int, dwarf_child, Dwarf_Die *, Dwarf_Die *)
FORWARD(8, LIBDW, int, dwarf_cu_info, Dwarf_CU *, Dwarf_Half *, uint8_t *, Dwarf_Die *, Dwarf_Die *,
        uint64_t *, uint8_t *, uint8_t *)
FORWARD(2, LIBDW, int, dwarf_decl_line, Dwarf_Die *, int *)
FORWARD(4, LIBDW, Dwarf_Die *, dwarf_diecu, Dwarf_Die *, Dwarf_Die *, uint8_t *, uint8_t *)
FORWARD(1, LIBDW, const char *, dwarf_diename, Dwarf_Die *)
FORWARD(1, LIBDW, const char *, dwarf_errmsg, int)
FORWARD(4, LIBDW, const char *, dwarf_filesrc, Dwarf_Files *, size_t, Dwarf_Word *, Dwarf_Word *)
FORWARD(2, LIBDW, int, dwarf_formaddr, Dwarf_Attribute *, Dwarf_Addr *)
FORWARD(2, LIBDW, int, dwarf_formblock, Dwarf_Attribute *, Dwarf_Block *)
FORWARD(2, LIBDW, int, dwarf_formflag, Dwarf_Attribute *, bool *)
FORWARD(2, LIBDW, Dwarf_Die *, dwarf_formref_die, Dwarf_Attribute *, Dwarf_Die *)
FORWARD(1, LIBDW, const char *, dwarf_formstring, Dwarf_Attribute *)
FORWARD(2, LIBDW, int, dwarf_formudata, Dwarf_Attribute *, Dwarf_Word *)
FORWARD(3, LIBDW, int, dwarf_frame_cfa, Dwarf_Frame *, Dwarf_Op **, size_t *)
FORWARD(4, LIBDW, int, dwarf_frame_info, Dwarf_Frame *, Dwarf_Addr *, Dwarf_Addr *, bool *)
FORWARD(5, LIBDW, int, dwarf_frame_register, Dwarf_Frame *, int, operation_room, Dwarf_Op **,
        size_t *)
FORWARD(7, LIBDW, int, dwarf_get_units, Dwarf *, Dwarf_CU *, Dwarf_CU **, Dwarf_Half *, uint8_t *,
        Dwarf_Die *, Dwarf_Die *)
FORWARD(1, LIBDW, Dwarf_CFI *, dwarf_getcfi, Dwarf *)
FORWARD(1, LIBDW, Dwarf_CFI *, dwarf_getcfi_elf, Elf *)
FORWARD(3, LIBDW, int, dwarf_getlocation, Dwarf_Attribute *, Dwarf_Op **, size_t *)
FORWARD(5, LIBDW, int, dwarf_getlocation_addr, Dwarf_Attribute *, Dwarf_Addr, Dwarf_Op **, size_t *,
        size_t)
FORWARD(3, LIBDW, int, dwarf_getlocation_attr, Dwarf_Attribute *, const Dwarf_Op *,
        Dwarf_Attribute *)
FORWARD(3, LIBDW, int, dwarf_getlocation_implicit_value, Dwarf_Attribute *, const Dwarf_Op *,
        Dwarf_Block *)
FORWARD(2, LIBDW, Dwarf_Line *, dwarf_getsrc_die, Dwarf_Die *, Dwarf_Addr)
FORWARD(3, LIBDW, int, dwarf_getsrcfiles, Dwarf_Die *, Dwarf_Files **, size_t *)
FORWARD(2, LIBDW, int, dwarf_hasattr, Dwarf_Die *, unsigned int)
FORWARD(2, LIBDW, int, dwarf_haspc, Dwarf_Die *, Dwarf_Addr)
FORWARD(2, LIBDW, int, dwarf_lineno, Dwarf_Line *, int *)
FORWARD(3, LIBDW, const char *, dwarf_linesrc, Dwarf_Line *, Dwarf_Word *, Dwarf_Word *)
FORWARD(7, LIBDW, int, dwarf_nextcu, Dwarf *, Dwarf_Off, Dwarf_Off *, size_t *, Dwarf_Off *,
        uint8_t *, uint8_t *)
FORWARD(3, LIBDW, Dwarf_Die *, dwarf_offdie, Dwarf *, Dwarf_Off, Dwarf_Die *)
FORWARD(2, LIBDW, int, dwarf_peel_type, Dwarf_Die *, Dwarf_Die *)
FORWARD(5, LIBDW, ptrdiff_t, dwarf_ranges, Dwarf_Die *, ptrdiff_t, Dwarf_Addr *, Dwarf_Addr *,
        Dwarf_Addr *)
FORWARD(2, LIBDW, void, dwarf_setalt, Dwarf *, Dwarf *)
FORWARD(2, LIBDW, int, dwarf_siblingof, Dwarf_Die *, Dwarf_Die *)
FORWARD(1, LIBDW, int, dwarf_srclang, Dwarf_Die *)
FORWARD(1, LIBDW, int, dwarf_tag, Dwarf_Die *)
FORWARD(3, LIBDW, ssize_t, dwelf_dwarf_gnu_debugaltlink, Dwarf *, const char **, const void **)
FORWARD(1, LIBELF, int, elf_end, Elf *)
FORWARD(2, LIBELF, Elf_Data *, elf_getdata, Elf_Scn *, Elf_Data *)
FORWARD(2, LIBELF, Elf_Scn *, elf_getscn, Elf *, size_t)
FORWARD(2, LIBELF, int, elf_getshdrstrndx, Elf *, size_t *)
FORWARD(2, LIBELF, Elf *, elf_memory, char *, size_t)
FORWARD(1, LIBELF, size_t, elf_ndxscn, Elf_Scn *)
FORWARD(2, LIBELF, Elf_Scn *, elf_nextscn, Elf *, Elf_Scn *)
FORWARD(3, LIBELF, char *, elf_strptr, Elf *, size_t, size_t)
FORWARD(1, LIBELF, unsigned int, elf_version, unsigned int)
FORWARD(2, LIBELF, GElf_Shdr *, gelf_getshdr, Elf_Scn *, GElf_Shdr *)
FORWARD(2, LIBELF, int, gelf_update_shdr, Elf_Scn *, GElf_Shdr *)
FORWARD(2, LIBLZMA, lzma_ret, lzma_code, lzma_stream *, lzma_action)
FORWARD(1, LIBLZMA, void, lzma_end, lzma_stream *)
FORWARD(3, LIBLZMA, lzma_ret, lzma_stream_decoder, lzma_stream *, uint64_t, uint32_t)
FORWARD(2, LIBUNWIND, int, unw_apply_reg_state, unw_cursor_t *, void *)
FORWARD(2, LIBUNWIND, unw_addr_space_t, unw_create_addr_space, unw_accessors_t *, int)
FORWARD(3, LIBUNWIND, void, unw_flush_cache, unw_addr_space_t, unw_word_t, unw_word_t)
FORWARD(3, LIBUNWIND, int, unw_get_reg, unw_cursor_t *, int, unw_word_t *)
FORWARD(3, LIBUNWIND, int, unw_init_remote, unw_cursor_t *, unw_addr_space_t, void *)
FORWARD(3, LIBUNWIND, int, unw_reg_states_iterate, unw_cursor_t *, unw_reg_states_callback, void *)
FORWARD(2, LIBUNWIND, int, unw_set_caching_policy, unw_addr_space_t, unw_caching_policy_t)
FORWARD(1, LIBUNWIND, int, unw_step, unw_cursor_t *)
FORWARD(6, LIBUNWIND, int, search_eh_frame, unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
        unw_proc_info_t *, int, void *)
#ifdef __arm__
FORWARD(6, LIBUNWIND, int, search_exidx, unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
        unw_proc_info_t *, int, void *)
#endif
FORWARD(5, LIBUNWIND_PTRACE, int, _UPT_access_mem, unw_addr_space_t, unw_word_t, unw_word_t *, int,
        void *)
FORWARD(5, LIBUNWIND_PTRACE, int, _UPT_access_reg, unw_addr_space_t, unw_regnum_t, unw_word_t *,
        int, void *)
FORWARD(1, LIBUNWIND_PTRACE, void *, _UPT_create, pid_t)
FORWARD(1, LIBUNWIND_PTRACE, void, _UPT_destroy, void *)

FORWARD(0, LIBZSTD, ZSTD_DCtx *, ZSTD_createDCtx, void)
FORWARD(4, LIBZSTD, size_t, ZSTD_decompress, void *, size_t, const void *, size_t)
FORWARD(3, LIBZSTD, size_t, ZSTD_decompressStream, ZSTD_DStream *, ZSTD_outBuffer *,
        ZSTD_inBuffer *)
FORWARD(1, LIBZSTD, size_t, ZSTD_freeDCtx, ZSTD_DCtx *)
FORWARD(1, LIBZSTD, const char *, ZSTD_getErrorName, size_t)
FORWARD(1, LIBZSTD, unsigned, ZSTD_isError, size_t)
FORWARD(2, LIBLZ4, size_t, LZ4F_createDecompressionContext, LZ4F_dctx **, unsigned)
FORWARD(6, LIBLZ4, size_t, LZ4F_decompress, LZ4F_dctx *, void *, size_t *, const void *, size_t *,
        const LZ4F_decompressOptions_t *)
FORWARD(1, LIBLZ4, size_t, LZ4F_freeDecompressionContext, LZ4F_dctx *)
FORWARD(1, LIBLZ4, const char *, LZ4F_getErrorName, size_t)
FORWARD(1, LIBLZ4, unsigned, LZ4F_isError, size_t)
FORWARD(2, LIBZ, int, inflate, z_streamp, int)
FORWARD(1, LIBZ, int, inflateEnd, z_streamp)
FORWARD(4, LIBZ, int, inflateInit2_, z_streamp, int, const char *, int)
FORWARD(1, LIBZ, int, inflateReset, z_streamp)

#endif
