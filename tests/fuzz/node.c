/* The harness of hotspot.c. Its core, node.core, is of a Node with frames of every kind. */
#include "hotspot.c" // NOLINT(bugprone-suspicious-include)
