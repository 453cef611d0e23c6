// What the broker does with each call that the filter sends it.
#pragma once

#include "cheri/process/call_table.h"
#include "src/broker_call.h"

namespace cheri::process {

/// Asks the filter's table why the call came, and decides it. Throws `Errno` or `Fault`.
Answer handle(BrokerCall &call);

// In copied_calls.cpp.

/// The calls that the gate's rows make on copies of their arguments.
std::vector<uint32_t> copiedCalls();
/// For one of those. The broker makes the call, and copies its results back.
Result runOnCopies(BrokerCall &call);
/// The calls that the gate knows only in a more general form.
Result changeFile(BrokerCall &call);
Result changeTimes(BrokerCall &call);

// In sending_calls.cpp.

Result sendTo(BrokerCall &call);
Result sendMessage(BrokerCall &call);
Result sendMessages(BrokerCall &call);
/// `write` or `writev`, on 1 or 2.
Answer writeStandardStream(BrokerCall &call);

// In defaults.cpp.

/// Whether a rule may allow this request of `ioctl`.
bool isKnownRequest(uint32_t request);

} // namespace cheri::process
