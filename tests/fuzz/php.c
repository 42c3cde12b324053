/* The harness of python.c. Its cores, in php.cores, are of PHP. */
#include "python.c" // NOLINT(bugprone-suspicious-include)
