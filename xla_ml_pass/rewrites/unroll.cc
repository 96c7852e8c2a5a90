#include "xla_ml_pass/rewrites/unroll.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/analysis/while_loop_analysis.h"
#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

constexpr int64_t kMostUnrolledTrips = 12;
constexpr int64_t kMostUnrolledInstructions = 1000;
constexpr int64_t kLeastShiftedElements = 64;
constexpr size_t kLongestChain = 5;

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* loop : Matching(scene.module, IsPlainLoop)) {
    // The exact count runs XLA's interpreter, so a rough one goes first.
    const double rough = CountedTrips(*loop).value_or(0);
    if (rough < 2 || rough > kMostUnrolledTrips) continue;
    const Instructions inside = Inside(loop);
    const int64_t trips =
        xla::ComputeWhileLoopTripCount(loop, kMostUnrolledTrips).value_or(0);
    if (trips < 2 || trips > kMostUnrolledTrips ||
        trips * static_cast<int64_t>(inside.size()) >
            kMostUnrolledInstructions ||
        absl::c_any_of(inside, xla::HloPredicateIsOp<Op::kWhile>)) {
      continue;
    }
    sites.push_back({.anchor = loop, .region = inside, .length = 1.0 * trips});
  }
  return sites;
}

// The value, then its only user, and so on while those are elementwise.
Instructions Chain(Instruction* x) {
  Instructions chain = {x};
  while (chain.size() < kLongestChain && x->user_count() == 1 &&
         IsElementwise(x->users()[0])) {
    chain.push_back(x = x->users()[0]);
  }
  return chain;
}

Instruction* InBuffers(Instruction* state) {
  Instructions parts;
  for (size_t i = 0; i < state->shape().tuple_shapes().size(); ++i) {
    Instruction* part = MakeGetTupleElementHlo(state, i).value();
    parts.push_back(Size(part) >= kLeastShiftedElements ? Barrier(part) : part);
  }
  return Add(state, Instruction::CreateTuple(parts));
}

// The loop's results stay in buffers, so that their users do not repeat it. Two
// that are combined at once share a buffer: a kernel has one result, and two
// kernels would each run the whole loop.
absl::Status Build(const Site& site) {
  Instruction* loop = site.anchor;
  std::vector<Instructions> chains;
  absl::flat_hash_map<const Instruction*, int> meetings;
  for (Instruction* user : loop->users()) {
    if (user->opcode() != Op::kGetTupleElement || !user->shape().IsArray())
      continue;
    for (const Instruction* x : chains.emplace_back(Chain(user))) ++meetings[x];
  }
  for (const Instructions& chain : chains) {
    const auto meeting =
        absl::c_find_if(chain, [&](auto* x) { return meetings[x] > 1; });
    Instruction* kept = meeting == chain.end() ? chain[0] : *meeting;
    if (kept->user_count() == 1 &&
        kept->users()[0]->opcode() == Op::kAddDependency)
      continue;
    ABSL_RETURN_IF_ERROR(kept->ReplaceAllUsesWith(Barrier(kept)));
  }
  // Fused with the next trip, a stencil would be computed again for each shift.
  const bool shifts = absl::c_any_of(Inside(loop), [](const Instruction* x) {
    return Size(x) >= kLeastShiftedElements &&
           xla::HloPredicateIsOp<Op::kSlice, Op::kReverse>(x);
  });
  Instruction* state = loop->mutable_operand(0);
  for (int64_t trip = 0; trip < site.length; ++trip) {
    if (shifts && trip > 0) state = InBuffers(state);
    state = Add(loop, Instruction::CreateCall(loop->shape(), {state},
                                              loop->while_body()));
  }
  return loop->ReplaceAllUsesWith(state);
}

}  // namespace

const Rewrite kUnroll = {
    .name = "unroll",
    .where = "a loop of up to 12 trips",
    .help = "unroll a short loop, such as a random generator's",
    .may_change = Numerics::kFusedMultiplyAdd,
    .kind = SiteKind::kShortLoops,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kWhile>,
    // XLA aborts on a kernel whose loop is gone, if a result is constant.
    .stands = [](const Site& site) { return !IsInOneKernel(*site.anchor); },
    .needs_simplifying = true,
};

}  // namespace xla_ml
