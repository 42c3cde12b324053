/* What the first page of an ELF file says about it. This is all that the opener parses, since it
 * has privileges: it uses neither libelf nor a mapping of the file. */
#ifndef USTACK_OBJECT_FILE_HEAD_H
#define USTACK_OBJECT_FILE_HEAD_H

#include "model/file.h"

struct file_head {
    bool has_code; /* a separate debug file has its binary's build-id too, but not its code */
    struct build_id id;
};

/* False, with `head` zeroed, if it is no ELF file for a CPU that we know. */
bool file_head_read(int fd, struct file_head *head);

#endif
