// Lists as a C++ program keeps them: a std::vector of std::vectors.
#include "peers.h"

#include <vector>

namespace
{

using Bags = std::vector<std::vector<Stack>>;

void *create(size_t count, const bag *contents)
{
    auto *bags = new Bags;
    bags->reserve(count);
    for (size_t i = 0; i < count; i++) {
        bags->emplace_back(contents[i].stacks, contents[i].stacks + contents[i].count);
    }
    return bags;
}

void destroy(void *store)
{
    delete static_cast<Bags *>(store);
}

void edit(void *store, size_t count, const bag_edit *edits)
{
    for (const bag_edit *one = edits; one < edits + count; one++) {
        std::vector<Stack> &stacks = (*static_cast<Bags *>(store))[one->bag];
        if (one->removes) {
            stacks.erase(stacks.begin() + one->at);
        } else {
            stacks.insert(stacks.begin() + one->at, one->stack);
        }
    }
}

uint64_t sum(void *store)
{
    uint64_t total = 0;
    for (const std::vector<Stack> &stacks : *static_cast<Bags *>(store)) {
        total += bag_sum(stacks.data(), stacks.size());
    }
    return total;
}

} // namespace

const bag_peer vector_bags = {"std::vector", create, destroy, edit, sum};
