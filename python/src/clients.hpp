// The clients that all modules share, and the failures that no one has been told of yet.
// Every function here needs the GIL.
#pragma once

#include <string>

#include "libraries.hpp"

namespace cube::detail::python {

/// For a `gpu` of -1, that of this thread's device for host memory.
Client client_on(int gpu, StreamNumber stream);

bool is_host_client_open();

/// Sets that device, and gives the one before. An empty name stands for the process's default.
std::string exchange_host_device(std::string name);

/// Keeps a failed check for the next call, or throws it where there may be none.
void report_later(const std::string& failure);
/// Throws the first failure that is known by now. It does not wait.
void throw_known_failure();
void sync_all();

/// In the child of a `fork`, which has none of the clients' threads and contexts.
void forget_clients();

}  // namespace cube::detail::python
