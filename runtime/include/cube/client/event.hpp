#pragma once

#include <memory>
#include <utility>

namespace cube {
namespace detail {

class Marker;

}  // namespace detail

/// A point in the work of one stream, from `Client::record`. Copies share it.
class Event {
 public:
  /// Whether the work before it has finished.
  [[nodiscard]] bool is_done() const;
  /// Waits for the work before it. Failed checks are left for `Client::sync`.
  void sync() const;
  /// Waits for both events, which are of one device, and gives the device's time between them.
  [[nodiscard]] double seconds_since(const Event& start) const;

 private:
  friend class Client;
  explicit Event(std::shared_ptr<const detail::Marker> marker) : marker_(std::move(marker)) {}

  std::shared_ptr<const detail::Marker> marker_;
};

}  // namespace cube
