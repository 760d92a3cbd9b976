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

/* The component of that name, unless another has been renamed from it since. A name may have been
 * used again, and then the parcel is of the new component if it has that one's revision. */
static const orr_record *counterpart(const orr_schema *own, const orr_record *packed)
{
    const orr_record *namesake = orr_schema_find_component(own, packed->name);
    if (namesake != NULL && namesake->revision == packed->revision &&
        strcmp(namesake->renamed_from, packed->renamed_from) == 0 &&
        namesake->size == packed->size) {
        return namesake;
    }
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < own->component_limit; id++) {
        const orr_record *record = own->components[id];
        if (record != NULL && record->revision > packed->revision &&
            strcmp(record->renamed_from, packed->name) == 0) {
            return record;
        }
    }
    return namesake;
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
    return ORR_OK;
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

static orr_status match(orr_mapping *mapping, const orr_record *packed, orr_bitset *taken)
{
    const orr_record *own =
        packed->id < ORR_FIRST_OWN_COMPONENT ? packed : counterpart(mapping->own, packed);
    orr_component_desc desc = {0};
    if (own == NULL) {
        return lose(mapping, "a component that this database lacks, ", packed->name);
    }
    if (orr_bitset_has(taken, own->id)) {
        return ORR_FAIL(ORR_SCHEMA, "two components of the parcel would both be %s", own->name);
    }
    orr_bitset_add(taken, own->id);
    ORR_TRY(refuse_newer(own->name, packed->revision, own->revision));
    ORR_TRY(own->revision > packed->revision
                ? find_callback(mapping->options->migrations, own, &desc)
                : ORR_OK);
    ORR_TRY(orr_converter_make(mapping->heap, packed, own, desc.migrate, desc.migrate_context,
                               &mapping->converters[packed->id]));
    return packed != own ? review(mapping, mapping->converters[packed->id]) : ORR_OK;
}

orr_status orr_mapping_make(orr_mapping *mapping)
{
    const orr_schema *packed = mapping->packed;
    orr_bitset taken = {0};
    mapping->converters = ORR_NEW_ARRAY(mapping->heap, orr_converter *, packed->component_limit);
    if (mapping->converters == NULL) {
        return ORR_NO_MEMORY;
    }
    for (orr_component id = 1; id < packed->component_limit; id++) {
        ORR_TRY(packed->components[id] != NULL ? match(mapping, packed->components[id], &taken)
                                               : ORR_OK);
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

orr_status orr_mapping_signature(const orr_mapping *mapping, const orr_signature *packed,
                                 orr_archetype named, orr_signature *own)
{
    const orr_named_archetype *before = orr_schema_archetype(mapping->packed, named);
    const bool is_of_it =
        before != NULL ? orr_named_archetype_matches(before, &packed->components, packed->lasting)
                       : named == 0 && packed->lasting == 0;
    if (!is_of_it || orr_bitset_has(&packed->components, ORR_PARENT) ||
        (packed->disabled & ORR_DISABLED_BY_ANCESTOR)) {
        return ORR_FAIL(ORR_CORRUPT,
                        "the parcel has a set of components that no packed entity has");
    }
    *own = (orr_signature){map_set(mapping, &packed->components), .disabled = packed->disabled};
    const orr_named_archetype *after =
        before != NULL ? orr_schema_find_archetype(mapping->own, before->name) : NULL;
    if (after != NULL) {
        return follow_archetype(mapping, before, after, own);
    }
    return packed->lasting != 0
               ? lose(mapping, "a lasting archetype that this database lacks, ", before->name)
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
