// The std.twins test looks at what the plugin generates for this kernel.
#include <cube/std.hpp>

[[cube::kernel]] void move_line(const cube::ViewMut<cube::Line<float>>& view) {
  const auto part = view.slice_mut(1, 2);
  cube::ErasedViewMut(part).write_line(0, part.read_checked(1));
}

void launch_it(const cube::Client& client, const cube::Array<cube::Line<float>>& lines) {
  cube::launch<move_line>(client, 1, 1, lines);
}
