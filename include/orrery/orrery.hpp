/* Orrery for C++17: handles that free themselves, typed components, and lambdas.
 *
 * Calls. A method is the C function of the same name, whose comment gives its thread rule, its
 * statuses and how long its answers last. What has no method is reached through raw(), which each
 * handle has. A handle that is empty gives ORR_INVALID.
 *
 * Errors. A failure is an orr_status, as in C, so all is the same with -fno-exceptions.
 *
 * Lambdas. One returns nothing, or an orr_status. If it throws, it has failed with ORR_CANCELLED,
 * and the exception is thrown again once the C call has returned.
 *
 * What is in orr::detail may change in any release. */
#ifndef ORRERY_ORRERY_HPP
#define ORRERY_ORRERY_HPP

#if __cplusplus < 201703L
#error "orrery.hpp needs C++17. With an earlier standard, include orrery.h."
#endif

#include <orrery/cpp/batch.hpp>
#include <orrery/cpp/commands.hpp>
#include <orrery/cpp/component.hpp>
#include <orrery/cpp/database.hpp>
#include <orrery/cpp/handles.hpp>
#include <orrery/cpp/terms.hpp>
#include <orrery/cpp/txn.hpp>
#include <orrery/cpp/values.hpp>

#endif
