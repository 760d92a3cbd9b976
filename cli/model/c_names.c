#include "cli/model/c_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define IN_CPP "defined(__cplusplus)"
#define IN_C23 "(defined(__STDC_VERSION__) && __STDC_VERSION__ > 201710L)"
#define IN_GNU_DIALECT "(defined(__GNUC__) && !defined(__STRICT_ANSI__))"

typedef struct clash {
    const char *condition; /* For #if. */
    bool may_be_macro, is_warned_of_before;
    const char *patterns; /* For fnmatch(), each followed by a space. */
} clash;

static const clash CLASHES[] = {
    {.condition = IN_CPP,
     .patterns =
         "and and_eq bitand bitor catch char16_t char32_t class compl const_cast decltype delete "
         "dynamic_cast explicit export friend mutable namespace new noexcept not not_eq operator "
         "or "
         "or_eq private protected public reinterpret_cast static_cast template this throw try "
         "typeid "
         "typename using virtual wchar_t xor xor_eq "
         /* In C++ a member hides the type of the members beside it. */
         "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t orr_entity "},
    {.condition = IN_CPP " && __cplusplus > 201703L",
     .is_warned_of_before = true,
     .patterns = "char8_t co_await co_return co_yield concept consteval constinit requires "},
    {.condition = IN_CPP " && __cplusplus > 202302L",
     .is_warned_of_before = true,
     .patterns = "contract_assert "},
    {.condition = IN_CPP " || " IN_C23,
     .may_be_macro = true,
     .patterns = "alignas alignof constexpr nullptr static_assert thread_local "},
    {.condition = IN_C23, .patterns = "typeof_unqual "},
    {.condition = IN_C23 " || " IN_GNU_DIALECT, .patterns = "typeof "},
    {.condition = IN_CPP " || " IN_GNU_DIALECT, .patterns = "asm "},
    /* The macros of compilers, of the headers that ours include, and the commonest others. */
    {.condition = "",
     .may_be_macro = true,
     .patterns =
         "unix linux i386 mips sparc sun WIN32 WIN64 NDEBUG errno EOF complex imaginary noreturn "
         "INFINITY NAN SNAN SNAN[FL]* HUGE HUGE_VAL* MAXFLOAT FP_[FILNSZ]* M_[12ELPS]* MATH_ERR* "
         "math_errhandling INT*_M[AI][XN] INT*_WIDTH UINT*_MAX UINT*_WIDTH SIZE_MAX SIZE_WIDTH "
         "PTRDIFF_* SIG_ATOMIC_* WCHAR_* WINT_* *_ENDIAN BYTE_ORDER EXIT_FAILURE EXIT_SUCCESS "
         "FD_SETSIZE NFDBITS MB_CUR_MAX RAND_MAX WCONTINUED WEXITED WNOHANG WNOWAIT WSTOPPED "
         "WUNTRACED "
         "ORRERY_*_H *_GENERATED_H "},
};

c_name c_spelling(const char *name, bool in_capitals)
{
    c_name made = {{0}};
    for (size_t at = 0; at < ORR_MAX_NAME && name[at] != '\0'; at++) {
        const int letter = in_capitals ? toupper((unsigned char)name[at]) : name[at];
        made.text[at] = (char)(letter == '.' ? '_' : letter);
    }
    return made;
}

static const clash *find_clash(const char *name)
{
    for (const clash *each = CLASHES; each < CLASHES + COUNT_OF(CLASHES); each++) {
        for (const char *next = each->patterns; *next != '\0'; next++) {
            char pattern[32] = {0};
            const size_t length = strcspn(next, " ");
            if ((*next == *name || *next == '*') &&
                fnmatch(memcpy(pattern, next, length), name, 0) == 0) {
                return each;
            }
            next += length;
        }
    }
    return NULL;
}

static bool is_in_schema(const c_names *names, const char *identifier)
{
    bool is_found = false;
    for (size_t at = 0; at < names->subject_count && !is_found; at++) {
        const subject *each = &names->subjects[at];
        const component *own = each->archetype == 0 ? each->components.items[0]->record : NULL;
        is_found = strcmp(C_NAME(each->name), identifier) == 0;
        for (size_t member = 0; own != NULL && member < own->desc.field_count; member++) {
            is_found |= strcmp(own->fields[member].desc.name, identifier) == 0;
        }
    }
    return is_found;
}

static void add_macro(c_names *names, const char *macro, const char *name, const clash *reason)
{
    c_name other;
    snprintf(other.text, sizeof other.text, "%.*s_", ORR_MAX_NAME, name);
    for (unsigned number = 2; is_in_schema(names, other.text); number++) {
        snprintf(other.text, sizeof other.text, "%.*s_%u", ORR_MAX_NAME, name, number);
    }
    buffer_format(&names->macros, "#if %s", reason->condition);
    if (reason->may_be_macro) {
        buffer_format(&names->macros, "%sdefined(%s)", reason->condition[0] ? " || " : "", name);
    }
    buffer_format(&names->macros, "\n#define %s %s\n#else\n#define %s %s\n#endif\n", macro,
                  other.text, macro, name);
    names->has_later_keyword |= reason->is_warned_of_before;
}

c_name c_identifier(c_names *names, const char *name)
{
    const c_name plain = c_spelling(name, false);
    const clash *reason = find_clash(plain.text);
    if (reason == NULL) {
        return plain;
    }
    c_name macro;
    char definition[sizeof macro.text + 2];
    snprintf(macro.text, sizeof macro.text, "%.*s_NAME_%.*s", ORR_MAX_NAME, CAPITALS(names->prefix),
             ORR_MAX_NAME, plain.text);
    snprintf(definition, sizeof definition, " %s ", macro.text);
    if (strstr(buffer_text(&names->macros), definition) == NULL) {
        add_macro(names, macro.text, plain.text, reason);
    }
    return macro;
}

void add_c_name_macros(buffer *to, c_names *names)
{
    if (names->has_later_keyword) {
        buffer_add_text(to,
                        "/* A name here is a keyword of a later C++, so compilers would warn. */\n"
                        "#if defined(__cplusplus) && defined(__GNUC__)\n"
                        "#pragma GCC system_header\n#endif\n\n");
    }
    if (names->macros.length > 0) {
        buffer_format(to, "/* These names are keywords or macros in some builds. */\n%s\n",
                      names->macros.bytes);
    }
    buffer_free(&names->macros);
}
