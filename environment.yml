# All that builds Cube and runs it on a GPU, with no root. docs/install.md has the commands.
name: cube
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The plugin is built against the headers of the clang that loads it.
  - clangxx 21.*
  - clangdev 21.*
  - llvmdev 21.*
  # Programs then run on RHEL 8 and later. On Arm, this is sysroot_linux-aarch64.
  - sysroot_linux-64 2.28.*
  - ccache
  - cmake >=3.25
  - ninja
  - fmt
  - nlohmann_json
  - xxhash
  # The solver takes the newest that suits this machine's driver.
  - cuda-nvrtc >=12.4,<14
