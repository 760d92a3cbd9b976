#include "cli/cluster/status.h"

#include "cli/output/output.h"
#include "cli/text/failure.h"

#include <inttypes.h>
#include <math.h>

/* Of each kind. The tables have the rest. */
enum { MOST_ALERTS = 10 };

const char *const STATUS_NAMES[] = {"zones", "standbys", "parcels", NULL};

static void put_seconds(output *out, double seconds)
{
    const double steps = out->format == OUTPUT_TABLE ? 10 : 1000;
    put_real(out, seconds > 0 ? round(seconds * steps) / steps : 0);
}

static bool put_zones(output *out, const snapshot *cluster)
{
    add_columns(out, "zone up writer epoch lease heard sequence lag standbys stored");
    for (size_t at = 0; at < cluster->zones.count; at++) {
        const orr_zone_info *zone = &cluster->zones.items[at].info;
        put_text(out, zone->name);
        put_bool(out, zone->has_writer);
        put_text(out, zone->writer);
        put_count(out, zone->epoch);
        put_seconds(out, zone->lease_seconds);
        put_seconds(out, zone->heard_age);
        put_count(out, zone->shipped_sequence);
        put_count(out, zone->records_behind);
        put_count(out, cluster->zones.items[at].standbys);
        put_size(out, zone->stored_bytes);
        TRY(end_row(out));
    }
    return true;
}

static bool put_standbys(output *out, const snapshot *cluster)
{
    add_columns(out, "zone standby may_take_over heard lag");
    for (size_t at = 0; at < cluster->standbys.count; at++) {
        const orr_standby_info *standby = &cluster->standbys.items[at];
        put_text(out, standby->zone);
        put_text(out, standby->process);
        put_bool(out, standby->may_take_over);
        put_seconds(out, standby->heard_age);
        put_count(out, standby->records_behind);
        TRY(end_row(out));
    }
    return true;
}

static bool put_parcels(output *out, const snapshot *cluster)
{
    add_columns(out, "parcel source target old_root size age problem");
    for (size_t at = 0; at < cluster->parcels.count; at++) {
        const orr_parcel_info *parcel = &cluster->parcels.items[at];
        put_count(out, parcel->number);
        put_text(out, parcel->source);
        put_text(out, parcel->target);
        put_entity(out, parcel->old_root);
        put_size(out, parcel->bytes);
        put_seconds(out, parcel->age);
        put_text(out, parcel->problem[0] != '\0' ? parcel->problem : NULL);
        TRY(end_row(out));
    }
    return true;
}

static bool print_table(const snapshot *cluster, size_t which, size_t format)
{
    static bool (*const put[])(output *, const snapshot *) = {put_zones, put_standbys, put_parcels};
    output out;
    output_start(&out, stdout, format);
    const bool ok = put[which](&out, cluster);
    return output_finish(&out, ok) && ok;
}

static bool print_object(const snapshot *cluster)
{
    for (size_t which = 0; which < STATUS_ALL; which++) {
        printf("%c\"%s\":", which == 0 ? '{' : ',', STATUS_NAMES[which]);
        TRY(print_table(cluster, which, OUTPUT_JSON));
    }
    return (puts("}") >= 0 && fflush(stdout) == 0) || FAIL_SYSTEM("write", "the output");
}

static bool print_page(const snapshot *cluster)
{
    const size_t rows[] = {cluster->zones.count, cluster->standbys.count, cluster->parcels.count};
    for (size_t which = 0; which < STATUS_ALL; which++) {
        fputs(which > 0 ? "\n" : "", stdout);
        if (rows[which] == 0) {
            printf("No %s.\n", STATUS_NAMES[which]);
        } else {
            TRY(print_table(cluster, which, OUTPUT_TABLE));
        }
    }
    return fflush(stdout) == 0 || FAIL_SYSTEM("write", "the output");
}

bool print_status(const snapshot *cluster, size_t which, size_t format)
{
    if (which != STATUS_ALL || format == OUTPUT_CSV) {
        return print_table(cluster, which == STATUS_ALL ? STATUS_ZONES : which, format);
    }
    return format == OUTPUT_JSON ? print_object(cluster) : print_page(cluster);
}

bool print_alerts(const snapshot *cluster)
{
    size_t down = 0, stuck = 0;
    for (size_t at = 0; at < cluster->zones.count; at++) {
        const orr_zone_info *zone = &cluster->zones.items[at].info;
        if (!zone->has_writer && ++down <= MOST_ALERTS) {
            print_remark("alert: zone %s has no writer", QUOTED(zone->name));
        }
    }
    for (size_t at = 0; at < cluster->parcels.count; at++) {
        const orr_parcel_info *parcel = &cluster->parcels.items[at];
        if (parcel->problem[0] != '\0' && ++stuck <= MOST_ALERTS) {
            print_remark("alert: parcel %" PRIu64 " for %s is stuck: %s", parcel->number,
                         QUOTED(parcel->target), parcel->problem);
        }
    }
    if (down > MOST_ALERTS || stuck > MOST_ALERTS) {
        print_remark("alert: in all, zones with no writer: %zu; stuck parcels: %zu", down, stuck);
    }
    return down + stuck > 0;
}
