#include "cli/explore/sweep.h"

#include "cli/text/failure.h"

typedef struct sweep {
    const component *layer, *extra;
    orr_term terms[3];
    size_t term_count, pose_term, extra_term;
    sweep_fn *visit;
    void *context;
} sweep;

static size_t term_for(sweep *pass, orr_component id)
{
    for (size_t at = 0; at < pass->term_count; at++) {
        if (pass->terms[at].component == id) {
            return at;
        }
    }
    pass->terms[pass->term_count] = (orr_term){id, pass->term_count > 0 ? ORR_OPTIONAL : ORR_READ};
    return pass->term_count++;
}

static bool visit_batch(const sweep *pass, orr_batch *batch)
{
    spans shapes;
    const char *values = orr_batch_read(batch, 0);
    const orr_matrix *poses = is_posed(pass->layer) ? orr_batch_read(batch, pass->pose_term) : NULL;
    const char *extras = pass->extra != NULL ? orr_batch_read(batch, pass->extra_term) : NULL;
    for (size_t first = 0, count = orr_batch_count(batch); first < count; first += MOST_SPANS) {
        const sweep_rows rows = {least(count - first, MOST_SPANS),
                                 orr_batch_entities(batch) + first, &shapes,
                                 extras != NULL ? extras + first * pass->extra->desc.size : NULL};
        make_spans(pass->layer, values + first * pass->layer->desc.size,
                   poses != NULL ? poses + first : NULL, rows.count, &shapes);
        TRY(pass->visit(pass->context, &rows));
    }
    return true;
}

bool sweep_layer(orr_db *db, const component *layer, const component *extra, uint32_t flags,
                 sweep_fn *visit, void *context)
{
    sweep pass = {layer, extra, .visit = visit, .context = context};
    term_for(&pass, layer->id);
    pass.pose_term = is_posed(layer) ? term_for(&pass, ORR_LOCAL_TO_WORLD) : 0;
    pass.extra_term = extra != NULL ? term_for(&pass, extra->id) : 0;
    const orr_query_desc desc = ORR_INIT(orr_query_desc, .terms = pass.terms,
                                         .term_count = pass.term_count, .flags = flags);
    orr_query *query = NULL;
    orr_batch *batch = NULL;
    bool ok = succeeded(orr_query_create(db, &desc, &query)) &&
              succeeded(orr_batch_open(query, NULL, &batch));
    for (bool wants_more = ok; wants_more && orr_batch_next(batch);) {
        wants_more = visit_batch(&pass, batch);
    }
    ok = succeeded(orr_batch_close(batch)) && ok;
    orr_query_destroy(query);
    return ok;
}
