// The list of devices. Nothing else beneath them includes their headers.
#include "client/devices.hpp"

#include <fmt/format.h>

#include <charconv>

#include "cpu/cpu_device.hpp"
#include "cube/client/error.hpp"
#include "cuda/cuda_device.hpp"
#include "host/host_device.hpp"

namespace cube::detail {
namespace {

std::optional<unsigned> number_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return std::nullopt;
  unsigned number = 0;
  const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), number);
  return error == std::errc{} && end == name.end() ? std::optional(number) : std::nullopt;
}

/// The instruction set in "host:avx2". It is empty for "host".
std::optional<std::string_view> host_set(std::string_view name) {
  if (name == "host") return "";
  return name.starts_with("host:") ? std::optional(name.substr(5)) : std::nullopt;
}

}  // namespace

std::shared_ptr<Device> open_device(std::string_view name, std::string_view origin) {
  if (name == "cpu") return open_cpu_device(find_target("sm_90"));
  if (name.starts_with("cpu:sm_")) return open_cpu_device(find_target(name.substr(4)));
  if (const auto set = host_set(name)) return open_host_device(*set);
  if (name == "cuda") return open_cuda_device(0);
  if (const auto index = number_after("cuda:", name)) return open_cuda_device(*index);
  throw Error(fmt::format("unknown device '{}'{}: expected cpu, cpu:sm_NN, cuda, cuda:N or host",
                          name, origin));
}

std::shared_ptr<const Target> find_target(std::string_view name) {
  const auto set = host_set(name);
  return set ? find_host_target(*set) : find_cuda_target(name);
}

std::shared_ptr<Device> open_first_gpu() { return open_cuda_device(0); }
unsigned count_gpus() { return cuda_device_count(); }

}  // namespace cube::detail
