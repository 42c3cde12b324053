/* The static libraries of elfutils 0.192, as in Debian 13, call these functions but lack them. They
 * need no locks, because each ELF file has one owner at a time. */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if defined(USTACK_STATIC) && _ELFUTILS_VERSION == 192

/* The library's own structure goes on after the root, with a lock. */
struct search_tree {
    void *root;
};

typedef int compare_keys(const void *left, const void *right);
typedef void free_key(void *key);

void eu_search_tree_init(struct search_tree *tree);
void eu_search_tree_fini(struct search_tree *tree, free_key *release);
void eu_tdestroy(struct search_tree *tree, free_key *release);
void *eu_tsearch(const void *key, struct search_tree *tree, compare_keys *compare);
void *eu_tfind(const void *key, struct search_tree *tree, compare_keys *compare);
void *eu_tdelete(const void *key, struct search_tree *tree, compare_keys *compare);

void eu_search_tree_init(struct search_tree *tree)
{
    tree->root = NULL;
}

void eu_search_tree_fini(struct search_tree *tree, free_key *release)
{
    eu_tdestroy(tree, release);
}

void eu_tdestroy(struct search_tree *tree, free_key *release)
{
    tdestroy(tree->root, release);
    eu_search_tree_init(tree);
}

void *eu_tsearch(const void *key, struct search_tree *tree, compare_keys *compare)
{
    return tsearch(key, &tree->root, compare);
}

void *eu_tfind(const void *key, struct search_tree *tree, compare_keys *compare)
{
    return tfind(key, &tree->root, compare);
}

void *eu_tdelete(const void *key, struct search_tree *tree, compare_keys *compare)
{
    return tdelete(key, &tree->root, compare);
}

#endif
