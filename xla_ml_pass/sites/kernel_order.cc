#include "xla_ml_pass/sites/kernel_order.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/analysis/alias_info.h"
#include "xla/hlo/analysis/hlo_alias_analysis.h"
#include "xla/hlo/transforms/simplifiers/hlo_memory_scheduler.h"
#include "xla/service/buffer_assignment.h"
#include "xla_ml_pass/sites/builders.h"

namespace xla_ml {
namespace {

constexpr int64_t kBufferAlignment = 64;
// Moving a kernel takes time in proportion to its computation.
constexpr size_t kLongestSequence = 4000;

int64_t BufferBytes(const xla::BufferValue& buffer) {
  return xla::ShapeUtil::ByteSizeOf(buffer.shape(), sizeof(void*));
}

absl::StatusOr<xla::HloSchedule> Schedule(xla::HloModule& module) {
  if (module.has_schedule()) return module.schedule();
  const xla::AliasInfo aliasing;
  if (module.config().debug_options().xla_cpu_scheduler_type() ==
      xla::DebugOptions::CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED) {
    return ScheduleModule(&module,
                          xla::DFSMemoryScheduler(&aliasing, BufferBytes));
  }
  return ScheduleModule(&module, xla::BFScheduler(&aliasing, BufferBytes));
}

// The others only name buffers, so where they stand does not matter.
bool IsKernel(const Instruction* x) {
  return !xla::HloPredicateIsOp<Op::kAddDependency, Op::kAfterAll, Op::kBitcast,
                                Op::kConstant, Op::kGetTupleElement,
                                Op::kParameter, Op::kTuple>(x);
}

// The nearest kernels that must run before `x`, or after it.
absl::flat_hash_set<Instruction*> Neighbours(Instruction* x, bool after) {
  absl::flat_hash_set<Instruction*> kernels, seen;
  for (Instructions open = {x}; !open.empty();) {
    const Instruction* from = open.back();
    open.pop_back();
    const auto reach = [&](const auto& others) {
      for (Instruction* other : others) {
        if (!seen.insert(other).second) continue;
        IsKernel(other) ? void(kernels.insert(other)) : open.push_back(other);
      }
    };
    after ? reach(from->users()) : reach(from->operands());
    reach(after ? from->control_successors() : from->control_predecessors());
  }
  return kernels;
}

// One computation's kernels in order, with the life of each buffer.
class Sequence {
 public:
  Sequence(const Instructions& scheduled, const xla::HloAliasAnalysis& aliases)
      : aliases_(aliases) {
    absl::c_copy_if(scheduled, std::back_inserter(kernels_), IsKernel);
    for (const Instruction* x : scheduled) {
      if (x->opcode() != Op::kParameter && !x->IsConstant()) continue;
      for (const xla::HloBuffer* buffer : BuffersOf(x))
        lives_[buffer] = {0, kernels_.size(), 0};
    }
    for (size_t i = 0; i < kernels_.size(); ++i) {
      Use(kernels_[i], i);
      for (const Instruction* operand : kernels_[i]->operands())
        Use(operand, i);
    }
    Use(scheduled[0]->parent()->root_instruction(), kernels_.size());
    live_.resize(kernels_.size() + 2);
    for (const auto& [buffer, life] : lives_) {
      live_[life.first] += life.bytes;
      live_[life.last + 1] -= life.bytes;
    }
    absl::c_partial_sum(live_, live_.begin());
  }

  double peak() const { return *absl::c_max_element(live_); }

  void AddSites(double most_bytes, std::vector<Site>& sites) {
    if (kernels_.size() < 3 || kernels_.size() > kLongestSequence) return;
    for (Instruction* x : kernels_) {
      if (x->HasSideEffect()) continue;
      const auto mark = [x](Instructions& marked) {
        return [x, &marked] {
          marked.push_back(x);
          return absl::OkStatus();
        };
      };
      Site site{x,
                {x},
                {{"run-early", mark(early_), {}, true},
                 {"run-late", mark(late_), {}, true}},
                static_cast<double>(kernels_.size()),
                Describe(x, most_bytes)};
      if (CanRepeat(x))
        site.choices.push_back({"run-again", mark(again_), {}, true});
      sites.push_back(std::move(site));
    }
  }

  absl::Status Hold() {
    const Instructions before = kernels_;
    // From the last, so that a kernel's repeated users count as its users.
    for (auto x = again_.rbegin(); x != again_.rend(); ++x)
      ABSL_RETURN_IF_ERROR(Repeat(*x));
    for (Instruction* x : early_) MoveBeside(x, /*users=*/false);
    for (auto x = late_.rbegin(); x != late_.rend(); ++x)
      MoveBeside(*x, /*users=*/true);
    if (kernels_ == before) return absl::OkStatus();
    for (size_t i = 1; i < kernels_.size(); ++i)
      ABSL_RETURN_IF_ERROR(
          kernels_[i - 1]->AddControlDependencyTo(kernels_[i]));
    return absl::OkStatus();
  }

 private:
  struct Life {
    size_t first, last;
    double bytes;
  };

  // Between two kernels that use a result.
  struct Gap {
    size_t from = 0, to = 0;
  };

  absl::flat_hash_set<const xla::HloBuffer*> BuffersOf(
      const Instruction* x) const {
    absl::flat_hash_set<const xla::HloBuffer*> buffers;
    xla::ShapeUtil::ForEachLeafShape(
        x->shape(), [&](const xla::Shape&, const xla::ShapeIndex& index) {
          for (const auto* buffer : aliases_.ComputeBuffersAt(x, index))
            buffers.insert(buffer);
        });
    return buffers;
  }

  void Use(const Instruction* x, size_t place) {
    for (const xla::HloBuffer* buffer : BuffersOf(x)) {
      const double bytes = BufferBytes(*buffer->values()[0]);
      Life& life =
          lives_.try_emplace(buffer, Life{place, place, bytes}).first->second;
      life.last = std::max(life.last, place);
    }
  }

  size_t Place(const Instruction* x) const {
    return absl::c_find(kernels_, x) - kernels_.begin();
  }

  // The first place that a kernel could have, or one past the last.
  size_t Bound(Instruction* x, bool users) const {
    const auto neighbours = Neighbours(x, users);
    const auto is_near = [&](Instruction* y) { return neighbours.contains(y); };
    if (users) return absl::c_find_if(kernels_, is_near) - kernels_.begin();
    return kernels_.rend() -
           std::find_if(kernels_.rbegin(), kernels_.rend(), is_near);
  }

  void MoveBeside(Instruction* x, bool users) {
    kernels_.erase(kernels_.begin() + Place(x));
    kernels_.insert(kernels_.begin() + Bound(x, users), x);
  }

  Gap LongestGap(Instruction* x) const {
    std::vector<size_t> uses;
    for (const Instruction* user : Neighbours(x, /*after=*/true))
      uses.push_back(Place(user));
    absl::c_sort(uses);
    Gap gap;
    for (size_t i = 1; i < uses.size(); ++i) {
      if (uses[i] - uses[i - 1] > gap.to - gap.from)
        gap = {uses[i - 1], uses[i]};
    }
    return gap;
  }

  // A buffer with more values than one is overwritten, perhaps before the
  // repetition would read it.
  bool CanRepeat(Instruction* x) const {
    const auto is_written_once = [&](const Instruction* y) {
      return absl::c_all_of(BuffersOf(y), [](const xla::HloBuffer* buffer) {
        return buffer->values().size() == 1;
      });
    };
    const Gap gap = LongestGap(x);
    return gap.to > gap.from + 1 && x->shape().IsArray() &&
           xla::HloPredicateIsOp<Op::kFusion, Op::kDot, Op::kConvolution>(x) &&
           !x->HasControlDependencies() && is_written_once(x) &&
           lives_.at(*BuffersOf(x).begin()).last < kernels_.size() &&
           absl::c_all_of(x->operands(), is_written_once);
  }

  // The users after the longest gap get the result from a copy of the kernel.
  absl::Status Repeat(Instruction* x) {
    const Gap gap = LongestGap(x);
    Instructions later;
    absl::c_copy_if(x->users(), std::back_inserter(later), [&](auto* user) {
      return IsKernel(user) ? Place(user) >= gap.to
                            : Bound(user, /*users=*/true) >= gap.to;
    });
    if (later.empty() || later.size() == x->users().size())
      return absl::OkStatus();
    Instruction* copy = Add(x, x->Clone());
    kernels_.insert(kernels_.begin() + gap.to, copy);
    return x->ReplaceUsesWith(later, copy);
  }

  Buffers Describe(Instruction* x, double most_bytes) const {
    const size_t place = Place(x);
    const Gap gap = LongestGap(x);
    const auto fullest = [&](size_t from, size_t to) {
      if (from >= to) return 0.0;
      return *std::max_element(live_.begin() + from, live_.begin() + to) /
             most_bytes;
    };
    Buffers buffers;
    for (const xla::HloBuffer* buffer : BuffersOf(x)) {
      const Life& life = lives_.at(buffer);
      if (life.first == place) buffers.made += life.bytes / most_bytes;
    }
    const auto own = BuffersOf(x);
    for (const Instruction* operand : x->unique_operands()) {
      for (const xla::HloBuffer* buffer : BuffersOf(operand)) {
        const Life& life = lives_.at(buffer);
        if (own.contains(buffer)) continue;
        if (life.last == place) buffers.ended += life.bytes / most_bytes;
        if (life.last < gap.to) buffers.prolonged += life.bytes / most_bytes;
      }
    }
    buffers.live = live_[place] / most_bytes;
    buffers.live_before = fullest(Bound(x, /*users=*/false), place);
    buffers.live_after = fullest(place + 1, Bound(x, /*users=*/true));
    buffers.live_while_idle = fullest(gap.from + 1, gap.to);
    return buffers;
  }

  const xla::HloAliasAnalysis& aliases_;
  Instructions kernels_;
  absl::flat_hash_map<const xla::HloBuffer*, Life> lives_;
  std::vector<double> live_;  // Bytes, while each kernel runs.
  Instructions early_, late_, again_;
};

class ModuleOrder : public KernelOrder {
 public:
  absl::Status SetUp(xla::HloModule& module) {
    ABSL_ASSIGN_OR_RETURN(const xla::HloSchedule schedule, Schedule(module));
    ABSL_ASSIGN_OR_RETURN(aliases_,
                          xla::HloAliasAnalysis::Run(&module, &aliasing_));
    for (const Instruction* root :
         Matching(module, [](auto* x) { return x->IsRoot(); })) {
      sequences_.emplace_back(schedule.sequence(root->parent()).instructions(),
                              *aliases_);
    }
    return absl::OkStatus();
  }

  std::vector<Site> Sites() override {
    double most_bytes = 1;
    for (const Sequence& sequence : sequences_)
      most_bytes = std::max(most_bytes, sequence.peak());
    std::vector<Site> sites;
    for (Sequence& sequence : sequences_) sequence.AddSites(most_bytes, sites);
    return sites;
  }

  absl::Status Hold() override {
    for (Sequence& sequence : sequences_) ABSL_RETURN_IF_ERROR(sequence.Hold());
    return absl::OkStatus();
  }

 private:
  const xla::AliasInfo aliasing_ = {};
  std::unique_ptr<xla::HloAliasAnalysis> aliases_;
  std::vector<Sequence> sequences_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<KernelOrder>> KernelOrder::Of(
    xla::HloModule& lowered) {
  auto order = std::make_unique<ModuleOrder>();
  ABSL_RETURN_IF_ERROR(order->SetUp(lowered));
  return order;
}

absl::StatusOr<int64_t> TemporaryBytes(xla::HloModule& lowered) {
  ABSL_ASSIGN_OR_RETURN(const xla::HloSchedule schedule, Schedule(lowered));
  const xla::AliasInfo aliasing;
  xla::BufferAssigner::Options options;
  options.allocate_buffers_for_constants = true;
  ABSL_ASSIGN_OR_RETURN(
      const auto assignment,
      xla::BufferAssigner::Run(
          &lowered, std::make_unique<xla::SequentialHloOrdering>(schedule),
          BufferBytes, &aliasing, [](int64_t) { return kBufferAlignment; },
          std::move(options)));
  int64_t bytes = 0;
  for (const xla::BufferAllocation& allocation : assignment->Allocations())
    bytes += allocation.IsPreallocatedTempBuffer() * allocation.size();
  return bytes;
}

}  // namespace xla_ml
