/* Compressed input, and what comes out of it. */
#include "fuzz.h"

#include "core/foreign.h"
#include "formats/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE const int fd = memfd_create("input", 0);
    require(write_all_at(fd, (struct span){data, size}, 0));
    struct input input;
    struct error error;
    const bool whole = input_read(&input, fd, deadline_after(100 * MILLISECOND), &error);
    require(whole || error.text[0]);
    if (input.bytes.size) {
        require(snapshot_file_banner_size(input.bytes) < input.bytes.size);
        core_format_is_foreign(input.bytes, &error);
    }
    input_deinit(&input);
    return 0;
}
