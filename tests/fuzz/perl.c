/* The harness of python.c. Its cores, in perl.cores, are of Perl. */
#include "python.c" // NOLINT(bugprone-suspicious-include)
