/* What earlier formats stored in another way than today's. Each of these stands in a table of
 * encoding.c as a row with `until`, at the point where the old bytes lie. None writes anything. */
#ifndef USTACK_FORMATS_OLD_LAYOUTS_H
#define USTACK_FORMATS_OLD_LAYOUTS_H

#include "formats/codec.h"

DECLARE_TABLE(old_peer_and_futex_words, struct wait);
DECLARE_TABLE(old_endpoint_replaced, struct wait);
DECLARE_TABLE(old_time_asleep, struct thread);

#endif
