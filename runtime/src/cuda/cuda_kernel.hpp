#pragma once

#include "client/queue.hpp"
#include "cuda/driver.hpp"
#include "cuda/emit.hpp"

namespace cube::detail::cuda {

/// A kernel that is loaded into a context. It must not be running when it is destroyed.
class CudaKernel final : public Executable {
 public:
  CudaKernel(Context context, std::string_view architecture,
             std::shared_ptr<const ir::Kernel> kernel);
  CudaKernel(const CudaKernel&) = delete;
  CudaKernel& operator=(const CudaKernel&) = delete;
  ~CudaKernel() override;

  [[nodiscard]] Resources resources() const override { return resources_; }
  [[nodiscard]] const std::string& name() const { return kernel_->name; }
  [[nodiscard]] std::size_t check_count() const { return source_.checks.size(); }
  [[nodiscard]] std::string describe(std::size_t check, const FailureRecord& record) const;

  /// The context must be current. There is one of `records` for each check.
  void launch(Stream stream, const Launch& launch, FailureRecord* records) const;

 private:
  void load(const std::string& image);
  void reserve_stack(const std::string& image, std::uint32_t asked_depth);

  Context context_;
  std::shared_ptr<const ir::Kernel> kernel_;
  Source source_;
  bool starts_early_;
  Resources resources_;
  std::uint32_t call_limit_ = 0;
  Module module_ = nullptr;
  Function function_ = nullptr;
};

}  // namespace cube::detail::cuda
