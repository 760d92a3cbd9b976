// orrery.hpp. This is built twice, with and without exceptions.
#include <orrery/orrery.hpp>

extern "C" {
#include "tests/support/test.h"
}

#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{

struct Account {
    char name[8];
    int64_t gold;
};

struct Body {
    float at[2];
};

struct Speed {
    float along;
};

struct Stack {
    uint32_t item, amount;
};

const orr_field_desc account_fields[] = {
    ORR_FIELD(Account, name, ORR_STRING, .index = ORR_INDEX_UNIQUE_UNLESS_DEFAULT),
    ORR_FIELD(Account, gold, ORR_I64, .index = ORR_INDEX_ORDERED)};
const orr_field_desc body_fields[] = {
    ORR_FIELD(Body, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1)};
const orr_field_desc speed_fields[] = {ORR_FIELD(Speed, along, ORR_F32)};
const orr_field_desc stack_fields[] = {ORR_FIELD(Stack, item, ORR_U32),
                                       ORR_FIELD(Stack, amount, ORR_U32)};

constexpr double STEP = 0.5;

orr::component<Account> account;
orr::component<Body> body;
orr::component<Speed> speed;
orr::component<orr::list<Stack>> bag;
orr::component<orr::text> bio;
orr_component frozen;
orr_archetype mover;

using movers = orr::terms<Body, const Speed>;

// Allocations left before one fails, of the library's and the header's together.
std::atomic<long> allocations_left{-1};

void *allocate(void *, size_t size)
{
    return allocations_left-- == 0 ? nullptr : std::aligned_alloc(64, (size + 63) / 64 * 64);
}

orr_status open(orr::database &db, const char *path = nullptr, uint32_t workers = 2)
{
    const orr_status status =
        db.open(path, ORR_INIT(
                          orr_options, .flags = ORR_OPEN_CREATE, .workers = workers,
                          .fixed_step = STEP, .allocate = allocate,
                          .release = [](void *, void *memory, size_t) { std::free(memory); }));
    if (status != ORR_OK) {
        return status;
    }
    return db.register_schema(
        {ORR_COMPONENT(Account, account_fields, .id = &account.id),
         ORR_COMPONENT(Body, body_fields, .storage = ORR_SINGLE_VERSION, .id = &body.id),
         ORR_COMPONENT(Speed, speed_fields, .storage = ORR_SINGLE_VERSION, .id = &speed.id),
         ORR_COMPONENT(Stack, stack_fields, .name = "Bag", .id = &bag.id, .list_max = 4),
         ORR_TEXT("Bio", 16, .id = &bio.id), ORR_TAG("Frozen", .id = &frozen)},
        {ORR_ARCHETYPE("Mover", &mover, "Account", "Body", "Speed")});
}

// Mover i is at {i, 0} and has i gold. Its speed is 2, which is 1 in a tick.
struct world {
    orr::database db;
    std::vector<orr_entity> ids;

    explicit world(size_t count, const char *path = nullptr) : ids(count)
    {
        EXPECT_OK(open(db, path));
        EXPECT_OK(db.transact([&](orr::txn txn) {
            for (size_t at = 0; at < count; at++) {
                EXPECT_OK(txn.spawn(mover, ids[at]));
                EXPECT_OK(txn.set(ids[at], body, {{static_cast<float>(at), 0}}));
                EXPECT_OK(txn.set(ids[at], speed, {2}));
                EXPECT_OK(txn.set(ids[at], account, {"", static_cast<int64_t>(at)}));
            }
        }));
    }

    template <class T> T get(size_t at, orr::component<T> id) const
    {
        T value{};
        EXPECT_OK(db.transact([&](orr::txn txn) { return txn.get(ids[at], id, value); }));
        return value;
    }

    bool has(size_t at, orr_component id) const
    {
        bool answer = false;
        EXPECT_OK(db.transact([&](orr::txn txn) { return txn.has(ids[at], id, answer); }));
        return answer;
    }

    // Their places in `ids`, as digits.
    std::string spell(const orr::results &found) const
    {
        std::string digits;
        for (const orr_entity entity : found) {
            digits += static_cast<char>('0' + ORR_SLOT_OF(entity) - ORR_SLOT_OF(ids[0]));
        }
        return digits;
    }
};

void drift(orr::row row, Body &where, const Speed &how_fast)
{
    where.at[0] += how_fast.along * row.dt();
}

template <class Value, class = void> constexpr bool sets_a_body = false;
template <class Value>
constexpr bool sets_a_body<Value, std::void_t<decltype(orr::txn().set(0, body, Value()))>> = true;
static_assert(sets_a_body<Body> && !sets_a_body<Stack>);
static_assert(!std::is_constructible_v<movers, orr::component<Speed>, orr::component<Body>>);
static_assert(!std::is_copy_constructible_v<orr::unique_txn> &&
              !std::is_copy_constructible_v<orr::database> &&
              !std::is_copy_constructible_v<orr::results> &&
              std::is_nothrow_move_constructible_v<orr::observer>);
static_assert(sizeof(orr::txn) == sizeof(orr_txn *) && sizeof(orr::text) == sizeof(orr_list));

START_TEST(a_transaction_rolls_back_unless_it_is_committed)
{
    world w(0, test_path("world"));
    std::map<orr_entity, int64_t> model;
    test_rng rng = test_rng_start(1);
    for (size_t round = 0; round < test_scale(300); round++) {
        auto staged = model;
        orr::unique_txn txn;
        EXPECT_OK(txn.begin(w.db, ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC)));
        orr_entity made;
        const int64_t gold = test_below(&rng, 1000);
        EXPECT_OK(txn.spawn(0, made));
        EXPECT_OK(txn.add(made, account, {"", gold}));
        staged[made] = gold;
        if (test_below(&rng, 3) == 0) {
            EXPECT_OK(txn.destroy(staged.begin()->first));
            staged.erase(staged.begin());
        }
        orr::unique_txn moved = std::move(txn);
        switch (test_below(&rng, 5)) {
        case 0:
            break;
        case 1:
            moved = orr::unique_txn();
            EXPECT_STATUS(moved.commit(), ORR_INVALID);
            break;
        case 2:
            EXPECT_OK(moved.begin(w.db));
            EXPECT_OK(moved.commit());
            break;
        default:
            EXPECT_OK(moved.commit());
            EXPECT(!moved);
            model = staged;
        }
    }
    // A migration is refused while any transaction is open.
    EXPECT_OK(w.db.register_schema({ORR_TEXT("Bio", 32, .revision = 2)}));
    w.db = orr::database();
    EXPECT_OK(w.db.open(test_path("world")));
    orr::query<const Account> accounts;
    std::map<orr_entity, int64_t> stored;
    EXPECT_OK(accounts.create(w.db, account));
    EXPECT_OK(
        accounts.each([&](orr::row row, const Account &one) { stored[row.entity()] = one.gold; }));
    EXPECT(stored == model && model.size() > 10);
}
END_TEST

START_TEST(a_body_runs_again_after_a_conflict_and_may_refuse)
{
    world w(1);
    orr::unique_txn loser;
    EXPECT_OK(loser.begin(w.db));
    EXPECT_OK(loser.set(w.ids[0], account, {"", 9}));
    int runs = 0;
    uint64_t sequence = 0;
    const auto pay = [&](orr::txn txn) {
        if (runs++ == 0) {
            EXPECT_OK(w.db.transact([&](orr::txn rival) {
                return rival.set(w.ids[0], account, {"", 5});
            }));
        }
        Account owner;
        EXPECT_OK(txn.get(w.ids[0], account, owner));
        owner.gold++;
        return txn.set(w.ids[0], account, owner);
    };
    EXPECT_OK(w.db.transact({}, pay, &sequence));
    EXPECT_OK(w.db.wait_durable(sequence));
    EXPECT(runs == 2 && sequence > 0 && w.get(0, account).gold == 6);
    EXPECT_REFUSED(loser.commit(), ORR_CONFLICT, "Account");
    EXPECT_STATUS(w.db.transact([&](orr::txn txn) { return pay(txn), ORR_USER; }), ORR_USER);
    EXPECT_EQ(w.get(0, account).gold, 6);
}
END_TEST

START_TEST(handles_may_end_before_or_after_their_database)
{
    orr::query<const Body> bodies;
    orr::observer view;
    orr::subscriber listener;
    orr::unique_commands commands;
    orr::results found;
    orr::events seen;
    orr::unique_txn txn;
    orr_entity made;
    {
        world w(3);
        EXPECT_OK(bodies.create(w.db, body));
        EXPECT_OK(view.create(w.db, ORR_INIT(orr_observer_desc, .component = body)));
        EXPECT_OK(listener.create(w.db, {body}));
        EXPECT_OK(commands.begin(w.db));
        EXPECT_OK(txn.begin(w.db));
        EXPECT_OK(txn.search_radius(body, {0, 0}, 9, found));
        EXPECT_STATUS(w.db.open(nullptr), ORR_BUSY);
        orr::database moved = std::move(w.db);
        EXPECT(moved && bodies && view && listener && commands && txn);
        if (_i == 1) {
            EXPECT_OK(moved.close());
            EXPECT_STATUS(moved.frame(STEP), ORR_INVALID);
            EXPECT_STATUS(moved.add_system("late", movers(body, speed), drift), ORR_INVALID);
            EXPECT_OK(open(moved));
            EXPECT_STATUS(txn.spawn(0, made), ORR_INVALID);
        }
    }
    EXPECT_STATUS(txn.spawn(0, made), ORR_INVALID);
    EXPECT_STATUS(txn.commit(), ORR_INVALID);
    EXPECT_STATUS(commands.spawn(0, made), ORR_INVALID);
    EXPECT(!bodies && !view && !listener && !commands && found.size() == 3);
    EXPECT_STATUS(bodies.each([](orr::row, const Body &) {}), ORR_INVALID);
    EXPECT_STATUS(view.poll(seen), ORR_INVALID);
    EXPECT_STATUS(commands.play(), ORR_INVALID);
}
END_TEST

orr_status close_and_note(orr_db **owner)
{
    return orr_close(std::exchange(*owner, nullptr));
}

START_TEST(an_adopted_database_is_closed_through_its_owner)
{
    orr_db *owner;
    EXPECT_OK(orr_open(nullptr, nullptr, &owner));
    {
        orr::database db;
        EXPECT_STATUS(db.adopt<close_and_note>(nullptr, &owner), ORR_INVALID);
        EXPECT_OK(db.adopt<close_and_note>(owner, &owner));
        EXPECT_OK(db.fence());
        EXPECT_EQ(orr_current_tick(owner), 1);
    }
    EXPECT(owner == nullptr);
}
END_TEST

START_TEST(a_type_of_the_wrong_size_is_refused)
{
    world w(1);
    orr::component<Speed> wrong;
    orr::component<Account> not_a_list;
    orr::component<orr::list<Speed>> wrong_items{bag.id};
    orr::query<Speed> query;
    EXPECT_OK(w.db.find("Speed", wrong));
    EXPECT_EQ(wrong, speed);
    EXPECT_STATUS(w.db.find("Sped", wrong), ORR_NOT_FOUND);
    EXPECT_REFUSED(w.db.find("Body", wrong), ORR_INVALID, "Body has values of 8 bytes");
    EXPECT_REFUSED(w.db.find("Bag", not_a_list), ORR_INVALID, "Bag has items of 8 bytes");
    wrong.id = body;
    EXPECT_REFUSED(query.create(w.db, wrong), ORR_INVALID, "C++ type has values of 4");
    EXPECT_STATUS(w.db.add_system("s", movers(body, speed).with(wrong_items, ORR_BY_ID), drift),
                  ORR_INVALID);

    orr::unique_txn txn;
    orr::list<Speed> items;
    const Stack one[] = {{1, 2}};
    EXPECT_OK(txn.begin(w.db));
    EXPECT_OK(txn.add(w.ids[0], bag, one));
    EXPECT_STATUS(txn.get(w.ids[0], wrong_items, items), ORR_INVALID);
    EXPECT(items.empty());

    orr::terms<Speed> many(speed);
    for (int more = 0; more < ORR_MAX_TERMS; more++) {
        many = many.without(frozen);
    }
    EXPECT_STATUS(query.create(w.db, many), ORR_LIMIT);
}
END_TEST

// A transaction and a command buffer take the same steps to the same end.
template <class Stage> void edit(const world &w, const Stage &stage)
{
    const std::vector<Stack> stacks = {{1, 10}, {2, 20}};
    const Stack third = {3, 30};
    orr_entity made;
    EXPECT_OK(stage.add(w.ids[0], bag, stacks));
    EXPECT_OK(stage.list_append(w.ids[0], bag, {&third, 1}));
    EXPECT_OK(stage.list_splice(w.ids[0], bag, 0, 1));
    EXPECT_OK(stage.add(w.ids[0], bio, "a hero"));
    EXPECT_OK(stage.list_splice(w.ids[0], bio, 0, 1, std::string("no")));
    EXPECT_OK(stage.add(w.ids[0], frozen));
    EXPECT_OK(stage.add(w.ids[0], orr::local_transform, ORR_TRANSFORM_AT(7, 0, 0)));
    EXPECT_OK(stage.set(w.ids[0], account, {{'f', 'u', 'l', 'l', 'n', 'a', 'm', 'e'}, 50}));
    EXPECT_OK(stage.remove(w.ids[1], speed));
    EXPECT_OK(stage.reparent(w.ids[1], w.ids[0]));
    EXPECT_OK(stage.disable(w.ids[1]));
    EXPECT_OK(stage.disable(w.ids[2]));
    EXPECT_OK(stage.enable(w.ids[1]));
    EXPECT_OK(stage.copy(w.ids[1], made));
    EXPECT_OK(stage.spawn(mover, made));
    EXPECT_OK(stage.destroy(w.ids[3]));
}

START_TEST(transactions_and_commands_edit_and_look_up)
{
    world w(4);
    orr::unique_commands commands;
    EXPECT_OK(commands.begin(w.db));
    if (_i == 0) {
        EXPECT_OK(w.db.transact([&](orr::txn txn) { edit(w, txn); }));
        EXPECT_OK(commands.destroy(w.ids[0])); // Never played.
    } else {
        edit<orr::commands>(w, commands);
        EXPECT_OK(commands.play());
        EXPECT(!commands);
    }
    orr::unique_txn txn;
    orr::list<Stack> stacks;
    orr::text story;
    orr::results found;
    orr_entity entity;
    orr_matrix pose;
    bool answer;
    EXPECT_OK(txn.begin(w.db));
    EXPECT_OK(txn.get(w.ids[0], bag, stacks));
    EXPECT(stacks.size() == 2 && stacks[0].amount == 20 && stacks.end()[-1].amount == 30);
    EXPECT_OK(txn.get(w.ids[0], bio, story));
    EXPECT(story.view() == "no hero" && w.has(0, frozen) && !w.has(1, speed));
    EXPECT_STATUS(txn.has(w.ids[3], speed, answer), ORR_NO_ENTITY);
    EXPECT_OK(txn.world_pose(w.ids[0], pose));
    EXPECT_OK(txn.parent_of(w.ids[1], entity));
    EXPECT_OK(txn.children_of(w.ids[0], found));
    EXPECT(pose.m[12] == 7 && entity == w.ids[0] && found.size() == 2);
    EXPECT_OK(txn.referrers(w.ids[0], found));
    EXPECT(found.empty());

    const Account owner = w.get(0, account);
    const char roomy[32] = "fullname";
    const auto finds = [&](const char *field, const auto &key) {
        return txn.find(account, field, key, entity) == ORR_OK && entity == w.ids[0];
    };
    EXPECT(finds("name", owner.name) && finds("name", roomy) && finds("name", &roomy[0]));
    EXPECT(finds("name", std::string("fullname")) && finds("gold", owner.gold));
    EXPECT(!finds("name", "full") && !finds("gold", 50));
    EXPECT_OK(txn.find_range(account, "gold", found, ORR_INIT(orr_range, .flags = ORR_DESCENDING)));
    EXPECT(found.size() == 4 && found[0] == w.ids[0]);
}
END_TEST

START_TEST(searches_give_ranges_and_take_lambdas)
{
    world w(10);
    orr::unique_txn txn;
    orr::results found;
    const orr_filter by_id = ORR_INIT(orr_filter, .flags = ORR_ID_ORDER, .ignore = w.ids[5]);
    const auto is_rich = [&](orr_entity entity) { return entity > w.ids[3]; };
    EXPECT_OK(txn.begin(w.db));
    EXPECT_OK(txn.search_box(body, {2, -1}, {6, 1}, found, by_id));
    EXPECT(w.spell(found) == "2346");
    EXPECT_OK(txn.search_radius(body, w.get(4, body).at, 2, found, by_id, is_rich));
    EXPECT(w.spell(found) == "46" && found.total() == 2);
    EXPECT_OK(txn.search_nearest(body, {0, 3}, 2, INFINITY, found, {}, is_rich));
    EXPECT(w.spell(found) == "45" && found.distance(0) == 5);
    EXPECT_OK(txn.search_ray(body, {8.5, 0}, {-1, 0}, 2, found));
    EXPECT(w.spell(found) == "87" && found.contact(1).point[0] == 7);
    EXPECT_OK(txn.search_sweep(body, {0.5, 1}, {2.5, 2}, {0, -1}, 2, found, by_id));
    const orr::results moved = std::move(found);
    EXPECT(w.spell(moved) == "12");
}
END_TEST

START_TEST(a_query_hands_over_what_its_terms_declare)
{
    world w(2500);
    orr::unique_txn txn;
    EXPECT_OK(txn.begin(w.db));
    EXPECT_OK(txn.add(w.ids[0], frozen));
    EXPECT_OK(txn.disable(w.ids[1]));
    EXPECT_OK(txn.remove(w.ids[2], account));
    EXPECT_OK(txn.commit());
    orr::query<Body, const Speed> moving;
    const movers all(body, speed);
    const auto count = [&](const movers &declared) {
        size_t rows = 0;
        EXPECT_OK(moving.create(w.db, declared));
        EXPECT_OK(moving.each([&](orr::row, Body &, const Speed &) { rows++; }));
        return rows;
    };
    EXPECT(count(all) == 2499 && count(all.with(frozen)) == 1 && count(all.with(account)) == 2498);
    EXPECT(count(all.with_flags(ORR_ONLY_DISABLED)) == 1 && count(all.of_archetype(mover)) == 2497);
    EXPECT_EQ(count(all.changed(speed)), 2499);
    EXPECT_OK(
        moving.each([](orr::row, Body &, const Speed &) { EXPECT_MSG(false, "a changed speed"); }));

    EXPECT_OK(moving.create(w.db, all.without(frozen)));
    EXPECT_OK(moving.each(drift));
    EXPECT(w.get(0, body).at[0] == 0 && w.get(2499, body).at[0] == 2500);

    size_t poor = 0;
    EXPECT_OK(
        moving.create(w.db, all.with(account, ORR_OPTIONAL).with(speed, ORR_BY_ID | ORR_WRITE)));
    EXPECT_OK(moving.each_batch([&](orr::batch batch, orr::span<Body> bodies, auto speeds) {
        EXPECT(bodies.size() == batch.size() && batch.write(body).data() == bodies.data());
        EXPECT(batch.has(account) != batch.read(account).empty() && batch.worker() == 0);
        poor += batch.has(account) ? 0 : batch.size();
        batch.write_by_id(speed).find(batch.entities()[0])->along = 4;
        EXPECT(speeds[0].along == 4 && batch.read_by_id(speed).find(ORR_NONE) == nullptr);
    }));
    EXPECT_EQ(poor, 1);
    EXPECT_REFUSED(moving.each([](orr::row row, Body &, const Speed &) {
        EXPECT(row.read_by_id(body).find(row.entity()) == nullptr);
    }),
                   ORR_UNDECLARED, "ORR_BY_ID");

    orr::query<const Account> accounts;
    int64_t gold = 0;
    EXPECT_OK(accounts.create(w.db, orr::terms<const Account>(account).with(frozen)));
    EXPECT_STATUS(accounts.each(txn, [](orr::row, const Account &) {}), ORR_INVALID);
    EXPECT_OK(txn.begin(w.db));
    EXPECT_OK(txn.set(w.ids[0], account, {"", 77}));
    EXPECT_OK(accounts.each(txn, [&](orr::row, const Account &one) { gold += one.gold; }));
    EXPECT_EQ(gold, 77);
    EXPECT_STATUS(accounts.each(txn, [](orr::row row,
                                        const Account &) { row.commands().destroy(row.entity()); }),
                  ORR_READ_ONLY);
}
END_TEST

START_TEST(a_lambda_that_fails_stops_its_iteration_and_drops_its_commands)
{
    world w(2500);
    orr::query<> all;
    size_t rows = 0;
    EXPECT_OK(all.create(w.db, orr::terms<>().with(body)));
    EXPECT_REFUSED(all.each([&](orr::row row) {
        row.commands().add(row.entity(), frozen);
        return ++rows < 5 ? ORR_OK : orr_fail(ORR_CANCELLED, "enough");
    }),
                   ORR_CANCELLED, "enough");
    EXPECT_OK(w.db.sync());
    EXPECT(rows == 5 && !w.has(0, frozen));
}
END_TEST

START_TEST(a_database_keeps_each_system_until_it_is_removed_or_closed)
{
    world w(2500);
    const auto token = std::make_shared<int>(0);
    const auto earn = [first = w.ids[0], token](orr::batch batch, orr::span<const Body> bodies) {
        const auto wage = static_cast<int64_t>(bodies.size());
        Account seen;
        EXPECT_OK(batch.txn().get(first, account, seen));
        batch.commands().transact([first = first, wage](orr::txn txn) {
            Account owner;
            EXPECT_OK(txn.get(first, account, owner));
            return txn.set(first, account, {"", owner.gold + wage});
        });
    };
    const auto earners = orr::terms<const Body>(body).with(account, ORR_BY_ID);
    EXPECT_OK(w.db.add_system("move", movers(body, speed), drift));
    EXPECT_OK(w.db.add_batch_system("earn", earners, earn));
    EXPECT_STATUS(w.db.add_batch_system("earn", earners, earn), ORR_EXISTS);
    EXPECT_OK(w.db.add_serial_system(
        ORR_INIT(orr_system_desc, .name = "count", .after = "move"),
        [&w, token, ticks = std::make_unique<int>(0)](double dt) mutable {
            *token = ++*ticks;
            EXPECT(dt == STEP && w.get(0, body).at[0] == static_cast<float>(*ticks));
            EXPECT_STATUS(w.db.close(), ORR_ITERATING);
        }));
    EXPECT_EQ(token.use_count(), 4);
    EXPECT_OK(w.db.frame(2 * STEP));
    EXPECT(*token == 2 && w.db.current_tick() == 2 && w.get(0, account).gold == 5000);
    EXPECT_OK(w.db.remove_system("earn"));
    EXPECT_STATUS(w.db.remove_system("earn"), ORR_NOT_FOUND);
    EXPECT_EQ(token.use_count(), 3);
    EXPECT_OK(w.db.frame(STEP));
    EXPECT(w.get(2499, body).at[0] == 2502 && w.get(0, account).gold == 5000);
    EXPECT_OK(w.db.close());
    EXPECT_EQ(token.use_count(), 2);
}
END_TEST

START_TEST(a_join_hands_over_columns_and_matches)
{
    world w(2500);
    orr::query<Speed> crowd;
    EXPECT_OK(crowd.create(w.db, speed));
    EXPECT_OK(crowd.join(ORR_INIT(orr_join_desc, .component = body, .radius = 3),
                         [](orr::batch batch, const orr_matches &near, orr::span<Speed> speeds) {
                             for (size_t at = 0; at < batch.size(); at++) {
                                 speeds[at].along =
                                     static_cast<float>(near.starts[at + 1] - near.starts[at]);
                             }
                         }));
    EXPECT(w.get(0, speed).along == 3 && w.get(1000, speed).along == 6);
}
END_TEST

START_TEST(polls_give_ranges)
{
    world w(3);
    orr::observer view;
    orr::subscriber listener;
    orr::events seen;
    orr::change_events changes;
    orr_observer_desc region = ORR_INIT(orr_observer_desc, .component = body, .enter_radius = 1);
    EXPECT_OK(view.create(w.db, region));
    EXPECT_OK(listener.create(w.db, {account}));
    EXPECT_OK(w.db.fence());
    EXPECT_OK(view.poll(seen));
    EXPECT_OK(listener.poll(changes));
    EXPECT(seen.end() - seen.begin() == 2 && changes.resynchronise && changes.count == 3);

    region.enter_radius = 2;
    EXPECT_OK(view.change(region));
    EXPECT_OK(w.db.transact([&](orr::txn txn) { return txn.set(w.ids[1], account, {"", 8}); }));
    EXPECT_OK(w.db.fence());
    EXPECT_OK(view.poll(seen));
    EXPECT_OK(listener.poll(changes));
    EXPECT(seen.count == 1 && seen.begin()->entity == w.ids[2] && changes.count == 1);
    for (const orr_change_event &event : changes) {
        EXPECT(orr::before(event, account)->gold == 1 && orr::after(event, account)->gold == 8);
        EXPECT(!orr::before(event, body) && !orr::after(event, body));
    }
}
END_TEST

orr_status run_a_little(const std::shared_ptr<int> &ticks)
{
    orr::database db;
    orr::query<Body, const Speed> moving;
    orr::unique_txn txn;
    orr_entity made;
    orr_status status = open(db, nullptr, 1);
    status = status != ORR_OK ? status : txn.begin(db);
    status = status != ORR_OK ? status : txn.spawn(mover, made);
    status = status != ORR_OK ? status : txn.commit();
    status = status != ORR_OK ? status : moving.create(db, {body, speed});
    status = status != ORR_OK ? status : moving.each(drift);
    status = status != ORR_OK ? status : db.add_system("move", movers(body, speed), drift);
    status =
        status != ORR_OK ? status : db.add_serial_system("count", [ticks](double) { ++*ticks; });
    return status != ORR_OK ? status : db.frame(STEP);
}

START_TEST(any_allocation_may_fail)
{
    const auto ticks = std::make_shared<int>(0);
    long failures = 0;
    for (long nth = 0; nth == 0 || allocations_left < 0; nth++) {
        allocations_left = nth;
        const orr_status status = run_a_little(ticks);
        EXPECT((status == ORR_OK || status == ORR_NO_MEMORY) && ticks.use_count() == 1);
        failures += status != ORR_OK;
    }
    EXPECT(failures > 10 && *ticks > 0);
}
END_TEST

#ifdef __cpp_exceptions

[[noreturn]] void give_up()
{
    throw std::domain_error("gave up");
}

template <class Call> bool gives_up(Call call)
{
    try {
        call();
    } catch (const std::domain_error &) {
        return true;
    }
    return false;
}

#define EXPECT_THROWN(...) EXPECT(gives_up([&] { return __VA_ARGS__; }))

// The database then takes a migration, which it would not with anything left open.
START_TEST(an_exception_is_thrown_again_after_the_call_that_lent_its_lambda)
{
    world w(2500);
    orr::query<const Body> all;
    orr::results found;
    int judged = 0;
    EXPECT_OK(all.create(w.db, body));
    EXPECT_THROWN(w.db.transact([&](orr::txn txn) {
        EXPECT_OK(txn.add(w.ids[0], frozen));
        return txn.search_radius(body, {0, 0}, 9, found, {},
                                 [&](orr_entity) -> bool { judged++, give_up(); });
    }));
    EXPECT_THROWN(all.each([](orr::row row, const Body &) {
        row.commands().add(row.entity(), frozen);
        give_up();
    }));
    EXPECT_THROWN(all.join(ORR_INIT(orr_join_desc, .component = body, .radius = 1),
                           [](orr::batch, const orr_matches &, auto) { give_up(); }));
    EXPECT_OK(w.db.fence());
    EXPECT(judged == 1 && !w.has(0, frozen));
    EXPECT_OK(w.db.register_schema({ORR_TEXT("Bio", 32, .revision = 2)}));
}
END_TEST

START_TEST(an_exception_from_a_system_comes_out_of_its_frame)
{
    world w(20000);
    EXPECT_OK(_i == 0
                  ? w.db.add_serial_system("bad", [](double) { give_up(); })
                  : w.db.add_system("bad", orr::terms<>().with(body), [](orr::row) { give_up(); }));
    for (int frame = 0; frame < 20; frame++) {
        EXPECT_THROWN(w.db.frame(STEP));
    }
    // From C it is a failure like any other, and the exception waits.
    EXPECT_REFUSED(orr_frame(w.db.raw(), STEP, nullptr), ORR_CANCELLED, "gave up");
    EXPECT_THROWN(w.db.sync());
    EXPECT_OK(w.db.remove_system("bad"));
    EXPECT_EQ(w.db.current_tick(), 0);
    EXPECT_OK(w.db.frame(STEP));
    EXPECT(w.db.current_tick() > 0);
}
END_TEST

START_TEST(an_exception_from_a_recorded_transaction_is_a_skip_and_comes_out_of_playback)
{
    world w(2, test_path("world"));
    const auto record = [&](orr::commands commands) {
        commands.add(w.ids[0], frozen);
        commands.transact([second = w.ids[1]](orr::txn txn) {
            EXPECT_OK(txn.add(second, frozen));
            give_up();
        });
    };
    orr::unique_commands own;
    orr::query<> all;
    EXPECT_OK(own.begin(w.db));
    EXPECT_OK(all.create(w.db, orr::terms<>().with(body)));
    if (_i == 0) {
        record(own);
    } else {
        EXPECT_OK(all.each_batch([&](orr::batch batch) { record(batch.commands()); }));
    }
    EXPECT_THROWN(_i == 0 ? own.play() : _i == 1 ? w.db.fence() : w.db.close());
    EXPECT_OK(w.db.close());
    EXPECT_OK(open(w.db, test_path("world")));
    EXPECT(w.has(0, frozen) && !w.has(1, frozen));
}
END_TEST

#endif

} // namespace

// The header allocates only with this.
void *operator new(size_t size, const std::nothrow_t &) noexcept
{
    return allocations_left-- == 0 ? nullptr : operator new(size);
}

void test_register(void)
{
    test_add(a_transaction_rolls_back_unless_it_is_committed);
    test_add(a_body_runs_again_after_a_conflict_and_may_refuse);
    test_add_loop(handles_may_end_before_or_after_their_database, 2);
    test_add(an_adopted_database_is_closed_through_its_owner);
    test_add(a_type_of_the_wrong_size_is_refused);
    test_add_loop(transactions_and_commands_edit_and_look_up, 2);
    test_add(searches_give_ranges_and_take_lambdas);
    test_add(a_query_hands_over_what_its_terms_declare);
    test_add(a_lambda_that_fails_stops_its_iteration_and_drops_its_commands);
    test_add(a_database_keeps_each_system_until_it_is_removed_or_closed);
    test_add(a_join_hands_over_columns_and_matches);
    test_add(polls_give_ranges);
    test_add(any_allocation_may_fail);
#ifdef __cpp_exceptions
    test_add(an_exception_is_thrown_again_after_the_call_that_lent_its_lambda);
    test_add_loop(an_exception_from_a_system_comes_out_of_its_frame, 2);
    test_add_loop(an_exception_from_a_recorded_transaction_is_a_skip_and_comes_out_of_playback, 3);
#endif
}
