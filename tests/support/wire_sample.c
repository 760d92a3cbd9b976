#include "tests/support/wire_sample.h"

#include <inttypes.h>

/* A field's type is given as that of its scalars. */
#define PUT_FIELD(out, owner, member, scalar, scalars, stepping)                                   \
    wire_put(out, "'%s u8:%d u8:%d n:%zu n:%d n:%zu %s", #member, scalar, scalar,                  \
             offsetof(owner, member), scalars, sizeof(((owner *)0)->member) / (scalars), stepping)

void wire_sample_description(wire_writer *out)
{
    const char *exact = "u8:0";
    out->bits = 0;
    wire_put(out, "u8:%d u8:1 n:7 '(disabled) u8:0 n:0 n:0 n:0", 'S');
    wire_put(out, "'All u8:0 n:%zu n:0 n:13", sizeof(wire_all));
    PUT_FIELD(out, wire_all, flag, 1, 1, exact);
    PUT_FIELD(out, wire_all, i8, 2, 1, exact);
    PUT_FIELD(out, wire_all, i16, 3, 1, exact);
    PUT_FIELD(out, wire_all, i32, 4, 1, exact);
    PUT_FIELD(out, wire_all, i64, 5, 1, exact);
    PUT_FIELD(out, wire_all, u8, 6, 1, exact);
    PUT_FIELD(out, wire_all, u16, 7, 1, exact);
    PUT_FIELD(out, wire_all, u32, 8, 1, exact);
    PUT_FIELD(out, wire_all, u64, 9, 1, exact);
    PUT_FIELD(out, wire_all, f32, 10, 1, exact);
    PUT_FIELD(out, wire_all, words, 12, 2, exact);
    PUT_FIELD(out, wire_all, f64, 11, 1, exact);
    PUT_FIELD(out, wire_all, entity, 13, 1, exact);
    wire_put(out, "'Bag u8:1 n:%zu n:1000 n:2", sizeof(wire_item));
    PUT_FIELD(out, wire_item, kind, 7, 1, exact);
    PUT_FIELD(out, wire_item, weight, 10, 1, "u8:1 s:-2");
    wire_put(out, "'Blob u8:2 n:1 n:0x1000000 n:0");
    wire_put(out, "'Body u8:0 n:%zu n:0 n:2", sizeof(wire_body));
    wire_put(out, "'at u8:17 u8:10 n:0 n:3 n:4 u8:1 s:-7");
    PUT_FIELD(out, wire_body, height, 11, 1, "u8:1 s:1");
    wire_put(out, "'Health u8:0 n:%zu n:0 n:2", sizeof(wire_health));
    PUT_FIELD(out, wire_health, points, 4, 1, exact);
    PUT_FIELD(out, wire_health, most, 4, 1, exact);
    wire_put(out, "'Name u8:3 n:1 n:70000 n:0");
}

void wire_start_packet(wire_writer *out, uint32_t schema_hash, uint64_t tick)
{
    out->bits = 0;
    wire_put(out, "u8:%d u8:1 u32:%" PRIu32 " u32:%d n:%" PRIu64, 'P', schema_hash, WIRE_SESSION,
             tick);
}

const char *wire_sample_packet(size_t position)
{
    /* clang-format off */
    static const char *const packets[] = {
        "u16:3 g:1 10 id:5" OF_ALL "10 1 1 1 u8:-3 1 s:-300 1 s:70000 1 s:-5000000000 1 u8:200"
            " 1 n:60000 1 n:4000000000 1 n:0x123456789 1 f:1.5 1 'h\xc3\xa9 'sixsix 1 d:-2.25"
            " 1 id:0x200000009" OF_HEALTH "10 1 s:5 1 s:9 0"
        " g:1 10 id:0x100000006" OF_BAG "10 n:2 n:1 0 u5:4 u4:3 n:2 0 u5:31 f:nan"
            OF_BODY "10 1 0 u5:9 u9:1 u9:-2 u9:200 1 0 u5:0 0"
        " g:9 10 id:7" OF_DISABLED "10" OF_BLOB "10 'ab" OF_NAME "10 'a\xf0\x9f\x8e\xaf 0",

        "u16:3 g:1 0" OF_BODY "0 1 1 u5:2 u6:0 0" OF_HEALTH "0 1 s:6 0 0"
        " g:1 0" OF_BAG "11" OF_BODY "0 1 1 u5:3 u3:2 u3:-1 u3:1 1 0 u5:31 d:1e300 0"
        " g:9 0" OF_DISABLED "11" OF_NAME "10 n:0 0"
        " pad u8:2 n:1 n:6 n:3 u8:0x62 u8:0x63 u8:0",

        /* These are the first three bytes of "g:1 0" OF_NAME "10 'abc 0". */
        "u16:1 g:1 0" OF_NAME "10 'first 0 pad u8:2 n:1 n:6 n:0 g:1 0" OF_NAME "10 n:3 u8:0x61",

        "u16:4 g:1 10 id:7" OF_BLOB "10 'ab 0 g:1 11 g:2 10 id:5" OF_HEALTH "10 1 s:6 0 0"
        " g:40 10 id:8 0 pad u8:7 n:4 n:900 n:10 u32:0",

        "u16:0 u8:7 n:5 n:2 n:0 g:1 0" OF_BLOB "11 0",
    };
    /* clang-format on */
    return position < sizeof packets / sizeof packets[0] ? packets[position] : NULL;
}
