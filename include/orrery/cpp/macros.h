/* What the macros of the C headers are made of in C++. Nothing here is for a caller.
 *
 * Members are named as in C. That is standard from C++20, and an extension of gcc and clang before.
 * The pragmas keep each from warning of the members that are left as zero. */
#ifndef ORRERY_CPP_MACROS_H
#define ORRERY_CPP_MACROS_H
#pragma GCC system_header

#define ORR_CAST_(type, value) static_cast<type>(value)
#define ORR_FLOAT_(value) static_cast<float>(value)
#ifdef __clang__
// clang-format off
/* Keep this on one line. Inside another macro's argument, clang applies the pragmas only to tokens
 * that are written close to them. */
#define ORR_VALUE_(type, ...) (_Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wmissing-field-initializers\"") __extension__ type{__VA_ARGS__} _Pragma("clang diagnostic pop"))
// clang-format on
#else
/* Without the cast, gcc would place its warnings in the caller's template, and not here. */
#define ORR_VALUE_(type, ...) (__extension__ static_cast<type>(type{__VA_ARGS__}))
#endif
#define ORR_BRACES_(type, ...) ORR_VALUE_(type, __VA_ARGS__)
#define ORR_MEMBER_SIZE_(owner, member) sizeof(static_cast<owner *>(nullptr)->member)

/* An array in an expression would end with it, so this one is static. */
#define ORR_NAMES_(...)                                                                            \
    [] {                                                                                           \
        static constexpr const char *orr_names_[] = {__VA_ARGS__};                                 \
        return orr_names_ + 0;                                                                     \
    }()
#define ORR_NAME_COUNT_(...) (sizeof(orr_tally_(__VA_ARGS__)))

/* Members must be named in their order, and a caller's may come before the macro's own. So those
 * are filled in afterwards, where the caller has left them as zero. */
#define ORR_RECORD_(own, ...)                                                                      \
    orr_complete_(ORR_VALUE_(orr_component_desc, __VA_ARGS__),                                     \
                  ORR_VALUE_(orr_component_desc, ORR_UNWRAP_ own))

#if __cplusplus >= 201402L
#define ORR_CONSTEXPR_ constexpr
#else
#define ORR_CONSTEXPR_
#endif

/* These are in no namespace, since the C headers take no name that lacks their prefix. */
extern "C++" {

template <class... Names> auto orr_tally_(Names...) -> char (&)[sizeof...(Names)];

template <class Record> ORR_CONSTEXPR_ Record orr_complete_(Record given, const Record &own)
{
    given.struct_size = sizeof(Record);
    given.name = given.name ? given.name : own.name;
    given.size = given.size ? given.size : own.size;
    given.fields = given.fields ? given.fields : own.fields;
    given.field_count = given.field_count ? given.field_count : own.field_count;
    given.list = given.list ? given.list : own.list;
    given.list_max = given.list_max ? given.list_max : own.list_max;
    return given;
}
}

#endif
