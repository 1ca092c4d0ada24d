#include "clients.hpp"

#include <bit>
#include <map>
#include <utility>

#include "client/environment.hpp"
#include "client/queue.hpp"
#include "cube/client/error.hpp"

namespace cube::detail::python {
namespace {

struct Clients {
  std::map<int, Client> gpus;
  std::map<std::string, Client> hosts;
  std::optional<std::string> failure;
};

/// Never destroyed: tensors and daemon threads may outlive the interpreter.
Clients* clients = new Clients;
thread_local std::string host_device;

std::string default_host_device() {
  const std::string_view named = environment("CUBE_DEVICE");
  return named.empty() || named.starts_with("cuda") ? "host" : std::string(named);
}

const Client& host_client() {
  auto found = clients->hosts.find(host_device);
  if (found == clients->hosts.end()) {
    const Client client = Client::open(host_device.empty() ? default_host_device() : host_device);
    found = clients->hosts.emplace(host_device, client).first;
  }
  return found->second;
}

}  // namespace

Client client_on(int gpu, StreamNumber stream) {
  if (gpu < 0) return host_client();
  auto found = clients->gpus.find(gpu);
  if (found == clients->gpus.end())
    found = clients->gpus.emplace(gpu, Client::open("cuda:" + std::to_string(gpu))).first;
  return found->second.on_stream(std::bit_cast<void*>(stream));
}

bool is_host_client_open() { return clients->hosts.contains(host_device); }

std::string exchange_host_device(std::string name) {
  return std::exchange(host_device, std::move(name));
}

void report_later(const std::string& failure) {
  // A pool ends its workers with a signal, and would deliver their results as if nothing had
  // failed.
  const Reference parent =
      checked(PyObject_CallNoArgs(imported("multiprocessing", "parent_process").get()));
  if (parent.get() != Py_None) throw Error(failure);
  if (!clients->failure) clients->failure = failure;
}

void throw_known_failure() {
  if (clients->failure) throw Error(*std::exchange(clients->failure, std::nullopt));
  for (const auto& [index, client] : clients->gpus) {
    if (const auto failure = client.__cube_queue().device().take_borrowed_failure())
      throw Error(*failure);
  }
}

void sync_all() {
  const std::map<int, Client> gpus = clients->gpus;
  {
    const WithoutGil released;
    for (const auto& [index, client] : gpus) client.__cube_queue().device().sync_borrowed();
  }
  throw_known_failure();
}

void forget_clients() { clients = new Clients; }

}  // namespace cube::detail::python
