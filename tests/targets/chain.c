/* One thread, blocked in main > outer > middle > inner > pause. */
#include "chain.h"

int main(void)
{
    CALL(outer());
}
