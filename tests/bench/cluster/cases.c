#include "server.h"

void bench_cluster(const char *connection)
{
    server_name(connection);
    bench_zone_shipped();
    bench_commit_shipped();
    bench_take_over();
    bench_hand_over();
    bench_ship_rate();
    bench_cluster_load();
    server_leave();
}
