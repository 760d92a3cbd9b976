/* Copying a subtree: within the database, or through a file into another. */
#include "cli/commands/commands.h"

#include "cli/commands/assign.h"
#include "cli/output/new_file.h"
#include "cli/text/progress.h"

#include <string.h>
#include <sys/stat.h>

enum { MOST_COPIES = 1000000, READ_BLOCK = 16384 };

/* What `copy` and `unpack` have in common. */
typedef struct copy_job {
    orr_copy_options options;
    assignments fields; /* For each new root. */
    const char *name;
} copy_job;

static bool read_job(session *shell, const arguments *given, copy_job *job)
{
    static const char *const outside_names[] = {"keep", "clear", "refuse", NULL};
    const char *parent = option_value(given, "--parent");
    size_t outside = 0, count = given->words.count;
    TRY(option_choice(given, "--outside", outside_names, &outside));
    job->options = ORR_INIT(
        orr_copy_options,
        .flags = (has_option(given, "--enable") ? ORR_COPY_ENABLE : 0u) |
                 (has_option(given, "--detach") ? ORR_COPY_DETACH : 0u) |
                 (has_option(given, "--allow-loss") ? ORR_COPY_ALLOW_LOSS : 0u),
        .outside = has_option(given, "--outside") ? ORR_OUTSIDE_KEEP + (uint32_t)outside : 0);
    TRY(parent == NULL || !has_option(given, "--detach") ||
        FAIL("give one of --parent and --detach"));
    TRY(parent == NULL || session_entity(shell, parent, false, &job->options.parent) ||
        FAIL_IN("--parent"));
    return take_name(given->words.items, &count, &job->name) &&
           read_assignments(shell, given->words.items + 1, count - 1, NULL, &job->fields);
}

/* Nothing else refers to the copies yet, so destroying them leaves the transaction as it was. */
static bool take_back(session *shell, const orr_entity *roots, size_t count)
{
    for (size_t at = 0; at < count && shell->has_begun; at++) {
        TRY(orr_destroy(shell->txn, roots[at], 0) == ORR_OK || session_abandon(shell));
    }
    return false;
}

static bool finish_job(session *shell, const copy_job *job, const orr_entity *roots, size_t count)
{
    for (size_t at = 0; at < count && job->fields.count > 0; at++) {
        TRY((progress_step("setting fields", at, count) &&
             assign_to_entity(shell, &job->fields, roots[at])) ||
            take_back(shell, roots, count));
    }
    return finish_spawning(shell, roots, count, job->name);
}

bool run_copy(session *shell, const arguments *given)
{
    orr_entity root;
    copy_job job;
    size_t count = 1;
    TRY(session_entity(shell, given->words.items[0], false, &root) &&
        read_job(shell, given, &job) && option_count(given, "--count", &count));
    TRY((count >= 1 && count <= MOST_COPIES) || FAIL("--count is from 1 to %d", MOST_COPIES));
    TRY(count == 1 || job.name == NULL || FAIL("a name stands for one copy, not %zu", count));
    orr_entity *copies = session_scratch(shell, count, sizeof *copies);
    return succeeded(orr_copy(shell->txn, root, count, &job.options, copies)) &&
           finish_job(shell, &job, copies, count);
}

static bool write_parcel(session *shell, const orr_parcel *parcel, const char *path)
{
    TRY(new_file_write(path, shell->path, parcel->bytes, parcel->size));
    add_columns(&shell->out, "entities bytes");
    put_count(&shell->out, parcel->entities);
    put_size(&shell->out, parcel->size);
    return end_row(&shell->out);
}

bool run_pack(session *shell, const arguments *given)
{
    orr_entity root;
    const char *path = session_text(shell, given->words.items[1]);
    TRY(path != NULL && session_entity(shell, given->words.items[0], false, &root));
    orr_parcel parcel = ORR_INIT(orr_parcel);
    const bool ok =
        succeeded(orr_pack(shell->txn, root, &parcel)) && write_parcel(shell, &parcel, path);
    orr_parcel_free(&parcel);
    return ok;
}

static bool check_parcel_size(const char *path, uint64_t size)
{
    return size <= ORR_MAX_PARCEL_BYTES ||
           FAIL("%s is larger than a parcel may be, %d MiB", path, ORR_MAX_PARCEL_BYTES >> 20);
}

/* A pipe has no size, so the limit is also checked on the way. */
static bool read_parcel(FILE *file, const char *path, buffer *bytes)
{
    struct stat about;
    TRY(fstat(fileno(file), &about) == 0 || FAIL_SYSTEM("read", path));
    TRY(check_parcel_size(path, (uint64_t)about.st_size));
    char block[READ_BLOCK];
    for (size_t length; (length = fread(block, 1, sizeof block, file)) > 0;) {
        TRY(check_parcel_size(path, bytes->length + length) && keep_going());
        buffer_add(bytes, block, length);
    }
    return !ferror(file) || FAIL_SYSTEM("read", path);
}

static bool unpack(session *shell, const buffer *bytes, const copy_job *job, orr_entity *root)
{
    const orr_status status =
        orr_unpack(shell->txn, buffer_text(bytes), bytes->length, &job->options, root);
    if (succeeded(status)) {
        return true;
    }
    const bool is_outside =
        status == ORR_INVALID && strstr(failure_message(), "outside the subtree") != NULL;
    return is_outside && job->options.outside == 0 &&
           FAIL_HINT("; the option is --outside keep|clear");
}

bool run_unpack(session *shell, const arguments *given)
{
    copy_job job;
    const char *path = session_text(shell, given->words.items[0]);
    TRY(path != NULL && read_job(shell, given, &job));
    FILE *file = fopen(path, "re");
    TRY(file != NULL || FAIL_SYSTEM("read", path));
    buffer bytes = {0};
    orr_entity root;
    const bool ok = read_parcel(file, path, &bytes) &&
                    (unpack(shell, &bytes, &job, &root) || FAIL_IN("%s", path));
    buffer_free(&bytes);
    fclose(file);
    return ok && finish_job(shell, &job, &root, 1);
}
