#include "cli/import/links.h"

#include "cli/text/failure.h"

#include <string.h>

#define NO_PARENT SIZE_MAX

typedef struct node {
    const char *parent_key;
    size_t parent;
    size_t unlinked_children;
    bool is_linked;
} node;

bool linker_add(linker *links, const imported *rows, const char *key, const char *parent)
{
    size_t earlier;
    if (map_get(&links->rows, key, &earlier)) {
        return FAIL("the key %s is on %s %zu too", QUOTED(key), rows->unit,
                    rows->lines.items[earlier]);
    }
    map_put(&links->rows, key, rows->lines.count);
    buffer_add(&links->parents, parent, strlen(parent) + 1);
    return true;
}

/* On failure, `row` is the one at fault. */
static bool find_parents(const linker *links, node *nodes, size_t count, size_t *row)
{
    const char *key = links->parents.bytes;
    for (*row = 0; *row < count; ++*row, key += strlen(key) + 1) {
        node *child = &nodes[*row];
        child->parent_key = key;
        child->parent = NO_PARENT;
        if (key[0] != '\0') {
            TRY(map_get(&links->rows, key, &child->parent) ||
                FAIL("no row has the key %s", QUOTED(key)));
            nodes[child->parent].unlinked_children++;
        }
    }
    return true;
}

/* Leaves first: each link is then made to an entity that is still a root, so the library's check
 * for a cycle has no ancestors to walk. Only the rows of a cycle are never reached. */
static bool order_links(node *nodes, imported *rows, size_t *row)
{
    for (size_t leaf = 0; leaf < rows->lines.count; leaf++) {
        for (size_t at = leaf; !nodes[at].is_linked && nodes[at].unlinked_children == 0;) {
            nodes[at].is_linked = true;
            if (nodes[at].parent != NO_PARENT) {
                LIST_ADD(&rows->links, (row_link){at, nodes[at].parent});
                at = nodes[at].parent;
                nodes[at].unlinked_children--;
            }
        }
    }
    for (*row = 0; *row < rows->lines.count; ++*row) {
        TRY(nodes[*row].is_linked ||
            FAIL("the parent %s makes a cycle: the row is its own ancestor",
                 QUOTED(nodes[*row].parent_key)));
    }
    return true;
}

bool linker_finish(const linker *links, const char *parent_column, imported *rows)
{
    node *nodes = allocate(rows->lines.count, sizeof *nodes);
    size_t row;
    const bool ok =
        find_parents(links, nodes, rows->lines.count, &row) && order_links(nodes, rows, &row);
    free(nodes);
    return ok ||
           FAIL_IN("%s %zu, column %s", rows->unit, rows->lines.items[row], QUOTED(parent_column));
}

void linker_free(linker *links)
{
    map_free(&links->rows);
    buffer_free(&links->parents);
}
