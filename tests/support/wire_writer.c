#include "tests/support/wire_writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Noreturn void give_up(const char *why, const char *word)
{
    fprintf(stderr, "wire_writer: %s%s\n", why, word);
    abort();
}

void wire_bits(wire_writer *out, uint64_t value, uint32_t count)
{
    if (out->bits + count > 8 * sizeof out->bytes) {
        give_up("the message is too long", "");
    }
    for (uint32_t at = 0; at < count; at++, out->bits++) {
        uint8_t *byte = &out->bytes[out->bits / 8];
        *byte = (uint8_t)((out->bits % 8 == 0 ? 0 : *byte) | (value >> at & 1) << out->bits % 8);
    }
}

void wire_bytes(wire_writer *out, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        wire_bits(out, ((const uint8_t *)bytes)[at], 8);
    }
}

static void put_number(wire_writer *out, uint64_t number)
{
    do {
        wire_bits(out, number, 7);
        number >>= 7;
        wire_bits(out, number != 0, 1);
    } while (number != 0);
}

static void put_padding(wire_writer *out)
{
    wire_bits(out, 0, (uint32_t)(8 * wire_size(out) - out->bits));
}

static void put_term(wire_writer *out, const char *term, const char *argument)
{
    const uint64_t number = strtoull(argument, NULL, 0);
    if (term[0] == 'u') {
        wire_bits(out, number, (uint32_t)strtoul(term + 1, NULL, 10));
    } else if (term[0] == 'n') {
        put_number(out, number);
    } else if (term[0] == 's') {
        put_number(out, number >> 63 ? ~(number << 1) : number << 1);
    } else if (term[0] == 'g') {
        const uint32_t top = 63 - (uint32_t)__builtin_clzll(number);
        wire_bits(out, (uint64_t)1 << top, top + 1);
        wire_bits(out, number, top);
    } else if (term[0] == 'i') {
        put_number(out, number & UINT32_MAX);
        put_number(out, number >> 32);
    } else if (term[0] == 'f') {
        wire_bytes(out, &(float){strtof(argument, NULL)}, sizeof(float));
    } else if (term[0] == 'd') {
        wire_bytes(out, &(double){strtod(argument, NULL)}, sizeof(double));
    } else {
        give_up("no such term: ", term);
    }
}

static void put_word(wire_writer *out, const char *word)
{
    if (word[0] == '\'') {
        put_number(out, strlen(word + 1));
        wire_bytes(out, word + 1, strlen(word + 1));
    } else if (strcmp(word, "pad") == 0) {
        put_padding(out);
    } else if (strchr(word, ':') != NULL) {
        put_term(out, word, strchr(word, ':') + 1);
    } else if (word[strspn(word, "01")] == '\0') {
        for (; *word != '\0'; word++) {
            wire_bits(out, *word == '1', 1);
        }
    } else {
        give_up("no such word: ", word);
    }
}

void wire_put(wire_writer *out, const char *format, ...)
{
    char text[2048], *rest;
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if ((size_t)length >= sizeof text) {
        give_up("too many words: ", format);
    }
    for (char *word = strtok_r(text, " ", &rest); word != NULL; word = strtok_r(NULL, " ", &rest)) {
        put_word(out, word);
    }
}

uint32_t wire_crc(const void *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t at = 0; at < size; at++) {
        crc ^= ((const uint8_t *)bytes)[at];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
        }
    }
    return ~crc;
}

uint32_t wire_seal(wire_writer *out)
{
    put_padding(out);
    const uint32_t check = wire_crc(out->bytes, wire_size(out));
    wire_bits(out, check, 32);
    return check;
}
