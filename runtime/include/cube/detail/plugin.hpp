// What the headers need to know about the plugin, and how they behave without it.
#pragma once

#if __has_attribute(cube_plugin)
#define CUBE_DETAIL_HAS_PLUGIN 1
#elif defined(__clang__)
// Editors and linters load no plugin, and should not flag every [[cube::kernel]].
#pragma clang diagnostic ignored "-Wunknown-attributes"
#else
#pragma GCC diagnostic ignored "-Wattributes"
#endif

namespace cube::detail {

#ifdef CUBE_DETAIL_HAS_PLUGIN
inline void require_plugin() {}
#else
// Fails the build only when code is generated, so that editors stay quiet.
[[gnu::error(
    "this file launches a Cube kernel: compile it with cubecc, or with clang++ "
    "-fplugin=libcube_plugin.so (in CMake: cube_enable(<target>))")]] void
require_plugin();
#endif

/// The host body of every built-in. Throws `Error`.
[[noreturn]] void device_only(const char* name);

}  // namespace cube::detail
