/* Who the explorer lets in, its limits, and that no request holds up another. */
#include "tests/cli/explore/client.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static const char FOR_EVER[] =
    "sql?q=WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";

static void start(void)
{
    create_world(NULL);
    answer("spawn Account Label.text=`secret` Wallet.gold=5");
    start_explorer(NULL);
}

static reply ask(const char *method, const char *path, const char *headers)
{
    return receive(
        send_raw(text_of("%s %s HTTP/1.1\r\n%sConnection: close\r\n\r\n", method, path, headers)));
}

static const char *own_host(void)
{
    return text_of("Host: 127.0.0.1:%u\r\n", site.port);
}

START_TEST(the_page_is_served_with_headers_that_keep_it_to_itself)
{
    start();
    const reply page = GET("%s", "");
    EXPECT_REPLY(page, 200, "<!doctype html>");
    EXPECT_HAS(page.headers, "Content-Type: text/html");
    EXPECT_HAS(page.headers, "Content-Security-Policy: default-src 'none'");
    EXPECT_HAS(page.headers, "Referrer-Policy: no-referrer");
    EXPECT(strstr(page.headers, "Access-Control") == NULL &&
           strstr(page.headers, "Cookie") == NULL);
    EXPECT_HAS(GET("main.js").headers, "Content-Type: text/javascript");
    EXPECT_REPLY(GET("../schema.json"), 404, "no such page");
    const reply bare = ask("GET", text_of("/%s", site.token), own_host());
    EXPECT_EQ(bare.status, 302);
    EXPECT_HAS(bare.headers, text_of("Location: http://127.0.0.1:%u/%s/", site.port, site.token));
    const char *local =
        text_of("Host: localhost:%u\r\nOrigin: http://localhost:%u\r\n", site.port, site.port);
    EXPECT_REPLY(ask("GET", text_of("/%s/state", site.token), local), 200, "`entities`:1");
    stop_explorer(SIGINT);
}
END_TEST

START_TEST(a_request_without_the_token_is_refused)
{
    start();
    EXPECT_EQ(strlen(site.token), 32);
    const char *const paths[] = {"/",
                                 "/state",
                                 "/main.js",
                                 "//state",
                                 text_of("/state?token=%s", site.token),
                                 text_of("/%.31s/state", site.token),
                                 text_of("/%.31s", site.token),
                                 text_of("/%.31sx/state", site.token),
                                 text_of("/x%s/state", site.token + 1),
                                 text_of("/%s0/state", site.token),
                                 text_of("/x/%s/state", site.token)};
    for (size_t at = 0; at < COUNT_OF(paths); at++) {
        const reply got = ask("GET", paths[at], own_host());
        EXPECT_REPLY(got, 403, "lacks the explorer's token");
        EXPECT(strstr(got.headers, site.token) == NULL && strstr(got.body, site.token) == NULL);
    }
    const running_explorer first = site;
    stop_explorer(SIGTERM);
    start_explorer(text_of("%u", first.port));
    EXPECT_EQ(site.port, first.port);
    EXPECT_REPLY(ask("GET", text_of("/%s/state", first.token), own_host()), 403, "token");
    stop_explorer(SIGTERM);
}
END_TEST

START_TEST(a_foreign_host_or_origin_is_refused_even_with_the_token)
{
    start();
    const char *const headers[] = {
        text_of("Host: game.example:%u\r\n", site.port),
        text_of("Host: 127.0.0.1.example:%u\r\n", site.port),
        text_of("Host: 127.0.0.1:%u.example\r\n", site.port),
        "Host: 127.0.0.1\r\n",
        text_of("%sOrigin: http://game.example\r\n", own_host()),
        text_of("%sOrigin: null\r\n", own_host()),
        text_of("%sOrigin: http://127.0.0.1:%u\r\n", own_host(), site.port + 1),
        text_of("%sOrigin: https://127.0.0.1:%u\r\n", own_host(), site.port)};
    const char *path = text_of("/%s/sql?q=SELECT+text+FROM+Label", site.token);
    EXPECT_REPLY(ask("GET", path, own_host()), 200, "secret");
    for (size_t at = 0; at < COUNT_OF(headers); at++) {
        EXPECT_REPLY(ask("GET", path, headers[at]), 403, "only its own page");
    }
    EXPECT_EQ(receive(send_raw(text_of("GET %s HTTP/1.0\r\n\r\n", path))).status, 403);
    /* A socket on every interface would answer at this address too. */
    EXPECT_EQ(connect_to("127.0.0.2"), -1);
    stop_explorer(SIGINT);
}
END_TEST

START_TEST(nothing_can_be_uploaded_or_written)
{
    start();
    const char *path = text_of("/%s/sql?q=SELECT+1", site.token);
    const char *before = text_of("%s", SHELL("hash", "world").out);
    static const char *const methods[] = {"POST", "PUT", "DELETE", "OPTIONS"};
    for (size_t at = 0; at < COUNT_OF(methods); at++) {
        EXPECT_REPLY(ask(methods[at], path, own_host()), 405, "only reads");
    }
    /* These are answered though no byte of the body comes. */
    EXPECT_REPLY(ask("GET", path, text_of("%sContent-Length: 9000000000\r\n", own_host())), 413,
                 "no body");
    EXPECT_REPLY(ask("GET", path, text_of("%sTransfer-Encoding: chunked\r\n", own_host())), 413,
                 "no body");
    static const char *const statements[] = {"DELETE FROM Wallet",
                                             "ATTACH 'made' AS other",
                                             "VACUUM INTO 'made'",
                                             "/**/ PRAGMA temp_store = FILE",
                                             "destroy 1",
                                             "backup made",
                                             ""};
    for (size_t at = 0; at < COUNT_OF(statements); at++) {
        EXPECT_REPLY(GET("sql?q=%s", statements[at]), 400, "only reads");
    }
    EXPECT_REPLY(GET("sql?q=WITH a AS (SELECT 1) DELETE FROM Wallet"), 400, "may not be modified");
    EXPECT_REPLY(GET("sql?q=SELECT 1; ATTACH 'made' AS other"), 400, "one statement");
    EXPECT_REPLY(GET("sql?q=EXPLAIN PRAGMA hard_heap_limit = 1"), 400, "not authorized");
    EXPECT_REPLY(GET("sql?q=SELECT 1; PRAGMA hard_heap_limit = 1"), 400, "one statement");
    EXPECT_REPLY(GET("sql?q=SELECT name FROM pragma_table_info('Wallet')"), 200, "tgold");
    EXPECT(access(test_path("made"), F_OK) != 0);
    EXPECT_SAME(SHELL("hash", "world").out, before);
    stop_explorer(SIGINT);
}
END_TEST

START_TEST(requests_and_answers_have_limits)
{
    start();
    EXPECT_REPLY(GET("sql?q=SELECT 7%65528s", ""), 200, "[[`n7`]]");
    EXPECT_REPLY(GET("sql?q=SELECT 7%65529s", ""), 400, "at most 64 KiB");
    EXPECT_EQ(GET("sql?q=SELECT 7%530000s", "").status, 414);
    static const char numbers[] = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i%2B1 FROM n)";
    EXPECT_REPLY(GET("sql?q=%s SELECT i FROM n", numbers), 200, "[`n1000`]],`isCut`:true");
    EXPECT_REPLY(GET("sql?q=%s SELECT i FROM n LIMIT 1000", numbers), 200,
                 "[`n1000`]],`isCut`:false");
    const reply wide =
        GET("sql?q=%s SELECT hex(zeroblob(9000)), hex(zeroblob(9000)) FROM n", numbers);
    EXPECT_REPLY(wide, 200, "[[`c000");
    EXPECT_REPLY(wide, 200, "`isCut`:true");
    EXPECT(strlen(wide.body) > 15 << 20 && strlen(wide.body) < 17 << 20);
    EXPECT_REPLY(GET("sql?q=SELECT zeroblob(70000000)"), 400, "too big");
    stop_explorer(SIGINT);
}
END_TEST

START_TEST(a_bad_parameter_is_named)
{
    static const char view[] = "map?plane=xy&left=0&right=1&bottom=0&top=1&columns=9";
    static const char *const cases[][3] = {
        {"sql", "", "q is missing"},
        {"sql?q=SELECT '%ff'", "", "not UTF-8"},
        {"sql?q=SELECT 1%00 x", "", "not UTF-8"},
        {"sql?q=SELECT golf FROM Wallet", "", "did you mean gold"},
        {"state?at=soon", "", "at: "},
        {"state?at=18446744073709551615", "", "at is at most"},
        {"entity?id=0", "", "not an entity's id"},
        {"entity?id=9223372036854775808", "", "not an entity's id"},
        {"history?id=$a", "", "not an entity's id"},
        {"map?plane=zz", "", "unknown plane"},
        {"map?plane=xy&left=NaN", "", "left is not finite"},
        {"map?plane=xy&left=1&right=0&columns=9", "", "inside out"},
        {"map?plane=xy&left=-1e308&right=1e308&columns=9", "", "too large"},
        {view, "&rows=2049", "rows is at most 2048"},
        {view, "&rows=0", "empty"},
        {view, "&rows=9&layers=Positon", "did you mean Position"},
        {view, "&rows=9&layers=Wallet", "not spatial"},
        {view, "&rows=9&layers=Wall&colour=Wallet", "Wallet"},
        {view, "&rows=9&layers=Wall&colour=Position.at&part=2", "part is at most 1"},
        {"map?plane=xz&left=0&right=1&bottom=0&top=1&columns=9", "&rows=9&layers=Position", "2D"}};
    start();
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        EXPECT_REPLY(GET("%s%s", cases[at][0], cases[at][1]), 400, cases[at][2]);
    }
    stop_explorer(SIGINT);
}
END_TEST

static bool has_answered(int connection)
{
    return poll(&(struct pollfd){connection, POLLIN, 0}, 1, 0) > 0;
}

/* The live copy is refreshed at most every few milliseconds. */
static void await_entities(size_t count)
{
    while (number_in(GET("state").body, "entities") != (double)count) {
        usleep(5000);
    }
}

START_TEST(slow_queries_and_stalled_clients_hold_up_nothing_and_closing_cancels)
{
    start();
    const int silent = send_raw("GET /");
    const int unread = send_get("sql?q=WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) "
                                "SELECT hex(zeroblob(8000)) FROM n");
    EXPECT(poll(&(struct pollfd){unread, POLLIN, 0}, 1, -1) == 1);
    int slow[5];
    for (size_t at = 0; at < 2; at++) {
        slow[at] = send_get(FOR_EVER);
        answer("spawn Account");
        await_entities(2 + at);
        EXPECT_REPLY(GET("sql?q=SELECT count(*) FROM Wallet"), 200, text_of("`n%zu`", 2 + at));
    }
    /* Whichever comes last is one too many. */
    struct pollfd waits[COUNT_OF(slow)];
    for (size_t at = 0; at < COUNT_OF(slow); at++) {
        slow[at] = at < 2 ? slow[at] : send_get(FOR_EVER);
        waits[at] = (struct pollfd){slow[at], POLLIN, 0};
    }
    EXPECT_EQ(poll(waits, COUNT_OF(waits), -1), 1);
    EXPECT_REPLY(GET("entity?id=1"), 200, "tsecret");
    for (size_t at = 0; at < COUNT_OF(slow); at++) {
        if (has_answered(slow[at])) {
            EXPECT_REPLY(receive(slow[at]), 503, "4 slow requests are running already");
        } else {
            close(slow[at]);
        }
    }
    while (GET("sql?q=SELECT 1").status != 200) {
        usleep(5000);
    }
    /* Nor does any of them hold up the end. */
    const int last = send_get(FOR_EVER);
    await_entities(3);
    stop_explorer(SIGINT);
    close(last);
    close(silent);
    close(unread);
}
END_TEST

START_TEST(a_taken_port_and_wrong_usage_are_explained)
{
    start();
    const char *port = text_of("%u", site.port);
    const outcome taken[] = {SHELL("", "world", "--explore", port),
                             SHELL("", "--explore", port, "world"),
                             SHELL("", text_of("--explore=%s", port), "world")};
    for (size_t at = 0; at < COUNT_OF(taken); at++) {
        EXPECT(taken[at].code == 1 && taken[at].out[0] == '\0');
        EXPECT_HAS(taken[at].err, text_of("port %s is taken", port));
    }
    stop_explorer(SIGINT);
    const outcome missing = SHELL("", "--explore", "nowhere");
    EXPECT(missing.code == 1 && missing.out[0] == '\0');
    EXPECT_HAS(missing.err, "nowhere");
    const outcome wrong[] = {
        SHELL("", "world", "--explore", "65536"), SHELL("", "world", "--explore", "http"),
        SHELL("", "world", "--explore", "--write"), SHELL("", "world", "--explore", "-c", "info")};
    for (size_t at = 0; at < COUNT_OF(wrong); at++) {
        EXPECT_EQ(wrong[at].code, 2);
        EXPECT_HAS(wrong[at].err, at < 2 ? "from 0 to 65535" : "only reads");
    }
}
END_TEST

void test_register(void)
{
    test_add(the_page_is_served_with_headers_that_keep_it_to_itself);
    test_add(a_request_without_the_token_is_refused);
    test_add(a_foreign_host_or_origin_is_refused_even_with_the_token);
    test_add(nothing_can_be_uploaded_or_written);
    test_add(requests_and_answers_have_limits);
    test_add(a_bad_parameter_is_named);
    test_add(slow_queries_and_stalled_clients_hold_up_nothing_and_closing_cancels);
    test_add(a_taken_port_and_wrong_usage_are_explained);
}
