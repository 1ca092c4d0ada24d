#include "cpu/shadow.hpp"

#include <algorithm>
#include <span>
#include <tuple>

#include "cpu/state.hpp"

namespace cube::detail::cpu {
namespace {

using Kind = Access::Kind;

/// Shorter lists of accesses are not worth thinning out.
constexpr std::size_t short_list = 32;
/// Of other clusters than the one that is running, this many accesses of a kind are kept. One
/// would do, but for kernels that order some cubes and not others through atomics.
constexpr std::size_t max_foreign_accesses = 8;

bool clashes(Kind earlier, Kind later) {
  switch (later) {
    case Kind::Write: return true;
    case Kind::Rewrite:
    case Kind::Read: return earlier == Kind::AtomicWrite;
    case Kind::AtomicWrite: return earlier == Kind::Read || earlier == Kind::Rewrite;
    case Kind::AtomicRead: break;
  }
  return false;
}

}  // namespace

const Access* Shadow::Granule::find_race(std::uint16_t bytes, Kind kind, const Unit& unit,
                                         bool through_fence) const {
  const auto later = std::span(accesses).subspan(writes);
  const auto is_seen = [&](const Access& access) {
    const Progress progress = unit.progress_of(access.stamp.agent);
    const bool needs_fence =
        through_fence && access.kind != Kind::Read && access.kind != Kind::AtomicRead;
    return (needs_fence ? progress.fenced : progress.done) >= access.stamp.time;
  };
  for (const Access& write : std::span(accesses).first(kind == Kind::Rewrite ? 0 : writes)) {
    unsigned unseen = write.bytes & bytes;
    if (unseen == 0 || is_seen(write)) continue;
    // To read the value, it is enough to have seen anyone write it.
    for (auto other = later.rbegin(); other != later.rend() && kind != Kind::Write; ++other) {
      if (other->kind == Kind::Rewrite && is_seen(*other)) unseen &= ~unsigned{other->bytes};
      if (unseen == 0) break;
    }
    if (unseen != 0) return &write;
  }
  const bool changes = kind == Kind::Write || kind == Kind::AtomicWrite;
  const unsigned suspects =
      (changes ? plain_bytes : 0) | (kind == Kind::AtomicWrite ? 0 : atomic_bytes);
  if ((suspects & bytes) == 0 || kind == Kind::AtomicRead) return nullptr;
  const auto race = std::ranges::find_if(later, [&](const Access& other) {
    return (other.bytes & bytes) != 0 && clashes(other.kind, kind) && !is_seen(other);
  });
  return race == later.end() ? nullptr : &*race;
}

void Shadow::Granule::record(Access access) {
  if (access.kind == Kind::Write) {
    for (Access& other : accesses) other.bytes &= ~access.bytes;
    std::erase_if(accesses, [](const Access& other) { return other.bytes == 0; });
    plain_bytes &= ~access.bytes;
    atomic_bytes &= ~access.bytes;
    accesses.insert(accesses.begin(), access);
    writes = static_cast<std::uint16_t>(std::ranges::count(accesses, Kind::Write, &Access::kind));
    return;
  }
  (access.kind == Kind::AtomicWrite ? atomic_bytes : plain_bytes) |= access.bytes;
  if (!accesses.empty()) {
    Access& last = accesses.back();
    if (last.stamp == access.stamp && last.kind == access.kind &&
        last.instruction == access.instruction) {
      last.bytes |= access.bytes;
      return;
    }
  }
  if (accesses.size() == accesses.capacity() && accesses.size() >= short_list) thin_out();
  accesses.push_back(access);
}

/// Whoever has seen an agent's latest access has seen its earlier ones, so those can go.
void Shadow::Granule::thin_out() {
  const std::uint32_t running = accesses.back().stamp.agent.cluster;
  const auto identity = [](const Access& access) {
    return std::tuple(access.kind, access.bytes, access.stamp.agent.cluster,
                      access.stamp.agent.number);
  };
  const auto later = std::span(accesses).subspan(writes);
  std::ranges::sort(later, {}, [&](const Access& access) {
    return std::tuple(identity(access), ~access.stamp.time, access.instruction);
  });
  std::size_t kept = writes;
  std::size_t foreign = 0;
  Access before{.kind = Kind::Write};
  for (const Access access : later) {
    if (access.kind != before.kind || access.bytes != before.bytes) foreign = 0;
    const bool is_repeated = identity(access) == identity(before);
    before = access;
    if (is_repeated || (access.stamp.agent.cluster != running && ++foreign > max_foreign_accesses))
      continue;
    accesses[kept++] = access;
  }
  accesses.resize(kept);
  accesses.reserve(2 * kept);
}

Shadow::Granule& Shadow::granule_at(std::uint64_t address) {
  const std::uint64_t number = address / granule_bytes / page_granules;
  if (last_page_ == nullptr || number != last_page_number_) {
    std::unique_ptr<Page>& page = pages_[number];
    if (page == nullptr) page = std::make_unique<Page>();
    last_page_number_ = number;
    last_page_ = page.get();
  }
  return (*last_page_)[address / granule_bytes % page_granules];
}

template <class Visit>
void Shadow::for_each_granule(std::uint64_t address, std::uint64_t size, const Visit& visit) {
  for (const std::uint64_t end = address + size; address < end;) {
    const std::uint64_t first = address % granule_bytes;
    const std::uint64_t count = std::min(granule_bytes - first, end - address);
    if (visit(granule_at(address), static_cast<std::uint16_t>(((1U << count) - 1) << first)))
      return;
    address += count;
  }
}

const Access* Shadow::find_race(std::uint64_t address, std::uint64_t size, Kind kind,
                                const Unit& unit, bool through_fence) {
  const Access* race = nullptr;
  for_each_granule(address, size, [&](const Granule& granule, std::uint16_t bytes) {
    race = granule.find_race(bytes, kind, unit, through_fence);
    return race != nullptr;
  });
  return race;
}

void Shadow::record(std::uint64_t address, std::uint64_t size, Access access) {
  for_each_granule(address, size, [&](Granule& granule, std::uint16_t bytes) {
    access.bytes = bytes;
    granule.record(access);
    return false;
  });
}

void Shadow::forget(std::uint64_t address, std::uint64_t size, Kind kind) {
  for_each_granule(address, size, [&](Granule& granule, std::uint16_t bytes) {
    std::erase_if(granule.accesses, [&](const Access& access) {
      return access.kind == kind && access.bytes == bytes;
    });
    return false;
  });
}

void Shadow::clear() {
  for (const auto& [number, page] : pages_) {
    for (Granule& granule : *page) {
      granule.accesses.clear();
      granule.writes = granule.plain_bytes = granule.atomic_bytes = 0;
    }
  }
}

}  // namespace cube::detail::cpu
