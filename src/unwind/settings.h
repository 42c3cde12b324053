/* How stacks are to be walked. */
#ifndef USTACK_UNWIND_SETTINGS_H
#define USTACK_UNWIND_SETTINGS_H

#include "object/settings.h"

enum unwinder { UNWINDER_AUTO, UNWINDER_LIBUNWIND, UNWINDER_LIBUNWIND_PTRACE, UNWINDER_LIBDW };

struct unwind_settings {
    enum unwinder unwinder;
    bool no_guess;
};

#endif
