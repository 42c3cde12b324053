/* libunwind exports these functions, but declares them in no header. */
#ifndef USTACK_UNWIND_LIBUNWIND_SEARCH_H
#define USTACK_UNWIND_LIBUNWIND_SEARCH_H

#include <libunwind.h>

#define search_eh_frame UNW_OBJ(dwarf_search_unwind_table)
int search_eh_frame(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                    unw_proc_info_t *info, int need_unwind_info, void *argument);

#ifdef __arm__
#define search_exidx UNW_OBJ(search_unwind_table)
int search_exidx(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                 unw_proc_info_t *info, int need_unwind_info, void *argument);
#endif

#endif
