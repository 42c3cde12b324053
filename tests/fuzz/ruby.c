/* The harness of python.c. Its cores, in ruby.cores, are of Ruby. */
#include "python.c" // NOLINT(bugprone-suspicious-include)
