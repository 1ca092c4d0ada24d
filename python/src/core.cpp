// The extension module `cube._core`. `_core.pyi` describes each function.
#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "client/disk_cache.hpp"
#include "clients.hpp"
#include "cuda/nvrtc.hpp"
#include "python_call.hpp"

namespace cube::detail::python {
namespace {

constexpr const char* module_capsule = "cube.module";
constexpr std::uint32_t cached_module_format = 1;

template <class... Targets>
void parse(PyObject* arguments, const char* format, Targets*... targets) {
  if (PyArg_ParseTuple(arguments, format, targets...) == 0) throw PythonError();
}

struct BoundEntry {
  Signature signature;
  Entry entry;
};

PyObject* call_entry(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                     PyObject* keywords) {
  return guarded([&] {
    throw_known_failure();
    const auto& bound = *static_cast<const BoundEntry*>(PyCapsule_GetPointer(self, nullptr));
    PythonCall call(bound.signature, arguments, count, keywords);
    return shared(to_python(bound.entry(call)));
  });
}

Reference bind(PyObject* arguments) {
  PyObject *capsule = nullptr, *parameters = nullptr;
  const char* name = nullptr;
  int index = 0, is_kernel = 0, needs_client = 0;
  parse(arguments, "OisppO", &capsule, &index, &name, &is_kernel, &needs_client, &parameters);
  const auto* module = static_cast<const Module*>(PyCapsule_GetPointer(capsule, module_capsule));
  if (module == nullptr) throw PythonError();
  auto bound = std::make_unique<BoundEntry>(
      BoundEntry{{.name = name, .is_kernel = is_kernel != 0, .needs_client = needs_client != 0},
                 module->entries[index]});
  for (Py_ssize_t i = 0; i < PyList_Size(parameters); ++i) {
    int has_default = 0, is_comptime = 0;
    parse(PyList_GetItem(parameters, i), "spp", &name, &has_default, &is_comptime);
    bound->signature.parameters.push_back({name, has_default != 0, is_comptime != 0});
  }
  static PyMethodDef definition{
      "entry", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_entry)),
      METH_FASTCALL | METH_KEYWORDS, nullptr};
  const Reference self = checked(PyCapsule_New(bound.release(), nullptr, [](PyObject* owner) {
    delete static_cast<BoundEntry*>(PyCapsule_GetPointer(owner, nullptr));
  }));
  return checked(PyCFunction_NewEx(&definition, self.get(), nullptr));
}

Reference open_library(PyObject* arguments) {
  const char* path = nullptr;
  parse(arguments, "y", &path);
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  auto* module = static_cast<Module*>(library ? dlsym(library, "cube_python_module") : nullptr);
  if (module == nullptr) throw Error(fmt::format("cannot load a module: {}", dlerror()));
  return checked(
      Py_BuildValue("Ns", PyCapsule_New(module, module_capsule, nullptr), module->description));
}

/// Unlike a temporary file, it can be loaded where those may hold no code.
Reference memory_file(PyObject* arguments) {
  const char* bytes = nullptr;
  Py_ssize_t size = 0;
  parse(arguments, "y#", &bytes, &size);
  const std::string path = fmt::format("/proc/self/fd/{}", memfd_create("cube", MFD_CLOEXEC));
  if (!std::ofstream(path).write(bytes, size).flush())
    throw std::system_error(errno, std::generic_category(), "cannot hold a module in memory");
  return string_of(path);
}

Reference load_cached(PyObject* arguments) {
  const char* key = nullptr;
  parse(arguments, "s", &key);
  const auto entry = DiskCache::from_environment().load(DiskCache::name_for(key, "module"));
  if (!entry || entry->producer != cached_module_format) return shared(Py_None);
  return checked(PyBytes_FromStringAndSize(entry->content.data(), std::ssize(entry->content)));
}

Reference store_cached(PyObject* arguments) {
  const char *key = nullptr, *bytes = nullptr;
  Py_ssize_t size = 0;
  parse(arguments, "sy#", &key, &bytes, &size);
  DiskCache::from_environment().store(DiskCache::name_for(key, "module"),
                                      {cached_module_format, std::string(bytes, size)});
  return shared(Py_None);
}

Reference dtype_of(PyObject* arguments) {
  PyObject* object = nullptr;
  parse(arguments, "O", &object);
  const Library* library = library_of(object);
  if (library == nullptr) return shared(Py_None);
  return string_of(name_of(import_tensor(*library, object).type));
}

Reference export_tensor(PyObject* arguments) {
  PyObject* holder = nullptr;
  int is_versioned = 0;
  parse(arguments, "Op", &holder, &is_versioned);
  return to_dlpack(holder, is_versioned != 0);
}

Reference use_host_device(PyObject* arguments) {
  const char* name = nullptr;
  parse(arguments, "s", &name);
  return string_of(exchange_host_device(name));
}

Reference prepare(PyObject* arguments) {
  PyObject* work = nullptr;
  parse(arguments, "O", &work);
  {
    std::optional<WithoutGil> while_waiting;
    // A preparation is the thread's, whichever device starts it.
    Client::open("cpu").prepare([&] {
      checked(PyObject_CallNoArgs(work));
      while_waiting.emplace();
    });
  }
  return shared(Py_None);
}

Reference add_nvrtc_folder(PyObject* arguments) {
  const char* folder = nullptr;
  parse(arguments, "y", &folder);
  cuda::extra_nvrtc_folders().emplace_back(folder);
  return shared(Py_None);
}

/// Python ignores what its own exit handlers raise.
void fail_at_exit() {
  Py_AtExit([] {
    std::fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
  });
}

template <void (*Action)()>
Reference perform(PyObject* /*arguments*/) {
  Action();
  return shared(Py_None);
}

template <Reference (*Function)(PyObject*)>
constexpr PyMethodDef method(const char* name) {
  const PyCFunction call = [](PyObject* /*module*/, PyObject* arguments) {
    return guarded([&] { return Function(arguments); });
  };
  return {name, call, METH_VARARGS, nullptr};
}

PyMethodDef methods[]{method<bind>("bind"),
                      method<open_library>("open_library"),
                      method<memory_file>("memory_file"),
                      method<load_cached>("load_cached"),
                      method<store_cached>("store_cached"),
                      method<dtype_of>("dtype_of"),
                      method<export_tensor>("export_tensor"),
                      method<use_host_device>("use_host_device"),
                      method<prepare>("prepare"),
                      method<add_nvrtc_folder>("add_nvrtc_folder"),
                      method<perform<sync_all>>("sync"),
                      method<perform<throw_known_failure>>("raise_known_failure"),
                      method<perform<forget_clients>>("forget_clients"),
                      method<perform<fail_at_exit>>("fail_at_exit"),
                      {}};

PyModuleDef definition{PyModuleDef_HEAD_INIT, "cube._core", nullptr, -1, methods};

}  // namespace
}  // namespace cube::detail::python

PyMODINIT_FUNC PyInit__core() {
  using namespace cube::detail::python;
  return guarded([] {
    Reference module = checked(PyModule_Create(&definition));
    if (PyModule_AddStringConstant(module.get(), "__version__", CUBE_VERSION) != 0)
      throw PythonError();
    return module;
  });
}
