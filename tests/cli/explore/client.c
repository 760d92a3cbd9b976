#include "tests/cli/explore/client.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

running_explorer site;

void start_explorer(const char *port)
{
    int ends[2];
    const char *folder = test_path(".");
    EXPECT(pipe(ends) == 0);
    fflush(NULL);
    site.process = fork();
    if (site.process == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir(folder) == 0 &&
            dup2(ends[1], STDOUT_FILENO) >= 0 && freopen("explorer.err", "w", stderr)) {
            execl(SHELL_PATH, SHELL_PATH, "world", "--explore", port, (char *)NULL);
        }
        _exit(127);
    }
    close(ends[1]);
    static const char start[] = "http://127.0.0.1:";
    char line[128] = "", *rest;
    EXPECT_MSG(read(ends[0], line, sizeof line - 1) > 0, "%s", read_file("explorer.err"));
    close(ends[0]);
    EXPECT_MSG(strncmp(line, start, strlen(start)) == 0, "the address is %s", line);
    site.port = (unsigned)strtoul(line + strlen(start), &rest, 10);
    snprintf(site.token, sizeof site.token, "%.*s", (int)strcspn(rest + 1, "/"), rest + 1);
    EXPECT_SAME(line, text_of("%s%u/%s/\n", start, site.port, site.token));
}

void stop_explorer(int signal_number)
{
    int status;
    EXPECT(kill(site.process, signal_number) == 0 && waitpid(site.process, &status, 0) > 0);
    EXPECT_MSG(WIFEXITED(status) && WEXITSTATUS(status) == 0, "%s", read_file("explorer.err"));
}

int connect_to(const char *address)
{
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons((uint16_t)site.port)};
    const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    EXPECT(connection >= 0 && inet_pton(AF_INET, address, &to.sin_addr) == 1);
    if (connect(connection, (struct sockaddr *)&to, sizeof to) != 0) {
        close(connection);
        return -1;
    }
    return connection;
}

int send_raw(const char *request)
{
    const int connection = connect_to("127.0.0.1");
    /* One that is too long may be refused before it has all been sent. */
    EXPECT(connection >= 0 && send(connection, request, strlen(request), MSG_NOSIGNAL) > 0);
    return connection;
}

int send_get(const char *path)
{
    char *escaped = strdup(path);
    EXPECT(escaped != NULL);
    for (char *at = escaped; (at = strchr(at, ' ')) != NULL;) {
        *at = '+';
    }
    const char *request =
        text_of("GET /%s/%s HTTP/1.1\r\nHost: 127.0.0.1:%u\r\nConnection: close\r\n\r\n",
                site.token, escaped, site.port);
    free(escaped);
    return send_raw(request);
}

reply receive(int connection)
{
    static char headers[4096];
    static _Alignas(8) char body[32 << 20];
    size_t size = 0;
    for (ssize_t got; (got = recv(connection, body + size, sizeof body - 1 - size, 0)) > 0;) {
        size += (size_t)got;
    }
    close(connection);
    body[size] = '\0';
    const char *end = strstr(body, "\r\n\r\n");
    EXPECT_MSG(end != NULL, "no answer: %s", read_file("explorer.err"));
    snprintf(headers, sizeof headers, "%.*s", (int)(end - body), body);
    memmove(body, end + 4, size + 1 - (size_t)(end + 4 - body));
    return (reply){(int)strtol(headers + strlen("HTTP/1.1"), NULL, 10), headers, body,
                   body + strlen(body) / 8 * 8 + 8};
}

void expect_reply(reply got, int status, const char *words, const char *file, int line)
{
    if (got.status != status) {
        test_fail(file, line, "the status is %d, not %d: %.300s", got.status, status, got.body);
    }
    expect_has(got.body, words, file, line);
}

double number_in(const char *json, const char *key)
{
    const char *member = strstr(json, text_of("\"%s\":", key));
    EXPECT_MSG(member != NULL, "no %s in %.300s", key, json);
    member += strlen(key) + 3;
    return strtod(member + (*member == '"'), NULL);
}
