#include "cli/commands/commands.h"

#define SHOW "[--show Component.field,...]"
#define DISABLED " [--with-disabled] [--only-disabled]"
#define OUTSIDE_RULE "[--outside keep|clear|refuse]"

/* clang-format off */
const command COMMANDS[] = {
    {"info", "", 0, 0, 0, run_info,
     "The database at a glance", "info", NULL},
    {"schema", "[NAME]", 0, 1, 0, run_schema,
     "Components, their fields, and named archetypes", "schema Wallet",
     "See also schema load, schema save, schema history, schema header and schema wire."},
    {"archetypes", "", 0, 0, 0, run_archetypes,
     "Entities, chunks and memory for each set of components", "archetypes", NULL},
    {"stats", "", 0, 0, 0, run_stats,
     "Entities of each component, and the health of its tree", "stats",
     "fill is how full the leaves are, and overlap how much of their volume siblings share."},
    {"figures", "[passes|systems|all|prometheus]", 0, 1, ASKS_SERVER, run_figures,
     "The server's tick times, conflicts, skips, lag and oldest snapshot", "figures systems",
     "passes and systems rank the parts of a tick, slowest first. Try watch 1 figures. "
     "The figures of a server that has stopped are marked as old."},
    {"refresh", "", 0, 0, OUTSIDE, run_refresh,
     "Move to the newest durable state of a running server", "refresh", NULL},
    {"list", "NAME [--limit N]" DISABLED, 1, 1, READS, run_list,
     "The entities of a component or an archetype", "list Account --limit 10",
     "Like every look-up and search, it leaves disabled entities out unless an option asks for them."},
    {"count", "NAME" DISABLED, 1, 1, READS, run_count,
     "How many entities a component or an archetype has", "count Wallet", NULL},
    {"get", "E", 1, 1, READS, run_get,
     "Every field of one entity", "get $alice",
     "It also says if the entity is disabled, or of a lasting archetype."},
    {"find", "Component.field=VALUE... " SHOW " [--limit N]" DISABLED, 1, ANY_NUMBER, READS,
     run_find,
     "The entities whose fields have given values", "find Label.text=\"alice\" --show Wallet.gold",
     "Uses an index that starts with some of the fields, and scans if there is none."},
    {"range", "INDEX [--from KEY] [--above KEY] [--to KEY] [--below KEY] [--descending] " SHOW
     " [--limit N]" DISABLED, 1, 1, READS, run_range,
     "Entities in the order of an index", "range Wallet.gold --from 100 --descending --limit 10",
     "INDEX is Component.field, or Component.name for an index over several fields. A KEY has "
     "values for its first fields, joined by commas. --from and --to take in the key itself."},
    {"referrers", "E [FIELD] " SHOW " [--limit N]", 1, 2, READS, run_referrers,
     "Who refers to an entity by a field with an on_destroy rule", "referrers $alice",
     "A row for each field and entity, disabled or not. FIELD is a Component.field or a component."},
    {"tree", "[E] " SHOW " [--limit N]" DISABLED, 0, 1, READS, run_tree,
     "An entity and its descendants, or all entities", "tree $tank --show LocalTransform.position",
     NULL},
    {"box", "COMPONENT MIN MAX " SHOW " [--limit N]" DISABLED, 3, 3, READS, run_box,
     "What touches a box", "box Position 0,0 100,100", NULL},
    {"near", "COMPONENT CENTRE RADIUS " SHOW " [--limit N]" DISABLED, 3, 3, READS, run_near,
     "What lies within a radius", "near Position 10,20 50 --show Label.text", NULL},
    {"nearest", "COMPONENT POINT K " SHOW DISABLED, 3, 3, READS, run_nearest,
     "The K nearest to a point", "nearest Position 10,20 5", NULL},
    {"ray", "COMPONENT ORIGIN DIRECTION LENGTH " SHOW " [--limit N]" DISABLED, 4, 4, READS,
     run_ray,
     "What a ray meets, nearest first", "ray Position 0,0 1,0 900 --limit 1", NULL},
    {"SELECT", "...", 0, 0, READS, NULL,
     "SQL over components and archetypes; also WITH and EXPLAIN",
     "SELECT text, gold FROM Label JOIN Wallet USING (entity) ORDER BY gold DESC LIMIT 5",
     "Each component and named archetype is a read-only table, with entity and a column for each "
     "scalar: gold, at_x, box_min_y. The searches are tables of entity and distance: "
     "search_box('Position', 0, 0, 100, 100), search_near('Position', 10, 20, 50), "
     "search_nearest('Position', 10, 20, 5) and search_ray('Position', 0, 0, 1, 0, 900). "
     "The table of a list of records has a row for each item. A table takes in disabled entities "
     "if the statement names its hidden column _disabled."},
    {"plot", "FILE.svg [COMPONENT]... [--region MIN,MAX] [--axes xy|xz|yz] [--fat] [--nodes]"
     DISABLED, 1, ANY_NUMBER, READS | USES_FILE, run_plot,
     "Draw the world from above", "plot world.svg Position --region 0,0,500,500 --nodes",
     "Draws every spatial component unless some are named; LocalTransform may be named too. "
     "--fat adds the fat boxes, and --nodes the tree's nodes. A crowded layer is drawn as density."},
    {"export", "NAME FILE [--format csv|jsonl]" DISABLED, 2, 2, READS | USES_FILE, run_export,
     "Write a component or an archetype as CSV or JSON Lines", "export Account accounts.csv",
     "To import it with its hierarchy, add --key entity --parent Parent.entity. Disabled "
     "entities that an option takes in are marked, and import disables them again."},
    {"import", "FILE ARCHETYPE [Component.field=COLUMN[,COLUMN]...]... [--key COLUMN] "
     "[--parent COLUMN] [--remap] [--outside error|keep|clear] [--missing error|default|skip] "
     "[--format csv|jsonl|json|geojson] [--encoding NAME] [--delimiter CHARACTER] "
     "[--decimal point|comma] [--header-line N] [--no-header] [--skip-comments] [--first-line N] "
     "[--last-line N]", 2, ANY_NUMBER, READS | WRITES | USES_FILE, run_import,
     "Spawn an entity for each row of a file, all or none",
     "import places.csv Mover Label.text=name Position.at=lon,lat",
     "Columns that are named like fields need no mapping, and the rest are ignored. --key names "
     "the column that identifies a row, and --parent the one that holds its parent's key. With "
     "--remap, entity fields hold keys too. The file is CSV, JSON Lines, a JSON array or GeoJSON."},
    {"begin", "[--note TEXT]", 0, 0, OUTSIDE, run_begin,
     "Start a transaction; outside one, each change commits", "begin --note \"refund, ticket 812\"",
     "The note is stored with the commit, and log shows it."},
    {"commit", "", 0, 0, 0, run_commit,
     "Apply the transaction, and wait until it is durable", "commit", NULL},
    {"rollback", "", 0, 0, 0, run_rollback,
     "Discard the transaction", "rollback", NULL},
    {"spawn", "ARCHETYPE [Component.field=VALUE]... [as name]", 1, ANY_NUMBER, READS | WRITES,
     run_spawn,
     "Make an entity", "spawn Account Label.text=\"bob\" Wallet.gold=100 as bob",
     "Fields that are not given take their defaults. $name stands for the entity until the shell "
     "ends."},
    {"set", "E Component.field=VALUE...", 2, ANY_NUMBER, READS | WRITES, run_set,
     "Change fields", "set $alice Wallet.gold=80",
     "Searches see a moved single_version shape after the next fence, and a static one after "
     "reindex. A list is set whole, under its component's name: Bio=\"text\", Avatar=00ff or "
     "Bag=[{\"item\": 7}]."},
    {"append", "E LIST VALUE", 3, 3, READS | WRITES, run_append,
     "Add items to the end of a list", "append $alice Bag {\"item\": 7, \"count\": 2}",
     "VALUE is text in quotes, bytes in hexadecimal, or a JSON object or an array of them. Fields "
     "that are not given take their defaults."},
    {"insert", "E LIST POSITION VALUE", 4, 4, READS | WRITES, run_insert,
     "Put items into a list", "insert $alice Bag 0 {\"item\": 9}",
     "Positions start at 0, and in text count bytes. VALUE is as for append."},
    {"erase", "E LIST POSITION [COUNT]", 3, 4, READS | WRITES, run_erase,
     "Take items out of a list", "erase $alice Bag 0",
     "One item, unless COUNT is given. Positions start at 0, and in text count bytes."},
    {"add", "E COMPONENT [Component.field=VALUE]...", 2, ANY_NUMBER, READS | WRITES, run_add,
     "Give an entity a component", "add $alice Position Position.at=3,4", NULL},
    {"remove", "E COMPONENT", 2, 2, READS | WRITES, run_remove,
     "Take a component away", "remove $alice Wallet", NULL},
    {"destroy", "E [--keep-children]", 1, 1, READS | WRITES, run_destroy,
     "End an entity and its descendants", "destroy $tank --keep-children",
     "--keep-children detaches them where they stand. The on_destroy rules of the fields that "
     "refer to them are applied."},
    {"reparent", "E PARENT|none [--keep-world]", 2, 2, READS | WRITES, run_reparent,
     "Attach an entity to a parent, or detach it", "reparent $alice $tank",
     "The local transform is kept, or with --keep-world the pose in the world."},
    {"disable", "E", 1, 1, READS | WRITES, run_disable,
     "Hide an entity and its descendants from lists and searches", "disable $alice",
     "They keep their ids, values, keys and links, and every command that takes an id works."},
    {"enable", "E", 1, 1, READS | WRITES, run_enable,
     "Bring a disabled entity back", "enable $alice",
     "A descendant that was disabled itself stays so."},
    {"copy", "E [Component.field=VALUE]... [as name] [--count N] [--enable] [--parent E] [--detach] "
     OUTSIDE_RULE, 1, ANY_NUMBER, READS | WRITES, run_copy,
     "Copy an entity and its descendants", "copy $tank Label.text=\"spare\" --enable",
     "The values are for the new root, which needs them if it has a unique key. --enable makes use "
     "of a disabled prefab. References into the subtree follow the copy, and --outside says what "
     "becomes of the others: by default they are kept."},
    {"pack", "E FILE", 2, 2, READS | USES_FILE, run_pack,
     "Write an entity and its descendants for another database", "pack $tank tank.parcel", NULL},
    {"unpack", "FILE [Component.field=VALUE]... [as name] [--enable] [--parent E] " OUTSIDE_RULE
     " [--allow-loss]", 1, ANY_NUMBER, READS | WRITES | USES_FILE, run_unpack,
     "Spawn what pack wrote", "unpack tank.parcel --outside clear as visitor",
     "Older revisions are converted, and a conversion that loses data needs --allow-loss. "
     "References that point out of the subtree are refused unless --outside says otherwise."},
    {"fence", "", 0, 0, WRITES, run_fence,
     "End the tick: update world matrices, trees and indexes", "fence", NULL},
    {"schema load", "FILE [--dry-run] [--allow-loss] [--merge]", 1, 1, OUTSIDE | USES_FILE,
     run_schema_load,
     "Make a JSON file the schema, migrating the data", "schema load world.json --dry-run",
     "The file is the whole schema, so what it leaves out is dropped; --merge keeps that. A step "
     "that loses data needs --allow-loss. --dry-run shows the plan and changes nothing."},
    {"schema save", "FILE", 1, 1, USES_FILE, run_schema_save,
     "Write the schema as a JSON file", "schema save world.json", NULL},
    {"schema history", "", 0, 0, 0, run_schema_history,
     "Every revision that each component has had", "schema history", NULL},
    {"schema header", "[--prefix NAME] [--client]", 0, 0, 0, run_schema_header,
     "A C header of structs and schema records", "schema header --prefix game",
     "It defines PREFIX_ids and PREFIX_register(). The prefix is schema unless one is given. "
     "--client gives a header for clients instead, which needs no other of Orrery's: the structs "
     "that are sent, and PREFIX_description for orr_decoder_create()."},
    {"schema wire", "FILE", 1, 1, USES_FILE, run_schema_wire,
     "Write the description that a client's decoder is made from", "schema wire world.wire",
     "It follows from the send rules, and changes with them or with a component that is sent."},
    {"hash", "", 0, 0, 0, run_hash,
     "A hash of the committed world", "hash", NULL},
    {"check", "", 0, 0, 0, run_check,
     "Verify the files, links, trees and indexes", "check", "Any problem makes it fail."},
    {"reindex", "COMPONENT", 1, 1, 0, run_reindex,
     "Pack a tree again, placing moved static entities", "reindex Position", NULL},
    {"backup", "FOLDER", 1, 1, USES_FILE, run_backup,
     "Copy the database into a new folder", "backup world-copy", NULL},
    {"dump", "FILE.sqlite", 1, 1, USES_FILE | OUTSIDE, run_dump,
     "Write the whole world as plain SQLite tables", "dump world.sqlite",
     "It has the schema and every entity, as this shell shows them. It replaces an older dump or "
     "an empty file, and no other."},
    {"load", "FILE", 1, 1, USES_FILE | WRITES | OUTSIDE, run_load,
     "Fill a new database from a dump, with the same ids", "load world.sqlite",
     "The dump brings its schema. A load that fails leaves the database empty."},
    {"diff", "FOLDER", 1, 1, USES_FILE | OUTSIDE, run_diff,
     "The changes since another database, such as a backup", "diff world-copy",
     "A row for each field, in order of entity. `before` is FOLDER's value, and `after` this "
     "database's."},
    {"retain", "[DURATION|none] [--bytes N]", 0, 1, 0, run_retain,
     "Set how much history is kept, or show it", "retain 7d --bytes 20GB",
     "A duration is like 90s, 15m, 1h or 7d, and replaces the whole setting. --bytes is a limit that "
     "comes before it. none keeps nothing or, with --bytes, as much as fits."},
    {"log", "[--from SEQUENCE] [--entity E] [--limit N]", 0, 0, 0, run_log,
     "The retained changes, oldest first", "log --entity $alice --limit 20",
     "A row for each field. Changes made in place have the sequence of the commit before their fence."},
    {"restore", "FOLDER [--sequence N] [--tick N] [--time T]", 1, 1, USES_FILE, run_restore,
     "Write the world as it was into a new folder", "restore before-exploit --sequence 41",
     "Give one moment. --sequence is everything before the next commit, --tick the start of that "
     "tick, and --time is like 2026-03-01T18:30:00Z."},
    {"compact", "", 0, 0, WRITES | OUTSIDE, run_compact,
     "Give unused disk space back", "compact", NULL},
    {"watch", "SECONDS COMMAND", 2, ANY_NUMBER, OUTSIDE, NULL,
     "Repeat a command on fresh data, until Ctrl-C", "watch 2 SELECT sum(gold) FROM Wallet",
     "A read-only shell refreshes before each round. It stops if the command fails, or if nothing "
     "reads its output any more."},
    {"timer", "on|off", 1, 1, 0, run_timer,
     "Show how long each command takes", "timer on", "The times go to standard error."},
    {"help", "[COMMAND]", 0, 2, DESCRIBES, NULL,
     "The commands, or the usage and an example of one", "help import", NULL},
    {"quit", "", 0, 0, 0, run_quit,
     "Leave the shell; so do exit and Ctrl-D", "quit", NULL},
    {0}};
/* clang-format on */
