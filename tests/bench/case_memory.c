/* memory: what the process's resident set grows by for each entity, beyond its component, and how
 * much of it stays once most of the entities are destroyed. */
#include "dwindling.h"
#include "movers.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double resident_bytes(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    char line[256];
    double kibibytes = 0;
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, "Rss:", 4) == 0) {
            kibibytes = strtod(line + 4, NULL);
        }
    }
    if (!file || fclose(file) != 0 || kibibytes == 0) {
        bench_fail("cannot read the resident size from /proc/self/smaps_rollup");
    }
    return kibibytes * 1024;
}

/* Less what malloc() keeps of the blocks that it has been given back. */
static double trimmed_resident_bytes(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    return resident_bytes();
}

static double measure(const movers *crowd, uint32_t spatial)
{
    /* Trimmed, or the database would reuse, uncounted, what earlier cases left resident. */
    const double before = trimmed_resident_bytes();
    orr_db *db = bench_open(NULL, 1, ORR_VECTOR_BEST);
    orr_component bounds;
    const orr_field_desc field =
        ORR_INIT(orr_field_desc, .name = "box", .type = ORR_AABB2F, .spatial = spatial,
                 .margin = spatial == ORR_SPATIAL_DYNAMIC ? TREE_MARGIN : 0);
    const orr_archetype archetype = bench_register_one(
        db, &ORR_INIT(orr_component_desc, .name = "Bounds", .storage = ORR_SINGLE_VERSION,
                      .fields = &field, .field_count = 1, .id = &bounds));
    const size_t size = movers_box_bytes(2);
    bench_spawn(db, archetype, crowd->count, &(orr_values){bounds, (uint32_t)size, crowd->boxes}, 1,
                NULL);
    MUST(orr_fence(db, NULL));
    const double grown = resident_bytes() - before;
    if (bench_digest_component(db, bounds, size) !=
        bench_digest(crowd->boxes, crowd->count, size)) {
        bench_fail("memory: the database does not hold what was spawned");
    }
    MUST(orr_close(db));
    return grown / (double)crowd->count - (double)size;
}

static double held_bytes(orr_db *db)
{
    orr_stats stats = ORR_INIT(orr_stats);
    MUST(orr_get_stats(db, &stats));
    return (double)stats.memory_bytes;
}

/* The percentage that stays, by whichever of the two measures is worse. */
static double measure_shrunken(dwindling_scene scene)
{
    dwindling world = dwindling_make((dwindling_plan){scene, AT_RANDOM, 1000000, .ticks = 1});
    const double before = trimmed_resident_bytes();
    dwindling_populate(&world, bench_open(NULL, 1, ORR_VECTOR_BEST));
    const double resident = trimmed_resident_bytes() - before;
    const double held = held_bytes(world.db);
    dwindling_run(&world);
    const double stays =
        fmax((trimmed_resident_bytes() - before) / resident, held_bytes(world.db) / held);
    MUST(orr_check(world.db, NULL, NULL));
    MUST(orr_close(world.db));
    dwindling_free(&world);
    return 100 * stays;
}

static void report_shrunken(void)
{
    static const char *const names[SCENES] = {
        [SCENE_PLAIN] = "shrunk-plain",           [SCENE_INDEXED] = "shrunk-indexed",
        [SCENE_STATIC] = "shrunk-static",         [SCENE_DYNAMIC] = "shrunk-dynamic",
        [SCENE_OBSERVED] = "shrunk-observed",     [SCENE_FAMILIES] = "shrunk-families",
        [SCENE_TRANSFORMS] = "shrunk-transforms", [SCENE_TABLES] = "shrunk-tables"};
    for (dwindling_scene scene = 0; scene < SCENES; scene++) {
        if (bench_wants("memory", names[scene])) {
            bench_report("memory", names[scene], "%", measure_shrunken(scene), "Budget", 25);
        }
    }
}

static void report_archetypes(void)
{
    enum { ARCHETYPES = 10000 };
    if (bench_wants("memory", "10k-archetypes")) {
        orr_db *db = bench_open(NULL, 1, ORR_VECTOR_BEST);
        spawn_lone_archetypes(db, ARCHETYPES);
        bench_report("memory", "10k-archetypes", "B", held_bytes(db) / ARCHETYPES, "Budget",
                     LONE_ARCHETYPE_BYTES);
        MUST(orr_close(db));
    }
}

void bench_memory(void)
{
    static const struct {
        const char *name;
        uint32_t spatial;
        double budget;
    } variants[] = {{"1m-plain", 0, 24},
                    {"1m-static", ORR_SPATIAL_STATIC, 24 + 32},
                    {"1m-dynamic", ORR_SPATIAL_DYNAMIC, 24 + 72}};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (bench_wants("memory", variants[i].name)) {
            movers crowd = movers_make(&(movers_variant){.count = 1000000, .dimensions = 2});
            bench_report("memory", variants[i].name, "B", measure(&crowd, variants[i].spatial),
                         "Budget", variants[i].budget);
            movers_free(&crowd);
        }
    }
    report_shrunken();
    report_archetypes();
}
