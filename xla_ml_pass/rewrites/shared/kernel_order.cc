#include "xla_ml_pass/rewrites/shared/kernel_order.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/buffer_assignment.h"

namespace xla_ml {
namespace {

// Moving a kernel takes time in proportion to its computation.
constexpr int64_t kLongestSequence = 4000;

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

}  // namespace

bool IsKernel(const Instruction* x) {
  return !xla::HloPredicateIsOp<Op::kAddDependency, Op::kAfterAll, Op::kBitcast,
                                Op::kConstant, Op::kGetTupleElement,
                                Op::kParameter, Op::kTuple>(x);
}

KernelSequence::KernelSequence(const Instructions& scheduled,
                               const xla::HloAliasAnalysis& aliases)
    : aliases_(aliases) {
  absl::c_copy_if(scheduled, std::back_inserter(kernels_), IsKernel);
  for (const Instruction* x : scheduled) {
    if (x->opcode() != Op::kParameter && !x->IsConstant()) continue;
    for (const xla::HloBuffer* buffer : BuffersOf(x))
      lives_[buffer] = {0, size(), 0};
  }
  for (int64_t i = 0; i < size(); ++i) {
    Use(kernels_[i], i);
    for (const Instruction* operand : kernels_[i]->operands()) Use(operand, i);
  }
  Use(scheduled[0]->parent()->root_instruction(), size());
  live_.resize(size() + 2);
  for (const auto& [buffer, life] : lives_) {
    live_[life.first] += life.bytes;
    live_[life.last + 1] -= life.bytes;
  }
  absl::c_partial_sum(live_, live_.begin());
}

void KernelSequence::AddSites(double most_bytes, std::vector<Site>& sites) {
  if (size() < 3 || size() > kLongestSequence) return;
  for (Instruction* x : kernels_) {
    if (x->HasSideEffect()) continue;
    sites.push_back({.anchor = x,
                     .region = {x},
                     .length = 1.0 * size(),
                     .serializes = true,
                     .buffers = Describe(x, most_bytes),
                     .details = this});
  }
}

int64_t KernelSequence::Place(const Instruction* x) const {
  return absl::c_find(kernels_, x) - kernels_.begin();
}

int64_t KernelSequence::Bound(Instruction* x, bool users) const {
  const auto neighbours = Neighbours(x, users);
  const auto is_near = [&](Instruction* y) { return neighbours.contains(y); };
  if (users) return absl::c_find_if(kernels_, is_near) - kernels_.begin();
  return kernels_.rend() -
         std::find_if(kernels_.rbegin(), kernels_.rend(), is_near);
}

KernelSequence::Gap KernelSequence::LongestGap(Instruction* x) const {
  std::vector<int64_t> uses;
  for (const Instruction* user : Neighbours(x, /*after=*/true))
    uses.push_back(Place(user));
  absl::c_sort(uses);
  Gap gap;
  for (size_t i = 1; i < uses.size(); ++i) {
    if (uses[i] - uses[i - 1] > gap.to - gap.from) gap = {uses[i - 1], uses[i]};
  }
  return gap;
}

bool KernelSequence::IsWrittenOnce(const Instruction* x) const {
  return absl::c_all_of(BuffersOf(x), [](const xla::HloBuffer* buffer) {
    return buffer->values().size() == 1;
  });
}

bool KernelSequence::IsTemporary(const Instruction* x) const {
  return lives_.at(*BuffersOf(x).begin()).last < size();
}

absl::Status KernelSequence::Defer(Phase phase, int64_t rank,
                                   std::function<absl::Status()> change) {
  changes_[{phase, rank}] = std::move(change);
  return absl::OkStatus();
}

absl::Status KernelSequence::MoveBeside(Instruction* x, bool users) {
  kernels_.erase(kernels_.begin() + Place(x));
  Insert(Bound(x, users), x);
  return absl::OkStatus();
}

void KernelSequence::Insert(int64_t place, Instruction* x) {
  kernels_.insert(kernels_.begin() + place, x);
}

absl::Status KernelSequence::Hold() {
  const Instructions before = kernels_;
  for (const auto& [turn, change] : changes_) ABSL_RETURN_IF_ERROR(change());
  if (kernels_ == before) return absl::OkStatus();
  for (int64_t i = 1; i < size(); ++i)
    ABSL_RETURN_IF_ERROR(kernels_[i - 1]->AddControlDependencyTo(kernels_[i]));
  return absl::OkStatus();
}

absl::flat_hash_set<const xla::HloBuffer*> KernelSequence::BuffersOf(
    const Instruction* x) const {
  absl::flat_hash_set<const xla::HloBuffer*> buffers;
  xla::ShapeUtil::ForEachLeafShape(
      x->shape(), [&](const xla::Shape&, const xla::ShapeIndex& index) {
        for (const auto* buffer : aliases_.ComputeBuffersAt(x, index))
          buffers.insert(buffer);
      });
  return buffers;
}

void KernelSequence::Use(const Instruction* x, int64_t place) {
  for (const xla::HloBuffer* buffer : BuffersOf(x)) {
    const double bytes = BufferBytes(*buffer->values()[0]);
    Life& life =
        lives_.try_emplace(buffer, Life{place, place, bytes}).first->second;
    life.last = std::max(life.last, place);
  }
}

Buffers KernelSequence::Describe(Instruction* x, double most_bytes) const {
  const int64_t place = Place(x);
  const Gap gap = LongestGap(x);
  const auto fullest = [&](int64_t from, int64_t to) {
    if (from >= to) return 0.0;
    return *std::max_element(live_.begin() + from, live_.begin() + to) /
           most_bytes;
  };
  Buffers buffers;
  const auto own = BuffersOf(x);
  for (const xla::HloBuffer* buffer : own) {
    const Life& life = lives_.at(buffer);
    if (life.first == place) buffers.made += life.bytes / most_bytes;
  }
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

absl::StatusOr<std::unique_ptr<KernelOrder>> KernelOrder::Of(
    xla::HloModule& lowered) {
  auto order = std::make_unique<KernelOrder>();
  ABSL_ASSIGN_OR_RETURN(const xla::HloSchedule schedule, Schedule(lowered));
  ABSL_ASSIGN_OR_RETURN(
      order->aliases_, xla::HloAliasAnalysis::Run(&lowered, &order->aliasing_));
  double most_bytes = 1;
  for (const xla::HloComputation* body : Bodies(lowered)) {
    const KernelSequence& sequence = order->sequences_.emplace_back(
        schedule.sequence(body).instructions(), *order->aliases_);
    most_bytes = std::max(most_bytes, sequence.peak());
  }
  for (KernelSequence& sequence : order->sequences_)
    sequence.AddSites(most_bytes, order->sites_);
  return order;
}

absl::Status KernelOrder::Hold() {
  for (KernelSequence& sequence : sequences_)
    ABSL_RETURN_IF_ERROR(sequence.Hold());
  return absl::OkStatus();
}

}  // namespace xla_ml
