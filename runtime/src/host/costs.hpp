#pragma once

#include "host/layout.hpp"

namespace cube::detail::host {

/// Roughly how long a cube takes in such gangs, for comparing their widths. It leaves aside the
/// layout's own `divergence`. `neighbours` is that of any gang of several units.
///
/// Vectors are not always faster: a gather costs more than its loads, and a gang goes round a loop
/// as often as its slowest unit.
double cost_of_cube(const Layout& layout, const Divergence& divergence,
                    const Divergence& neighbours);

}  // namespace cube::detail::host
