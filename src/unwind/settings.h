/* What the user chose about walking stacks. These are plain values, which need none of the
 * unwinder's libraries. */
#ifndef USTACK_UNWIND_SETTINGS_H
#define USTACK_UNWIND_SETTINGS_H

#include "object/settings.h"

enum unwinder { UNWINDER_AUTO, UNWINDER_LIBUNWIND, UNWINDER_LIBUNWIND_PTRACE, UNWINDER_LIBDW };

struct unwind_settings {
    enum unwinder unwinder;
    bool no_guess;
};

#endif
