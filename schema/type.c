#include "schema/type.h"

#include "base/sized.h"

#include <string.h>

static const orr_type types[] = {
    [ORR_BOOL] = {"bool", ORR_BOOL, 1, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_I8] = {"i8", ORR_I8, 1, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_I16] = {"i16", ORR_I16, 2, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_I32] = {"i32", ORR_I32, 4, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_I64] = {"i64", ORR_I64, 8, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_U8] = {"u8", ORR_U8, 1, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_U16] = {"u16", ORR_U16, 2, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_U32] = {"u32", ORR_U32, 4, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_U64] = {"u64", ORR_U64, 8, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_F32] = {"f32", ORR_F32, 4, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_F64] = {"f64", ORR_F64, 8, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_STRING] = {"string", ORR_STRING, 1, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_ENTITY] = {"entity", ORR_ENTITY, 8, 1, 0, ORR_GEOMETRY_NONE},
    [ORR_QUATF] = {"quatf", ORR_F32, 4, 4, 0, ORR_GEOMETRY_NONE},
    [ORR_MAT4F] = {"mat4f", ORR_F32, 4, 16, 0, ORR_GEOMETRY_NONE},
    [ORR_VEC2F] = {"vec2f", ORR_F32, 4, 2, 2, ORR_GEOMETRY_POINT},
    [ORR_VEC3F] = {"vec3f", ORR_F32, 4, 3, 3, ORR_GEOMETRY_POINT},
    [ORR_VEC2D] = {"vec2d", ORR_F64, 8, 2, 2, ORR_GEOMETRY_POINT},
    [ORR_VEC3D] = {"vec3d", ORR_F64, 8, 3, 3, ORR_GEOMETRY_POINT},
    [ORR_AABB2F] = {"aabb2f", ORR_F32, 4, 4, 2, ORR_GEOMETRY_BOX},
    [ORR_AABB3F] = {"aabb3f", ORR_F32, 4, 6, 3, ORR_GEOMETRY_BOX},
    [ORR_AABB2D] = {"aabb2d", ORR_F64, 8, 4, 2, ORR_GEOMETRY_BOX},
    [ORR_AABB3D] = {"aabb3d", ORR_F64, 8, 6, 3, ORR_GEOMETRY_BOX},
    [ORR_SPHERE2F] = {"sphere2f", ORR_F32, 4, 3, 2, ORR_GEOMETRY_SPHERE},
    [ORR_SPHERE3F] = {"sphere3f", ORR_F32, 4, 4, 3, ORR_GEOMETRY_SPHERE},
    [ORR_SPHERE2D] = {"sphere2d", ORR_F64, 8, 3, 2, ORR_GEOMETRY_SPHERE},
    [ORR_SPHERE3D] = {"sphere3d", ORR_F64, 8, 4, 3, ORR_GEOMETRY_SPHERE},
};

const orr_type *orr_type_of(uint32_t type)
{
    return type >= 1 && type < ORR_COUNT_OF(types) ? &types[type] : NULL;
}

orr_status orr_type_describe(uint32_t type, orr_type_info *info)
{
    ORR_REQUIRE(info);
    const orr_type *found = orr_type_of(type);
    if (found == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "there is no field type %u", type);
    }
    const orr_type_info ours = {.scalar = found->scalar,
                                .name = found->name,
                                .scalars = found->scalars,
                                .size = found->scalars * found->scalar_size,
                                .dimensions = found->dimensions};
    return ORR_SIZED_WRITE(orr_type_info, info, &ours);
}

const char *orr_choice_word(orr_choice choice, uint32_t value)
{
    static const char *const words[][4] = {
        [ORR_CHOICE_STORAGE] = {"versioned", "single_version", "transient"},
        [ORR_CHOICE_INDEX] = {"none", "ordered", "unique", "unique_unless_default"},
        [ORR_CHOICE_SPATIAL] = {"none", "dynamic", "static"},
        [ORR_CHOICE_SPACE] = {"world", "local"},
        [ORR_CHOICE_RULE] = {"none", "clear", "destroy", "refuse"},
        [ORR_CHOICE_LIST] = {"none", "records", "bytes", "text"},
        [ORR_CHOICE_SEND] = {NULL, "all", "owner", "nobody"},
    };
    if (choice == ORR_CHOICE_TYPE) {
        return value < ORR_COUNT_OF(types) ? types[value].name : NULL;
    }
    return value < ORR_COUNT_OF(words[0]) ? words[choice][value] : NULL;
}

uint32_t orr_choice_value(orr_choice choice, const char *word)
{
    for (uint32_t value = 0; word != NULL && value < ORR_COUNT_OF(types); value++) {
        const char *known = orr_choice_word(choice, value);
        if (known != NULL && strcmp(known, word) == 0) {
            return value;
        }
    }
    return UINT32_MAX;
}
