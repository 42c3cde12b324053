/* Raw reports, through the analysis and every printer. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span bytes = {data, size};
    struct snapshot snapshot = {0};
    struct error error;
    if (raw_recognise(bytes))
        raw_read(bytes, &snapshot, &error);
    exercise(&snapshot);
    return 0;
}
