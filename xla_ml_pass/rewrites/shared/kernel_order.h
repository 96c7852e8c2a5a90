// The kernels of a module that XLA's passes have lowered. Their order starts as
// XLA's scheduler would have it, and a rewrite moves one kernel, or repeats it.

#ifndef XLA_ML_PASS_REWRITES_SHARED_KERNEL_ORDER_H_
#define XLA_ML_PASS_REWRITES_SHARED_KERNEL_ORDER_H_

#include <list>
#include <map>

#include "xla/hlo/analysis/alias_info.h"
#include "xla/hlo/analysis/hlo_alias_analysis.h"
#include "xla_ml_pass/analysis/instructions.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// The others only name buffers, so where they stand does not matter.
bool IsKernel(const Instruction* x);

// One computation's kernels in order, with the life of each buffer.
class KernelSequence {
 public:
  KernelSequence(const Instructions& scheduled,
                 const xla::HloAliasAnalysis& aliases);

  // The one that a site of KernelOrder's lies in.
  static KernelSequence& Of(const Site& site) {
    return *std::any_cast<KernelSequence*>(site.details);
  }

  double peak() const { return *absl::c_max_element(live_); }
  void AddSites(double most_bytes, std::vector<Site>& sites);

  int64_t Place(const Instruction* x) const;
  // The first place that a kernel could have or, for `users`, one past the
  // last.
  int64_t Bound(Instruction* x, bool users) const;

  // Between two kernels that use a result.
  struct Gap {
    int64_t from = 0, to = 0;
  };
  Gap LongestGap(Instruction* x) const;

  // Whether each of its buffers holds one value, and so is never overwritten.
  bool IsWrittenOnce(const Instruction* x) const;
  // Whether its first buffer is free again before the computation ends.
  bool IsTemporary(const Instruction* x) const;

  // Changes wait until all kernels are decided, so that each is judged in the
  // same order. They are then made by phase, and within one by `rank`.
  enum Phase { kRepeating, kAdvancing, kDelaying };
  absl::Status Defer(Phase phase, int64_t rank,
                     std::function<absl::Status()> change);
  absl::Status MoveBeside(Instruction* x, bool users);
  void Insert(int64_t place, Instruction* x);

  absl::Status Hold();

 private:
  struct Life {
    int64_t first, last;
    double bytes;
  };

  int64_t size() const { return kernels_.size(); }
  absl::flat_hash_set<const xla::HloBuffer*> BuffersOf(
      const Instruction* x) const;
  void Use(const Instruction* x, int64_t place);
  Buffers Describe(Instruction* x, double most_bytes) const;

  const xla::HloAliasAnalysis& aliases_;
  Instructions kernels_;
  absl::flat_hash_map<const xla::HloBuffer*, Life> lives_;
  std::vector<double> live_;  // Bytes, while each kernel runs.
  std::map<std::pair<Phase, int64_t>, std::function<absl::Status()>> changes_;
};

class KernelOrder {
 public:
  // `lowered` must outlive the result.
  static absl::StatusOr<std::unique_ptr<KernelOrder>> Of(
      xla::HloModule& lowered);

  // One for each kernel that can move, in their order.
  const std::vector<Site>& sites() const { return sites_; }

  // Makes the deferred changes. XLA's back end schedules afresh, so control
  // dependencies hold the new order.
  absl::Status Hold();

 private:
  const xla::AliasInfo aliasing_ = {};
  std::unique_ptr<xla::HloAliasAnalysis> aliases_;
  std::list<KernelSequence> sequences_;
  std::vector<Site> sites_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_KERNEL_ORDER_H_
