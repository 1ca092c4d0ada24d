#include "chart.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace bench {
namespace {

// In pixels.
constexpr int names_width = 350;
constexpr int peers_bar = 300;
constexpr int row_height = 18;
constexpr int heading_height = 30;
/// Longer bars are cut short, so that the others can be told apart.
constexpr double longest_ratio = 1.3;

}  // namespace

std::string chart_of(std::span<const Row> rows) {
  std::string bars;
  int top = heading_height;
  for (const Row& row : rows) {
    const double ratio = row.peer_us / row.ours_us;
    bars += fmt::format(
        R"(<text x="8" y="{0}">{1}</text><rect x="{2}" y="{3}" width="{4:.0f}" height="13" fill="#3b78b5"/>)"
        R"(<text x="{5}" y="{0}" fill="white">{6:.2f}</text>)"
        "\n",
        top + 11, row.name, names_width, top, peers_bar * std::min(ratio, longest_ratio),
        names_width + 4, ratio);
    top += row_height;
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
{2}<line x1="{3}" x2="{3}" y1="22" y2="{1}" stroke="black"/>
<text x="{3}" y="16" text-anchor="middle">The peer's speed</text>
</svg>
)",
      names_width + peers_bar * longest_ratio + 10, top + 4, bars, names_width + peers_bar);
}

}  // namespace bench
