#ifndef XLA_ML_PASS_SITES_KERNEL_ORDER_H_
#define XLA_ML_PASS_SITES_KERNEL_ORDER_H_

#include <memory>
#include <vector>

#include "xla_ml_pass/sites/site.h"

namespace xla_ml {

// The kernels of a module that XLA's passes have lowered, as sites. Their order
// starts as XLA's scheduler would have it, and each choice moves one kernel, or
// repeats it.
class KernelOrder {
 public:
  // `lowered` must outlive the result.
  static absl::StatusOr<std::unique_ptr<KernelOrder>> Of(
      xla::HloModule& lowered);

  virtual ~KernelOrder() = default;

  virtual std::vector<Site> Sites() = 0;

  // Carries out the choices that were applied. XLA's back end schedules afresh,
  // so control dependencies hold the new order.
  virtual absl::Status Hold() = 0;
};

// What XLA's buffer assignment gives a lowered module for temporaries. It
// generates no code, and leaves the module as it was.
absl::StatusOr<int64_t> TemporaryBytes(xla::HloModule& lowered);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SITES_KERNEL_ORDER_H_
