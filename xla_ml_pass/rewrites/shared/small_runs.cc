#include "xla_ml_pass/rewrites/shared/small_runs.h"

#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/rewrites/shared/products.h"

namespace xla_ml {
namespace {

constexpr int64_t kMostExpandedTerms = 32;
// Each term takes about ten instructions, which all have to be compiled.
constexpr int64_t kMostTermsInComputation = 512;
// A dot is vectorised well, and the library is slow to start.
constexpr double kMostDotOperations = 16 * kSmallElements;

constexpr auto kRunsBodies =
    xla::HloPredicateIsOp<Op::kWhile, Op::kConditional, Op::kCall>;

bool HoldsArrays(const Instruction* x) {
  return x->shape().IsArray() ||
         (x->shape().IsTuple() &&
          absl::c_all_of(x->shape().tuple_shapes(), [](const xla::Shape& part) {
            return part.IsArray();
          }));
}

bool CanRead(const Instruction* reader, const Instruction* x) {
  // Stock XLA may never round what it hands from one kernel to the next.
  if (IsNarrowFloat(x)) return false;
  if (IsGlue(x)) {
    return absl::c_all_of(x->operands(), [&](const Instruction* operand) {
      return CanRead(reader, operand);
    });
  }
  // A kernel's input needs a buffer, which fusion might have saved a large one.
  // A loop needs one anyway.
  return x->shape().IsArray() &&
         (Size(x) <= kSmallElements || !IsFusible(x) || kRunsBodies(reader));
}

bool HasTooManyTerms(const xla::HloComputation& computation) {
  int64_t terms = 0;
  for (const Instruction* x : computation.instructions()) {
    if (IsMatrixDot(x) && IsSmall(x)) terms += *DotTerms(x);
  }
  return terms > kMostTermsInComputation;
}

bool CanJoin(const Instruction* x) {
  // A kernel would copy the array to hand it on.
  if (x->opcode() == Op::kAddDependency && Size(x) > kSmallElements)
    return false;
  return !xla::HloPredicateIsOp<Op::kParameter, Op::kConstant,
                                Op::kGetTupleElement, Op::kOptimizationBarrier>(
             x) &&
         HoldsArrays(x) && !IsNarrowFloat(x) && IsSmall(x) &&
         absl::c_all_of(x->operands(), [&](const Instruction* operand) {
           return CanRead(x, operand);
         });
}

}  // namespace

bool IsSmall(const Instruction* x) {
  if (kRunsBodies(x)) {
    return absl::c_all_of(x->called_computations(), [](const auto* callee) {
      return absl::c_all_of(callee->instructions(), IsSmall) &&
             !HasTooManyTerms(*callee);
    });
  }
  if (x->opcode() == Op::kConvolution || x->HasSideEffect()) return false;
  const bool scatters =
      x->opcode() == Op::kScatter &&
      SuitsOlderEmitter(Op::kScatter, x->shape().element_type());
  const bool reduces_several = x->opcode() == Op::kReduce &&
                               x->shape().IsTuple() &&
                               absl::c_none_of(x->operands(), IsNarrowFloat);
  if (!scatters && !reduces_several && !FitsInKernel(x)) return false;
  if (x->opcode() == Op::kAddDependency)
    return Size(x) <= kSmallElements || !IsFusible(x->operand(0));
  if (IsMatrixDot(x) && DotTerms(x).value_or(INT64_MAX) > kMostExpandedTerms)
    return false;
  double most = kSmallElements;
  // XLA may make a reduction of a dot of two vectors, and give it to the
  // library.
  if (x->opcode() == Op::kDot)
    most = Size(x) > 1 ? kMostDotOperations : most / 4;
  return IsGlue(x) || Operations(*x, KindOf(*x)) <= most;
}

Instructions Live(const xla::HloComputation& computation) {
  const Instructions all = computation.MakeInstructionPostOrder();
  absl::flat_hash_set<const Instruction*> needed;
  Instructions live;
  for (auto x = all.rbegin(); x != all.rend(); ++x) {
    if (!needed.contains(*x) && !(*x)->IsRoot() && !(*x)->HasSideEffect())
      continue;
    needed.insert((*x)->operands().begin(), (*x)->operands().end());
    live.push_back(*x);
  }
  absl::c_reverse(live);
  return live;
}

std::vector<Instructions> SmallRuns(const xla::HloComputation& computation,
                                    Test may_join) {
  struct Time {
    size_t first_run = 0;   // That can read it.
    size_t runs_ended = 0;  // Before anything else can.
    bool is_member = false;
  };
  absl::flat_hash_map<const Instruction*, Time> times;
  std::vector<Instructions> runs;
  const bool leaves_dots = HasTooManyTerms(computation);
  for (Instruction* x : Live(computation)) {
    Time time;
    for (const Instruction* operand : x->operands()) {
      time.first_run = std::max(time.first_run, times[operand].first_run);
      time.runs_ended = std::max(time.runs_ended, times[operand].runs_ended);
    }
    time.is_member = x->opcode() == Op::kGetTupleElement
                         ? times[x->operand(0)].is_member
                         : !IsGlue(x) && may_join(x) && CanJoin(x) &&
                               !(leaves_dots && IsMatrixDot(x));
    if (time.is_member) {
      time.runs_ended = time.first_run + 1;
      runs.resize(std::max(runs.size(), time.runs_ended));
      runs[time.first_run].push_back(x);
    } else if (!IsGlue(x)) {
      time.first_run = time.runs_ended;
    }
    times[x] = time;
  }
  return runs;
}

}  // namespace xla_ml
