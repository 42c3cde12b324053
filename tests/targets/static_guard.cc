// Two threads need one static, and the first never finishes making it.
#include "target.h"

static FRAME int read_settings()
{
    PARK();
    return 1;
}

FRAME int settings()
{
    static const int loaded = read_settings();
    return loaded;
}

static void *use_settings(void *unused)
{
    settings();
    return unused;
}

int main()
{
    start_worker(use_settings);
    return settings();
}
