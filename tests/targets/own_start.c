/* A program whose start-up code has the unwind table of an ordinary function. Build it with
 * -nostartfiles. With BY_JUMP, the entry point does not even stay on the stack. */
#include "chain.h"

#ifdef BY_JUMP
FRAME void launch(void);
__asm__(".globl begin\nbegin: jmp launch");
void launch(void)
#else
void begin(void);
void begin(void)
#endif
{
    CALL(outer());
}
