/* plugin_host ROUNDS PLUG-IN...: in each round, loads all of the plug-ins, runs the main() of each,
 * and unloads them in the same order. Nothing may stay behind: no code, thread or descriptor. */
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_PLUGINS = 32 };

static void require(int holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "plugin_host: %s\n", otherwise);
        exit(1);
    }
}

static int entries_in(const char *path)
{
    DIR *folder = opendir(path);
    require(folder != NULL, path);
    int count = 0;
    while (readdir(folder) != NULL) {
        count++;
    }
    closedir(folder);
    return count;
}

/* A thread that has been joined may be listed for a moment longer. */
static int comes_back_to(const char *path, int count)
{
    for (int tries = 0; tries < 5000 && entries_in(path) != count; tries++) {
        usleep(1000);
    }
    return entries_in(path) == count;
}

/* It has a thread of its own, which ends when the code that it called has gone. */
static void *run_round(void *argument)
{
    char **paths = argument;
    void *plugins[MOST_PLUGINS];
    size_t count = 0;
    for (; paths[count] != NULL; count++) {
        plugins[count] = dlopen(paths[count], RTLD_NOW);
        require(plugins[count] != NULL, dlerror());
    }
    for (size_t at = 0; at < count; at++) {
        int (*run)(void) = (int (*)(void))dlsym(plugins[at], "main");
        require(run != NULL && run() == 0, "a plug-in has failed");
    }
    for (size_t at = 0; at < count; at++) {
        require(dlclose(plugins[at]) == 0, "dlclose() has failed");
        require(dlopen(paths[at], RTLD_NOW | RTLD_NOLOAD) == NULL, "a plug-in has stayed");
    }
    require(dlopen("liborrery.so.1", RTLD_NOW | RTLD_NOLOAD) == NULL, "the library has stayed");
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc > 2 && argc - 2 <= MOST_PLUGINS, "give the rounds, and the plug-ins");
    const int threads = entries_in("/proc/self/task"), descriptors = entries_in("/proc/self/fd");
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, run_round, argv + 2) == 0, "no thread");
        pthread_join(thread, NULL);
        require(comes_back_to("/proc/self/task", threads), "a thread has stayed");
        require(entries_in("/proc/self/fd") == descriptors, "a descriptor has stayed");
    }
}
