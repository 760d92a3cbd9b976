#include "txn/copy/mapping.h"

#include "base/sized.h"
#include "schema/changes.h"

#include <string.h>

static orr_status lose(const orr_mapping *mapping, const char *what, const char *name)
{
    return mapping->options->flags & ORR_COPY_ALLOW_LOSS
               ? ORR_OK
               : ORR_FAIL(ORR_WOULD_LOSE,
                          "unpacking would lose %s%s; consent with ORR_COPY_ALLOW_LOSS, or "
                          "--allow-loss in the shell",
                          what, name);
}

static orr_status refuse_newer(const char *name, uint32_t packed, uint32_t own)
{
    return packed <= own ? ORR_OK
                         : ORR_FAIL(ORR_SCHEMA,
                                    "the parcel has revision %u of %s, and this database has the "
                                    "older revision %u",
                                    packed, name, own);
}

static const orr_record *renamed_from(const orr_schema *schema, const char *name)
{
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < schema->component_limit; id++) {
        const orr_record *record = schema->components[id];
        if (record != NULL && strcmp(record->renamed_from, name) == 0) {
            return record;
        }
    }
    return NULL;
}

/* The component of that name, unless one of the two databases has made a rename that the other has
 * not. */
static const orr_record *counterpart(const orr_mapping *mapping, const orr_record *packed)
{
    const orr_record *renamed = renamed_from(mapping->own, packed->name);
    if (renamed != NULL && renamed->revision > packed->revision &&
        renamed_from(mapping->packed, packed->name) == NULL) {
        return renamed;
    }
    const orr_record *namesake = orr_schema_find_component(mapping->own, packed->name);
    const orr_record *older = orr_schema_find_component(mapping->own, packed->renamed_from);
    return namesake == NULL && older != NULL && older->revision < packed->revision ? older
                                                                                   : namesake;
}

static orr_status find_callback(const orr_schema_desc *theirs, const orr_record *record,
                                orr_component_desc *desc)
{
    orr_schema_desc schema;
    ORR_TRY(ORR_SIZED_READ(orr_schema_desc, &schema, theirs));
    for (size_t at = 0; schema.components != NULL && at < schema.component_count; at++) {
        ORR_TRY(ORR_SIZED_READ(orr_component_desc, desc, orr_sized_element(schema.components, at)));
        if (desc->name != NULL && strcmp(desc->name, record->name) == 0) {
            return ORR_MAX(desc->revision, 1) == record->revision
                       ? ORR_OK
                       : ORR_FAIL(
                             ORR_SCHEMA,
                             "the `migrations` have revision %u of %s, and the database has %u",
                             desc->revision, record->name, record->revision);
        }
    }
    *desc = (orr_component_desc){0};
    return record->has_callback
               ? ORR_FAIL(ORR_SCHEMA,
                          "the parcel has an older revision of %s, whose record has a `migrate` "
                          "callback; give that record in `migrations`",
                          record->name)
               : ORR_OK;
}

static orr_status review(const orr_mapping *mapping, const orr_converter *converter)
{
    const bool is_revised = converter->to->revision > converter->from->revision;
    orr_step_list steps = {0};
    orr_changes_of_record(
        &(orr_changes){is_revised ? orr_step_list_add_loss : orr_step_list_add, &steps, 0},
        converter);
    if (steps.count > 0 && !is_revised) {
        return ORR_FAIL(ORR_SCHEMA,
                        "revision %u of %s differs between the parcel and this database: %s",
                        converter->to->revision, converter->to->name, steps.text);
    }
    return steps.count > 0 ? lose(mapping, "data: ", steps.text) : ORR_OK;
}

static orr_status match(orr_mapping *mapping, const orr_record *packed)
{
    const orr_record *own =
        packed->id < ORR_FIRST_OWN_COMPONENT ? packed : counterpart(mapping, packed);
    orr_component_desc desc = {0};
    if (own == NULL) {
        return lose(mapping, "a component that this database lacks, ", packed->name);
    }
    if (orr_bitset_has(&mapping->taken, own->id)) {
        return ORR_FAIL(ORR_SCHEMA, "two components of the parcel would both be %s", own->name);
    }
    orr_bitset_add(&mapping->taken, own->id);
    ORR_TRY(refuse_newer(own->name, packed->revision, own->revision));
    ORR_TRY(own->revision > packed->revision
                ? find_callback(mapping->options->migrations, own, &desc)
                : ORR_OK);
    ORR_TRY(orr_converter_make(mapping->heap, packed, own, desc.migrate, desc.migrate_context,
                               &mapping->converters[packed->id]));
    return packed != own ? review(mapping, mapping->converters[packed->id]) : ORR_OK;
}

static orr_status match_all(orr_mapping *mapping, const orr_bitset *components)
{
    if (mapping->converters == NULL) {
        mapping->converters =
            ORR_NEW_ARRAY(mapping->heap, orr_converter *, mapping->packed->component_limit);
        ORR_TRY(mapping->converters != NULL ? ORR_OK : ORR_NO_MEMORY);
    }
    ORR_BITSET_EACH (id, components) {
        ORR_TRY(orr_bitset_has(&mapping->matched, id)
                    ? ORR_OK
                    : match(mapping, mapping->packed->components[id]));
        orr_bitset_add(&mapping->matched, id);
    }
    return ORR_OK;
}

static orr_bitset map_set(const orr_mapping *mapping, const orr_bitset *packed)
{
    orr_bitset own = {0};
    ORR_BITSET_EACH (component, packed) {
        if (mapping->converters[component] != NULL) {
            orr_bitset_add(&own, mapping->converters[component]->to->id);
        }
    }
    return own;
}

/* As in a migration, the entity gains what its archetype has gained, and loses what that has lost.
 */
static orr_status follow_archetype(const orr_mapping *mapping, const orr_named_archetype *before,
                                   const orr_named_archetype *after, orr_signature *own)
{
    const orr_bitset listed = map_set(mapping, &before->components);
    ORR_TRY(refuse_newer(after->name, before->revision, after->revision));
    if (before->is_lasting && before->revision == after->revision &&
        !(after->is_lasting && orr_bitset_equal(&listed, &after->components))) {
        return ORR_FAIL(
            ORR_SCHEMA,
            "revision %u of the archetype %s differs between the parcel and this database",
            after->revision, after->name);
    }
    ORR_TRY(before->is_lasting && !after->is_lasting
                ? lose(mapping, "the lasting archetype ", after->name)
                : ORR_OK);
    ORR_BITSET_EACH (component, &listed) {
        if (!orr_bitset_has(&after->components, component)) {
            ORR_TRY(lose(mapping, "a component that its archetype no longer has, ",
                         mapping->own->components[component]->name));
            orr_bitset_remove(&own->components, component);
        }
    }
    orr_bitset_add_all(&own->components, &after->components);
    own->lasting = after->is_lasting ? after->id : 0;
    return ORR_OK;
}

orr_status orr_mapping_signature(orr_mapping *mapping, const orr_signature *packed,
                                 orr_archetype named, orr_signature *own)
{
    const orr_named_archetype *before = orr_schema_archetype(mapping->packed, named);
    const bool is_sound = before != NULL
                              ? orr_bitset_contains(&packed->components, &before->components) &&
                                    packed->lasting == (before->is_lasting ? named : 0)
                              : named == 0 && packed->lasting == 0;
    if (!is_sound || orr_bitset_has(&packed->components, ORR_PARENT)) {
        return ORR_FAIL(ORR_CORRUPT, "it has a set of components that no packed entity has");
    }
    ORR_TRY(match_all(mapping, &packed->components));
    *own = (orr_signature){map_set(mapping, &packed->components), .disabled = packed->disabled};
    const orr_named_archetype *after =
        before != NULL ? orr_schema_find_archetype(mapping->own, before->name) : NULL;
    if (after == NULL) {
        return packed->lasting != 0
                   ? lose(mapping, "a lasting archetype that this database lacks, ", before->name)
                   : ORR_OK;
    }
    /* One that was passed over is taken in only by an archetype that has become lasting. */
    return after->is_lasting ||
                   orr_named_archetype_matches(before, &packed->components, packed->lasting)
               ? follow_archetype(mapping, before, after, own)
               : ORR_OK;
}

void orr_mapping_free(orr_mapping *mapping)
{
    for (orr_component id = 0; mapping->converters != NULL && id < mapping->packed->component_limit;
         id++) {
        orr_free(mapping->converters[id]);
    }
    orr_free(mapping->converters);
}
