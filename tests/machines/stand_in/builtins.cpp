// The stand-in NVRTC's libnvrtc-builtins, which need only be found.
extern "C" void stand_in_builtins() {}
