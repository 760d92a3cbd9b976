/* Uses the header that standards.sh has generated, as C and as C++. */
#include "schema.h"

#include <stdio.h>

/* Each has its own name where that compiles. */
static bool has_members(const Awkward *value)
{
#ifdef __cplusplus
    const bool has_keywords = value->class_2 == 0 && value->new_ == 0 && value->and_ == 0;
#else
    const bool has_keywords = value->class == 0 && value->new == 0 && value->and == 0;
#endif
#ifdef __STRICT_ANSI__
    const bool has_macros = value->unix == 0 && value->linux == 0;
#else
    const bool has_macros = value->unix_ == 0 && value->linux_ == 0;
#endif
    return has_keywords && has_macros && value->class_ == 0 && value->assert == 0 &&
           value->final == 0;
}

/* A read-only database accepts only the records that it has already. */
int main(void)
{
    static Awkward zeros;
    const orr_options options = ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY);
    orr_db *db;
    game_ids ids;
    if (orr_open("world", &options, &db) != ORR_OK || game_register(db, 0, &ids) != ORR_OK) {
        fprintf(stderr, "%s\n", orr_error_message());
        return 1;
    }
    return orr_close(db) != ORR_OK || ids.GAME_NAME_template == 0 || !has_members(&zeros);
}
