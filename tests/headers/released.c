/* Each macro of release 1.0 that stands for more than a number. It is only preprocessed: as C,
 * today's headers must give the same tokens as that release's. */
#include <orrery/orrery.h>

// clang-format off
BEGIN
ORR_NONE ORR_LOCAL_TRANSFORM ORR_LOCAL_TO_WORLD ORR_PARENT
ORR_INIT(type) ORR_INIT(type, .a = {1, 2}, .b = &ORR_INIT(inner, .c = 3))
ORR_TRANSFORM_AT(x + 1, y, z)
ORR_FIELD(Owner, member, TYPE) ORR_FIELD(Owner, inner.member, TYPE, .a = (int[]){1, 2}, .b = 3)
ORR_COMPONENT(Owner, array) ORR_COMPONENT(Owner, array, .name = "other", .a = (int[]){1, 2})
ORR_TAG("name") ORR_TAG("name", .a = 1, .b = 2)
ORR_ARCHETYPE("name", &id, "a") ORR_ARCHETYPE("name", 0, "a", name_of(b, c))
