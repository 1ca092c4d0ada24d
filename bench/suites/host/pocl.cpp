#include "pocl.hpp"

#include <fmt/format.h>

#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "peers.hpp"

#define OPENCL(name) opencl().find<decltype(name)>(#name)

namespace bench::host {
namespace {

const Library& opencl() {
  static const Library library("libOpenCL.so.1", "pocl-opencl-icd");
  return library;
}

void require_success(cl_int status) {
  if (status != CL_SUCCESS) throw cube::Error(fmt::format("OpenCL gives the error {}", status));
}

cl_device_id pocl_device() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  OPENCL(clGetPlatformIDs)(platforms.size(), platforms.data(), &count);
  for (cl_platform_id platform : std::span(platforms).first(count)) {
    std::array<char, 256> name{};
    OPENCL(clGetPlatformInfo)(platform, CL_PLATFORM_NAME, name.size(), name.data(), nullptr);
    if (std::string(name.data()) != "Portable Computing Language") continue;
    cl_device_id device = nullptr;
    require_success(OPENCL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
    return device;
  }
  throw cube::Error("PoCL was not found; install pocl-opencl-icd");
}

}  // namespace

// What it makes lasts as long as the process.
Work bind_pocl_launch(unsigned threads, const char* source, std::size_t groups,
                      std::size_t group_size, const std::vector<OpenClArgument>& arguments) {
  for (const char* name : {"POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"})
    setenv(name, std::to_string(threads).c_str(), 1);
  cl_device_id device = pocl_device();
  cl_context context = OPENCL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = OPENCL(clCreateCommandQueue)(context, device, 0, nullptr);
  cl_program program = OPENCL(clCreateProgramWithSource)(context, 1, &source, nullptr, nullptr);
  require_success(OPENCL(clBuildProgram)(program, 1, &device, "", nullptr, nullptr));
  cl_kernel kernel = OPENCL(clCreateKernel)(program, "run", nullptr);
  for (cl_uint index = 0; const OpenClArgument& argument : arguments) {
    if (const int* number = std::get_if<int>(&argument)) {
      require_success(OPENCL(clSetKernelArg)(kernel, index++, sizeof(int), number));
      continue;
    }
    const auto& items = std::get<cube::Slice<float>>(argument);
    cl_mem memory = OPENCL(clCreateBuffer)(context, CL_MEM_USE_HOST_PTR,
                                           items.len() * sizeof(float), pointer_to(items), nullptr);
    require_success(
        OPENCL(clSetKernelArg)(kernel, index++, sizeof(void*), static_cast<void*>(&memory)));
  }
  return [=, all = groups * group_size] {
    require_success(OPENCL(clEnqueueNDRangeKernel)(queue, kernel, 1, nullptr, &all, &group_size, 0,
                                                   nullptr, nullptr));
    require_success(OPENCL(clFinish)(queue));
  };
}

}  // namespace bench::host
#else
bench::Work bench::host::bind_pocl_launch(unsigned, const char*, std::size_t, std::size_t,
                                          const std::vector<OpenClArgument>&) {
  throw cube::Error("this program was built without OpenCL's headers; install opencl-c-headers");
}
#endif
