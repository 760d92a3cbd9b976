#include "net/cluster/address.h"

#include "base/utf8.h"

#include <ctype.h>
#include <string.h>

orr_status orr_name_take(orr_name *name, const char *text, const char *what)
{
    const size_t length = text != NULL ? strnlen(text, sizeof name->text) : 0;
    if (length == sizeof name->text) {
        return ORR_FAIL(ORR_LIMIT, "%s has at most %d bytes", what, ORR_MAX_NAME);
    }
    if (length == 0 || !orr_is_utf8((const uint8_t *)text, length)) {
        return ORR_FAIL(ORR_INVALID, "%s is %s", what, length == 0 ? "missing" : "not valid UTF-8");
    }
    *name = (orr_name){0};
    memcpy(name->text, text, length);
    return ORR_OK;
}

static const char *value_of(const orr_address *address, const char *keyword)
{
    for (const PQconninfoOption *option = address->options; option->keyword != NULL; option++) {
        if (option->val != NULL && strcmp(option->keyword, keyword) == 0) {
            return option->val;
        }
    }
    return "";
}

/* An '@' or a '/' that is not encoded cuts a URI's password, and its rest is then taken for a host,
 * a port or a database, which messages name. */
static bool has_spilt_password(const orr_address *address, const char *connection)
{
    const bool is_uri = strncmp(connection, "postgresql://", 13) == 0 ||
                        strncmp(connection, "postgres://", 11) == 0;
    const char *host = value_of(address, "host");
    const char *port = value_of(address, "port");
    return is_uri && strchr(connection, '@') != NULL &&
           (strrchr(host, '@') > host || port[strspn(port, "0123456789,")] != '\0' ||
            strchr(value_of(address, "dbname"), '@') != NULL);
}

orr_status orr_address_parse(orr_address *address, const char *connection, const char *schema)
{
    char *reason = NULL;
    connection = connection != NULL ? connection : "";
    address->options = PQconninfoParse(connection, &reason);
    /* libpq's reason quotes the string. */
    const bool is_malformed = reason != NULL;
    PQfreemem(reason);
    if (address->options == NULL) {
        return is_malformed
                   ? ORR_FAIL(ORR_INVALID, "the connection string is malformed, or has an unknown "
                                           "keyword; write host=... user=..., or postgresql://...")
                   : ORR_FAIL(ORR_NO_MEMORY, "out of memory in libpq");
    }
    if (has_spilt_password(address, connection)) {
        return ORR_FAIL(ORR_INVALID, "the connection string is ambiguous: in a URI, write a "
                                     "password's @ as %%40, and its / as %%2F");
    }
    return orr_name_take(&address->schema, schema != NULL ? schema : "orrery", "a schema's name");
}

void orr_address_free(orr_address *address)
{
    PQconninfoFree(address->options);
    address->options = NULL;
}

/* Only as a whole word, or a short password would be given away by the words that it spoils. */
static size_t password_at(const char *text, size_t at, const char *password)
{
    const size_t length = strlen(password);
    const bool is_there = length > 0 && strncmp(text + at, password, length) == 0 &&
                          (at == 0 || !isalnum((unsigned char)text[at - 1])) &&
                          !isalnum((unsigned char)text[at + length]);
    return is_there ? length : 0;
}

orr_status orr_address_fail(const orr_address *address, orr_status status, const char *text)
{
    const char *password = value_of(address, "password");
    char line[ORR_MESSAGE_SIZE];
    size_t length = 0;
    for (size_t at = 0; text[at] != '\0' && length < sizeof line - 1;) {
        const size_t hidden = password_at(text, at, password);
        if (hidden > 0) {
            line[length++] = '*';
        } else if (!isspace((unsigned char)text[at])) {
            line[length++] = text[at];
        } else if (text[at + 1] != '\0' && !isspace((unsigned char)text[at + 1])) {
            line[length++] = ' ';
        }
        at += ORR_MAX(hidden, (size_t)1);
    }
    return ORR_FAIL(status, "PostgreSQL: %.*s", (int)length, line);
}
