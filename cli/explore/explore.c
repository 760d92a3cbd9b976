#include "cli/explore/explore.h"

#include "cli/explore/routes.h"
#include "cli/text/progress.h"

#include <signal.h>
#include <sys/resource.h>

/* Where no core is free, the server comes first. */
enum { NICENESS = 5 };

static bool check_opens(explorer *site)
{
    lease first;
    TRY(copies_lend(&site->worlds, LIVE, 0, READS_BRIEFLY, &first));
    copies_take_back(&site->worlds, &first);
    return true;
}

static bool announce(const http_server *server, const char *path)
{
    TRY((printf("%s\n", server->address) > 0 && fflush(stdout) == 0) ||
        FAIL_SYSTEM("write", "the output"));
    print_remark(
        "Open that address to explore %s. Whoever has it can read the world. Ctrl-C stops.", path);
    return true;
}

static void tend(explorer *site, const sigset_t *stops)
{
    do {
        samples_take(&site->health, site->path);
        copies_close_idle(&site->worlds);
    } while (sigtimedwait(stops, NULL, &(struct timespec){.tv_nsec = 250000000}) < 0);
}

bool explore(const char *path, uint16_t port)
{
    /* Every thread inherits both. */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    (void)setpriority(PRIO_PROCESS, 0, NICENESS);

    explorer site = {.path = path};
    http_server server;
    copies_start(&site.worlds, path);
    samples_start(&site.health);
    bool ok = check_opens(&site) && http_start(&server, port, answer_request, &site);
    if (ok) {
        ok = announce(&server, path);
        if (ok) {
            tend(&site, &stops);
        }
        /* A second signal ends the process, if a request cannot be stopped. */
        pthread_sigmask(SIG_UNBLOCK, &stops, NULL);
        progress_cancel();
        http_stop(&server);
    }
    samples_free(&site.health);
    copies_free(&site.worlds);
    return ok;
}
