#include "tests/cluster/postgres.h"

#include "tests/cluster/patience.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <libpq-fe.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATH_BYTES = 512, MAX_PROCESSES = 256 };

static const char *setting(const char *name)
{
    const char *value = getenv(name); /* NOLINT(concurrency-mt-unsafe): nothing sets it. */
    EXPECT_MSG(value != NULL, "%s is not set: run this under tests/cluster/postgres.sh", name);
    return value;
}

static void name_connection(test_address *address)
{
    snprintf(address->connection, sizeof address->connection,
             "host=%s port=%d user=orrery dbname=postgres", address->folder, POSTGRES_PORT);
}

test_address postgres_shared(void)
{
    test_address address;
    snprintf(address.folder, sizeof address.folder, "%s", setting("ORRERY_POSTGRES_FOLDER"));
    name_connection(&address);
    return address;
}

/* The user whom postgres.sh chose. */
static struct stat owner(void)
{
    struct stat status;
    EXPECT(stat(setting("ORRERY_POSTGRES_FOLDER"), &status) == 0);
    return status;
}

test_address postgres_new_address(void)
{
    test_address address;
    snprintf(address.folder, sizeof address.folder, "%s/XXXXXX", setting("ORRERY_POSTGRES_FOLDER"));
    const struct stat user = owner();
    EXPECT(mkdtemp(address.folder) != NULL && chown(address.folder, user.st_uid, user.st_gid) == 0);
    name_connection(&address);
    return address;
}

/* A child that holds none of the test's files. Check kills a test's process group, which would
 * leave a server no time to free its shared memory; so the child leaves that, and gets `signal`
 * instead.
 */
static void detach(pid_t parent, int signal)
{
    closefrom(3);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, signal) != 0 || getppid() != parent) {
        _exit(126);
    }
}

/* Runs a program as the owner, in `folder`, with its output in the file `log` there. */
static pid_t spawn(const char *folder, const char *const *arguments)
{
    const struct stat user = owner();
    const pid_t parent = getpid(), child = fork();
    EXPECT(child >= 0);
    if (child > 0) {
        return child;
    }
    if (geteuid() == 0 &&
        (setgroups(0, NULL) != 0 || setgid(user.st_gid) != 0 || setuid(user.st_uid) != 0)) {
        _exit(126);
    }
    const int log = chdir(folder) == 0 ? open("log", O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (log < 0 || dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0) {
        _exit(126);
    }
    detach(parent, SIGQUIT);
    execvp(arguments[0], (char *const *)arguments);
    _exit(127);
}

static int reap(pid_t child)
{
    int status;
    EXPECT(waitpid(child, &status, 0) == child);
    return status;
}

test_postgres postgres_create(void)
{
    test_postgres server = {.address = postgres_new_address()};
    const char *const copy[] = {"cp", "-a", "../template", "data", NULL};
    EXPECT_EQ(reap(spawn(server.address.folder, copy)), 0);
    postgres_start(&server);
    return server;
}

static _Noreturn void fail_with_log(const test_postgres *server)
{
    char path[PATH_BYTES], text[1024] = "";
    snprintf(path, sizeof path, "%s/log", server->address.folder);
    FILE *log = fopen(path, "r");
    if (log != NULL) {
        fseek(log, 1 - (long)sizeof text, SEEK_END);
        text[fread(text, 1, sizeof text - 1, log)] = '\0';
        fclose(log);
    }
    test_fail(__FILE__, __LINE__, "PostgreSQL did not start: %s", text);
}

void postgres_start(test_postgres *server)
{
    EXPECT_EQ(server->process, 0);
    char program[PATH_BYTES];
    snprintf(program, sizeof program, "%s/postgres", setting("ORRERY_POSTGRES_BIN"));
    const char *const arguments[] = {
        program, "-D", "data", "-k", server->address.folder, "-F", "--shared_buffers=16MB", NULL};
    server->process = spawn(server->address.folder, arguments);
    UNTIL (PQping(server->address.connection) == PQPING_OK) {
        if (waitpid(server->process, NULL, WNOHANG) != 0) {
            fail_with_log(server);
        }
    }
}

/* The parent of a process, or 0 if it has ended. */
static pid_t parent_of(pid_t process)
{
    char path[PATH_BYTES], line[512];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return 0;
    }
    const ssize_t size = read(file, line, sizeof line - 1);
    close(file);
    line[size > 0 ? size : 0] = '\0';
    const char *name_end = strrchr(line, ')'); /* Then come the state and the parent. */
    return name_end == NULL || name_end[2] == 'Z' ? 0 : (pid_t)strtol(name_end + 3, NULL, 10);
}

typedef struct family {
    size_t count;
    pid_t processes[MAX_PROCESSES];
} family;

/* Stops the postmaster, so that it starts and reaps no process, and lists it with its children. */
static family halt(const test_postgres *server)
{
    EXPECT(server->process != 0 && kill(server->process, SIGSTOP) == 0);
    EXPECT(waitpid(server->process, NULL, WUNTRACED) == server->process);
    family all = {1, {server->process}};
    DIR *proc = opendir("/proc");
    EXPECT(proc != NULL);
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this call's own. */
    for (const struct dirent *entry; (entry = readdir(proc)) != NULL;) {
        const pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process > 0 && parent_of(process) == server->process) {
            EXPECT(all.count < MAX_PROCESSES);
            all.processes[all.count++] = process;
        }
    }
    closedir(proc);
    return all;
}

/* The postmaster is last, so that no number in the list is free before its signal is sent. */
static void signal_all(const family *all, int signal)
{
    for (size_t at = all->count; at-- > 0;) {
        kill(all->processes[at], signal);
    }
}

/* A child does the thawing, so that a test that fails leaves no server frozen for ever. */
void postgres_freeze(test_postgres *server)
{
    EXPECT_EQ(server->thawer, 0);
    const family all = halt(server);
    sigset_t cue, before;
    sigemptyset(&cue);
    sigaddset(&cue, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &cue, &before);
    const pid_t parent = getpid();
    server->thawer = fork();
    if (server->thawer == 0) {
        int signal;
        detach(parent, SIGUSR1);
        sigwait(&cue, &signal);
        signal_all(&all, SIGCONT);
        _exit(0);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    EXPECT(server->thawer > 0);
    AWAIT(getsid(server->thawer) == server->thawer);
    signal_all(&all, SIGSTOP);
}

void postgres_thaw(test_postgres *server)
{
    if (server->thawer != 0) {
        EXPECT(kill(server->thawer, SIGUSR1) == 0);
        reap(server->thawer);
        server->thawer = 0;
    }
}

static void shut_down(test_postgres *server, int signal)
{
    postgres_thaw(server);
    if (server->process != 0) {
        EXPECT(kill(server->process, signal) == 0);
        reap(server->process);
        server->process = 0;
    }
}

void postgres_stop(test_postgres *server)
{
    shut_down(server, SIGINT);
}

void postgres_crash(test_postgres *server)
{
    postgres_thaw(server);
    if (server->process == 0) {
        return;
    }
    const family all = halt(server);
    signal_all(&all, SIGKILL);
    reap(server->process);
    server->process = 0;
    /* A new server refuses to start while an old process has the shared memory. */
    for (size_t at = 1; at < all.count; at++) {
        AWAIT(parent_of(all.processes[at]) == 0);
    }
}

void postgres_destroy(test_postgres *server)
{
    if (server->process == 0) {
        postgres_start(server); /* Only a server frees the shared memory that a crash has left. */
    }
    shut_down(server, SIGQUIT);
    test_remove(server->address.folder);
}
