#include "xla_ml_pass/driver/neighbourhood.h"

#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/analysis/work.h"

namespace xla_ml {
namespace {

// Beyond the site's own region. Each kernel takes 20 ms to compile, and hides
// a part of the effect.
constexpr size_t kMostUsers = 24;
constexpr size_t kMostOperands = 40;
// XLA makes one kernel of a loop this small, or stops to, on any small change.
constexpr int64_t kMostInWholeLoop = 40;
constexpr double kMostBytesInWholeLoop = 2048;
// Such a loop may be unrolled, and then fuses with what is around it.
constexpr double kMostShortTrips = 12;
constexpr int64_t kLargestConstant = 4096;

class Members {
 public:
  void Add(Instruction* x) {
    if (set_.insert(x).second) found_.push_back(x);
  }
  bool Has(const Instruction* x) const { return set_.contains(x); }
  size_t size() const { return found_.size(); }
  Instruction* operator[](size_t i) const { return found_[i]; }

  Instructions OperandsFirst() const {
    Instructions order;
    absl::flat_hash_set<const Instruction*> seen;
    for (Instruction* x : found_) Visit(x, seen, order);
    return order;
  }

 private:
  void Visit(Instruction* x, absl::flat_hash_set<const Instruction*>& seen,
             Instructions& order) const {
    if (!Has(x) || !seen.insert(x).second) return;
    for (Instruction* operand : x->operands()) Visit(operand, seen, order);
    order.push_back(x);
  }

  Instructions found_;
  absl::flat_hash_set<const Instruction*> set_;
};

bool IsSmallLoop(const Instruction* loop, const Weights& weights) {
  if (loop == nullptr || !IsPlainLoop(loop)) return false;
  const auto works = [](const Instruction* x) { return KindOf(*x) < kView; };
  if (weights.TripOf(loop->while_body()).bytes > kMostBytesInWholeLoop)
    return false;
  const Instructions inside = Inside(loop);
  return absl::c_count_if(inside, works) <= kMostInWholeLoop &&
         absl::c_all_of(inside, FitsInKernel);
}

bool EndsKernel(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kDot, Op::kReduce, Op::kDynamicUpdateSlice>(
      x);
}

// It costs nothing, and as a parameter it would hide what XLA knows.
bool IsFree(const Instruction* x) {
  if (x->IsConstant()) return Size(x) <= kLargestConstant;
  return KindOf(*x) == kView ||
         xla::HloPredicateIsOp<Op::kTuple, Op::kAfterAll>(x);
}

// The kernels that XLA could compute `centre` in.
void AddUsers(Members& members, Instruction* centre) {
  Members fused;
  fused.Add(centre);
  for (size_t i = 0; i < fused.size() && fused.size() <= kMostUsers; ++i) {
    if (i > 0 && EndsKernel(fused[i])) continue;
    for (Instruction* user : fused[i]->users()) {
      if (!user->IsDead() && (IsFusible(user) || EndsKernel(user) ||
                              user->opcode() == Op::kGetTupleElement)) {
        fused.Add(user);
        members.Add(user);
      }
    }
  }
}

void AddTupleElements(Members& members) {
  for (size_t i = 0; i < members.size(); ++i) {
    for (Instruction* user : members[i]->users()) {
      if (user->opcode() == Op::kGetTupleElement && !user->IsDead())
        members.Add(user);
    }
  }
}

void AddOperands(Members& members, const Weights& weights, bool fuses) {
  const size_t most = members.size() + kMostOperands;
  const auto is_member = [&](const Instruction* x) { return members.Has(x); };
  for (size_t i = 0; i < members.size(); ++i) {
    for (Instruction* x : members[i]->operands()) {
      const bool is_fused =
          IsFusible(x) && x->opcode() != Op::kReduce &&
          (!weights[x].is_kernel || absl::c_all_of(x->users(), is_member));
      if (IsFree(x) || (fuses && is_fused && members.size() < most))
        members.Add(x);
    }
  }
}

// XLA computes any other again in the kernels that need it.
bool IsResultOf(const Members& members, const Instruction* x,
                const Weights& weights) {
  if (!x->shape().IsArray() || x->IsConstant()) return false;
  bool is_read_inside = false, is_read_outside = x->IsRoot();
  bool needs_buffer = x->IsRoot() || weights[x].is_kernel;
  for (const Instruction* user : x->users()) {
    if (user->IsDead()) continue;
    (members.Has(user) ? is_read_inside : is_read_outside) = true;
    needs_buffer |= !members.Has(user) && !IsFusible(user);
  }
  return is_read_outside &&
         (!is_read_inside || (needs_buffer && KindOf(*x) != kView));
}

}  // namespace

Instruction* LoopAround(const Instruction* x) {
  for (Instruction* caller : x->parent()->caller_instructions()) {
    if (!caller->IsDead())
      return caller->opcode() == Op::kWhile ? caller : LoopAround(caller);
  }
  return nullptr;
}

Neighbourhood NeighbourhoodOf(const Site& site, const Weights& weights) {
  Members members;
  Instruction* centre = site.anchor;
  if (Instruction* loop = LoopAround(centre); IsSmallLoop(loop, weights))
    centre = loop;
  members.Add(centre);
  for (Instruction* x : site.region) {
    const bool is_input =
        x->opcode() == Op::kParameter ||
        (x->opcode() == Op::kGetTupleElement && !members.Has(x->operand(0)));
    if (x->parent() != centre->parent()) continue;
    if (!is_input) members.Add(x);
    // The update that the site's rewrite saves a copy for.
    for (Instruction* user : x->users()) {
      if (site.copied_bytes > 0 &&
          xla::HloPredicateIsOp<Op::kDynamicUpdateSlice, Op::kScatter>(user))
        members.Add(user);
    }
  }
  const bool fuses =
      centre->opcode() != Op::kWhile ||
      (centre == site.anchor &&
       CountedTrips(*centre).value_or(kMostShortTrips + 1) <= kMostShortTrips);
  if (fuses) AddUsers(members, centre);
  AddTupleElements(members);
  AddOperands(members, weights, fuses);
  Neighbourhood found{.members = members.OperandsFirst(), .results = {}};
  for (Instruction* x : found.members) {
    if (IsResultOf(members, x, weights)) found.results.push_back(x);
  }
  return found;
}

}  // namespace xla_ml
