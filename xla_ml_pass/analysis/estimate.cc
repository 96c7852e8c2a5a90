#include "xla_ml_pass/analysis/estimate.h"

#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/module/foreign.h"

namespace xla_ml {
namespace {

constexpr double kNanosPerProduct = 150;
constexpr double kMostEvaluations = 1000;
// XLA fuses nothing that one kernel would then have in more places.
constexpr double kMostCopies = 15;

// Elementwise users share an index, and each of the others brings its own.
struct Reads {
  void Add(const Instruction* user, double times) {
    if (IsElementwise(user) || user->opcode() == Op::kReshape) {
      shared = std::max(shared, times);
    } else {
      own += times;
    }
  }
  double total(double least = 1) const {
    return std::clamp(std::max(shared, own), least, kMostEvaluations);
  }

  double shared = 0;
  double own = 0;
};

double Nanos(const Instruction* x, Kind kind) {
  if (kind >= kNumKinds || x->opcode() == Op::kAddDependency) return 0;
  if (x->opcode() == Op::kFusion) {
    double nanos = 0;
    for (const Instruction* part : x->fused_instructions())
      nanos += Nanos(part, KindOf(*part));
    return nanos;
  }
  double each = kPrices.OfOperation(*x, kind);
  if (kind == kConvolution) {
    // A library's speed comes from reusing each input for many features.
    const double features = DimsOf(
        x)[x->convolution_dimension_numbers().output_feature_dimension()];
    each *=
        std::max(1.0, 16 * x->feature_group_count() / std::max(features, 1.0));
  } else if (kind == kDot) {
    each *= DimsOf(x).size() < 2 ? 4 : std::max(1.0, 16 / Trailing(x));
  }
  return each * Operations(*x, kind) +
         kNanosPerProduct * std::max(DotBatch(x) - 1, 0.0);
}

}  // namespace

const Instruction* Walked(const Instruction* x) {
  const bool reads = x->opcode() == Op::kReduce || x->opcode() == Op::kSort;
  return reads                                    ? x->operand(0)
         : x->opcode() == Op::kDynamicUpdateSlice ? x->operand(1)
                                                  : x;
}

int64_t MinorAxis(const Instruction* x) {
  const Dims dims = DimsOf(x);
  int64_t axis = static_cast<int64_t>(dims.size()) - 1;
  while (axis >= 0 && dims[axis] == 1) --axis;
  return axis;
}

double Trailing(const Instruction* x) {
  return MinorAxis(x) < 0 ? 1 : DimsOf(x)[MinorAxis(x)];
}

double DotBatch(const Instruction* x) {
  if (x->opcode() != Op::kDot) return 0;
  double batch = 1;
  for (int64_t axis : x->dot_dimension_numbers().lhs_batch_dimensions())
    batch *= DimsOf(x->operand(0))[axis];
  return batch;
}

Weights::Weights(const xla::HloModule& module)
    : embeddings_(EmbedInstructions(module)) {
  const Instructions all = Within(*module.entry_computation());
  absl::flat_hash_map<const xla::HloComputation*, double> runs = {
      {module.entry_computation(), 1}};
  for (const Instruction* x : all) {
    const double own = weights_[x].runs = runs[x->parent()];
    const double times = x->opcode() == Op::kWhile ? ExpectedTrips(*x)
                         : x->opcode() == Op::kConditional
                             ? 1.0 / x->branch_count()
                             : 1;
    for (const auto* callee : x->called_computations())
      runs[callee] = std::min(own * times, 1e15);
  }
  for (auto it = all.rbegin(); it != all.rend(); ++it) Weigh(*it);
}

Embedding Weights::Embed(const Instructions& region) const {
  EmbeddingMean mean;
  for (const Instruction* x : region) {
    const Weight& weight = (*this)[x];
    if (weight.runs == 0) continue;
    const double elements = KindOf(*x) < kNumKinds ? Size(Walked(x)) : 1;
    mean.Add(embeddings_.at(x), weight.runs * weight.executions * elements);
  }
  return mean.Get();
}

void Weights::Weigh(const Instruction* x) {
  const Kind kind = x->opcode() == Op::kFusion ? kElementwise : KindOf(*x);
  Reads evaluations, executions, copies;
  bool is_kernel = !IsFusible(x) || x->IsRoot();
  bool is_needed_whole = is_kernel || x->user_count() == 0;
  for (const Instruction* user : x->users()) {
    if (!IsFusible(user)) {
      is_kernel |= user->opcode() != Op::kDynamicUpdateSlice;
      is_needed_whole = true;
      continue;
    }
    const Weight& theirs = weights_[user];
    const double spread = Size(Walked(user)) / std::max<double>(Size(x), 1);
    const bool is_hoisted =
        user->opcode() == Op::kBroadcast &&
        !absl::c_linear_search(user->dimensions(), MinorAxis(user));
    evaluations.Add(user, theirs.evaluations * spread);
    executions.Add(
        user, theirs.executions * spread / (is_hoisted ? Trailing(user) : 1));
    copies.Add(user, theirs.copies);
  }
  Weight& weight = weights_[x];
  weight.evaluations = evaluations.total();
  // Fused into a slice, it is computed only where that reads.
  weight.executions = executions.total(/*least=*/is_needed_whole);
  weight.copies = copies.total();
  // XLA does not compute these twice, though it counts a sine as cheap.
  const bool is_dear = kind == kReduce || kind == kGather ||
                       (kind == kTranscendental && !IsTrigonometric(*x));
  if (!IsFusible(x) || (kind != kView && weight.copies > kMostCopies) ||
      (is_dear && (weight.evaluations > 1 || x->user_count() > 1))) {
    weight.evaluations = weight.executions = weight.copies = 1;
    is_kernel = true;
  }
  weight.is_kernel =
      is_kernel && kind != kFree && x->opcode() != Op::kAddDependency;
  const double bytes = Bytes(
      (x->opcode() == Op::kDynamicUpdateSlice ? x->operand(1) : x)->shape());
  weight.nanos = Nanos(x, kind) * weight.executions +
                 weight.is_kernel * (kPrices.launch + 2 * kPrices.byte * bytes);
  total += weight.total();
  if (kind == kDot || kind == kConvolution) products += weight.total();
  if (kind < kNumKinds) weight.bytes = Bytes(x->shape());
  // Windows, which XLA makes of long reductions too, read a buffer.
  const bool feeds_tree = absl::c_any_of(x->users(), [&](const auto* user) {
    return user->opcode() == Op::kReduce && Size(x) > 32 * Size(user);
  });
  const bool is_output = x->parent()->IsEntryComputation() && IsResult(x);
  if ((weight.is_kernel || feeds_tree) && !is_output)
    weight.temporary_bytes = weight.bytes;
  largest_bytes = std::max(largest_bytes, weight.bytes);
  temporary_bytes += weight.temporary_bytes;
  largest_temporary_bytes =
      std::max(largest_temporary_bytes, weight.temporary_bytes);
  Trip& trip = trips_[x->parent()];
  trip.nanos += weight.nanos;
  trip.kernels += weight.is_kernel;
  trip.bytes += weight.is_kernel * bytes;
  trip.fits_in_kernel &= FitsInKernel(x);
}

}  // namespace xla_ml
