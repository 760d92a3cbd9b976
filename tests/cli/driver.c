#include "tests/cli/driver.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char WORLD[] =
    "{`components`: ["
    " {`name`: `Label`, `fields`: [{`name`: `text`, `type`: `string`, `length`: 32}]},"
    " {`name`: `Wallet`, `fields`: [{`name`: `gold`, `type`: `i64`, `index`: `ordered`}]},"
    " {`name`: `Login`, `fields`: [{`name`: `user`, `type`: `string`, `length`: 8,"
    "   `index`: `unique`}]},"
    " {`name`: `Position`, `storage`: `single_version`, `fields`: ["
    "   {`name`: `at`, `type`: `vec2f`, `spatial`: {`margin`: 1}}]},"
    " {`name`: `Wall`, `storage`: `single_version`, `fields`: ["
    "   {`name`: `box`, `type`: `aabb3d`, `spatial`: {`mode`: `static`}}]},"
    " {`name`: `Frozen`}],"
    " `archetypes`: ["
    " {`name`: `Account`, `components`: [`Label`, `Wallet`]},"
    " {`name`: `Player`, `components`: [`Login`]},"
    " {`name`: `Mover`, `components`: [`Label`, `Wallet`, `Position`]},"
    " {`name`: `Building`, `components`: [`Label`, `Wall`]},"
    " {`name`: `Joint`, `components`: [`Label`, `LocalTransform`]}]}";

const char GAME[] =
    "{`components`: ["
    " {`name`: `Name`, `number`: 40, `fields`: [{`name`: `text`, `type`: `string`, `length`: 8,"
    "   `default`: `anon`, `index`: `unique_unless_default`}]},"
    " {`name`: `Bio`, `list`: {`of`: `text`, `max`: 24}, `renamed_from`: `Story`},"
    " {`name`: `Art.Icon`, `storage`: `single_version`, `list`: {`of`: `bytes`, `max`: 4}},"
    " {`name`: `Bag`, `list`: {`max`: 3}, `fields`: [{`name`: `item`, `type`: `u64`},"
    "   {`name`: `count`, `type`: `u8`, `default`: 1},"
    "   {`name`: `giver`, `type`: `entity`, `on_destroy`: `clear`}]},"
    " {`name`: `Member`, `fields`: [{`name`: `guild`, `type`: `entity`, `on_destroy`: `refuse`}]},"
    " {`name`: `Seat`, `fields`: [{`name`: `row`, `type`: `i32`},"
    "   {`name`: `place`, `type`: `string`, `length`: 4}, {`name`: `price`, `type`: `f32`}],"
    "  `indexes`: [{`name`: `by_place`, `fields`: [`row`, `place`],"
    "   `index`: `unique_unless_default`}, {`name`: `by_price`, `fields`: [`price`, `row`]}]},"
    " {`name`: `Spot`, `storage`: `single_version`, `fields`: ["
    "   {`name`: `at`, `type`: `vec2f`, `spatial`: {`margin`: 1}}]},"
    " {`name`: `Frozen`}],"
    " `archetypes`: ["
    " {`name`: `Hero`, `lasting`: true, `revision`: 2,"
    "  `components`: [`Name`, `Bio`, `Art.Icon`, `Bag`]},"
    " {`name`: `Guild`, `lasting`: true, `components`: [`Name`]},"
    " {`name`: `Named`, `components`: [`Name`]},"
    " {`name`: `Marker`, `lasting`: true, `components`: []},"
    " {`name`: `Recruit`, `components`: [`Name`, `Member`]},"
    " {`name`: `Chair`, `components`: [`Seat`]},"
    " {`name`: `Dot`, `components`: [`Name`, `Spot`]}]}";

/* Reachable from here, texts need no freeing and are no leak. */
static char **kept;
static size_t kept_count;

static char *keep(char *text)
{
    char **grown = realloc(kept, (kept_count + 1) * sizeof *kept);
    EXPECT(text != NULL && grown != NULL);
    kept = grown;
    return kept[kept_count++] = text;
}

static char *with_quotes(const char *text)
{
    char *copy = keep(strdup(text));
    for (char *at = copy; (at = strchr(at, '`')) != NULL;) {
        *at = '"';
    }
    return copy;
}

const char *text_of(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    EXPECT(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return keep(text);
}

FILE *create_file(const char *name)
{
    FILE *file = fopen(test_path(name), "w");
    EXPECT(file != NULL);
    return file;
}

void write_bytes(const char *name, const void *bytes, size_t size)
{
    FILE *file = create_file(name);
    EXPECT(fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

void write_file(const char *name, const char *text)
{
    write_bytes(name, with_quotes(text), strlen(text));
}

const char *read_file(const char *name)
{
    FILE *file = fopen(test_path(name), "r");
    EXPECT_MSG(file != NULL && fseek(file, 0, SEEK_END) == 0, "cannot read %s", name);
    const size_t size = (size_t)ftell(file);
    char *text = keep(calloc(size + 1, 1));
    rewind(file);
    EXPECT(fread(text, 1, size, file) == size && fclose(file) == 0);
    return text;
}

outcome run_program(const char *input, const char *const *words)
{
    write_file("stdin", input);
    const char *folder = test_path(".");
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        if (chdir(folder) == 0 && freopen("stdin", "r", stdin) && freopen("stdout", "w", stdout) &&
            freopen("stderr", "w", stderr)) {
            execv(words[0], (char *const *)words);
        }
        _exit(127);
    }
    int status;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    const outcome done = {WEXITSTATUS(status), read_file("stdout"), read_file("stderr")};
    /* A sanitizer exits 1 too, which must not pass for a refusal. */
    EXPECT_MSG(WIFEXITED(status) && strstr(done.err, "Sanitizer") == NULL &&
                   strstr(done.err, "runtime error") == NULL,
               "%.200s crashed: %s", input, done.err);
    return done;
}

void create_world(const char *schema)
{
    write_file("schema.json", schema != NULL ? schema : WORLD);
    const outcome done = SHELL("schema load schema.json", "--create", "world");
    EXPECT_MSG(done.code == 0, "%s", done.err);
}

const char *answer(const char *script)
{
    const outcome done = SHELL(script, "--write", "--format", "json", "world");
    EXPECT_MSG(done.code == 0 && done.out[0] != '\0', "%.300s: %s", script, done.err);
    char *lines = keep(strndup(done.out, strlen(done.out) - 1));
    const char *last = strrchr(lines, '\n');
    return last != NULL ? last + 1 : lines;
}

const char *id_from(const char *script)
{
    static const char key[] = "\"entity\":\"";
    const char *id = strstr(answer(script), key);
    EXPECT_MSG(id != NULL, "%.300s gave no entity", script);
    id += strlen(key);
    return keep(strndup(id, strcspn(id, "\"")));
}

const char *without_ids(const char *json)
{
    static const char key[] = "\"entity\":\"";
    char *copy = keep(strdup(json)), *to = copy;
    while (*json != '\0') {
        if (strncmp(json, key, strlen(key)) == 0) {
            json = strchr(json + strlen(key), '"') + 1;
            json += *json == ',';
        } else {
            *to++ = *json++;
        }
    }
    *to = '\0';
    return copy;
}

void expect_same(const char *got, const char *wanted, const char *file, int line)
{
    if (strcmp(got, with_quotes(wanted)) != 0) {
        test_fail(file, line, "got\n%.900s\nnot\n%.900s", got, with_quotes(wanted));
    }
}

void expect_has(const char *got, const char *wanted, const char *file, int line)
{
    if (strstr(got, with_quotes(wanted)) == NULL) {
        test_fail(file, line, "%s is not in\n%.1500s", with_quotes(wanted), got);
    }
}

static uint64_t world_hash(void)
{
    orr_db *db;
    uint64_t hash;
    const orr_options options = ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY, .workers = 1);
    EXPECT_OK(orr_open(test_path("world"), &options, &db));
    EXPECT_OK(orr_hash(db, &hash));
    EXPECT_OK(orr_close(db));
    return hash;
}

void expect_fails(const char *script, const char *words, const char *file, int line)
{
    const uint64_t before = world_hash();
    const outcome done = SHELL(script, "--write", "--format", "json", "world");
    if (done.code != 1 || world_hash() != before) {
        test_fail(file, line, "%.300s exited %d, or changed the world", script, done.code);
    }
    expect_has(done.err, words, file, line);
}
