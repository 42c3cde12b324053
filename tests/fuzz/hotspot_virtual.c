/* The harness of hotspot.c. Its core, hotspot_virtual.core, is of a JVM with virtual threads. */
#include "hotspot.c" // NOLINT(bugprone-suspicious-include)
