/* The harness of python.c. Its cores, in bash.cores, are of bash. */
#include "python.c" // NOLINT(bugprone-suspicious-include)
