// Unrolls a short loop, or has XLA compile a loop of any size into one kernel.

#include "xla_ml_pass/features/loops.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/analysis/while_loop_analysis.h"
#include "xla/service/scatter_expander.h"
#include "xla_ml_pass/actions/older_emitter.h"
#include "xla_ml_pass/features/work.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/sites/builders.h"
#include "xla_ml_pass/sites/reductions.h"
#include "xla_ml_pass/sites/site.h"

namespace xla_ml {
namespace {

constexpr int64_t kMostUnrolledTrips = 12;
constexpr int64_t kMostUnrolledInstructions = 1000;
constexpr int64_t kLeastShiftedElements = 64;
constexpr size_t kLongestChain = 5;
constexpr double kMostOperationsInKernel = 300e3;
// XLA puts this on the loops that it finds small enough for one kernel.
constexpr char kOneKernel[] = "xla_cpu_small_call";

Instructions Inside(const Instruction* loop) {
  Instructions inside = Within(*loop->while_body());
  absl::c_copy(Within(*loop->while_condition()), std::back_inserter(inside));
  return inside;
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
    Instruction* part = Element(state, i);
    parts.push_back(Size(part) >= kLeastShiftedElements ? Barrier(part) : part);
  }
  return Add(state, Instruction::CreateTuple(parts));
}

// The loop's results stay in buffers, so that their users do not repeat it. Two
// that are combined at once share a buffer: a kernel has one result, and two
// kernels would each run the whole loop.
absl::Status Unroll(Instruction* loop, int64_t trips) {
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
  for (int64_t trip = 0; trip < trips; ++trip) {
    if (shifts && trip > 0) state = InBuffers(state);
    state = Add(loop, Instruction::CreateCall(loop->shape(), {state},
                                              loop->while_body()));
  }
  return loop->ReplaceAllUsesWith(state);
}

// In one kernel XLA multiplies with plain loops, many times slower than a
// library's on all but small matrices.
bool NeedsLibrary(const Instruction* x) {
  const bool is_matrix_dot = x->opcode() == Op::kDot && DimsOf(x).size() > 1;
  if (!is_matrix_dot && x->opcode() != Op::kConvolution) return false;
  return Operations(*x, KindOf(*x)) > kMostOperationsInKernel;
}

struct Expander : xla::ScatterExpander {
  Expander() : ScatterExpander(kEliminateAllScatters) {}
  using ScatterExpander::ExpandInstruction;
};

absl::Status MakeOneKernel(Instruction* loop) {
  for (Instruction* x : Inside(loop)) {
    if (GoesToLibrary(x)) KeepFromLibrary(x);
    if (x->opcode() != Op::kScatter) continue;
    ABSL_ASSIGN_OR_RETURN(Instruction * expanded,
                          Expander().ExpandInstruction(x));
    ABSL_RETURN_IF_ERROR(x->ReplaceAllUsesWith(expanded));
  }
  // Constants go inside with the loop, or XLA would lose its trip count.
  xla::HloComputation::Builder builder("one_kernel");
  Instructions arguments, start;
  for (Instruction* x : loop->operand(0)->operands()) {
    start.push_back(builder.AddInstruction(
        x->IsConstant() ? x->Clone()
                        : Instruction::CreateParameter(arguments.size(),
                                                       x->shape(), "state")));
    if (!x->IsConstant()) arguments.push_back(x);
  }
  // The copy shares the body, so the sites inside stay where they are.
  builder.AddInstruction(loop->CloneWithNewOperands(
      loop->shape(),
      {builder.AddInstruction(Instruction::CreateTuple(start))}));
  Instruction* call = Add(
      loop, Instruction::CreateCall(
                loop->shape(), arguments,
                loop->GetModule()->AddEmbeddedComputation(builder.Build())));
  call->add_frontend_attribute(kOneKernel, "true");
  call->add_frontend_attribute("inlineable", "false");
  return loop->ReplaceAllUsesWith(call);
}

bool IsOneKernelCall(const Instruction* x) {
  return x->opcode() == Op::kCall &&
         x->get_frontend_attribute(kOneKernel) == "true";
}

bool IsPlainLoop(const Instruction* x) {
  return x->opcode() == Op::kWhile && x->operand(0)->opcode() == Op::kTuple &&
         !x->HasSideEffect();
}

}  // namespace

std::vector<Site> FindShortLoops(xla::HloModule& module) {
  std::vector<Site> sites;
  for (Instruction* loop : Matching(module, IsPlainLoop)) {
    // The exact count runs XLA's interpreter, so a rough one goes first.
    const double rough = CountedTrips(*loop).value_or(0);
    if (rough < 2 || rough > kMostUnrolledTrips) continue;
    Instructions inside = Inside(loop);
    const int64_t trips =
        xla::ComputeWhileLoopTripCount(loop, kMostUnrolledTrips).value_or(0);
    if (trips < 2 || trips > kMostUnrolledTrips ||
        trips * static_cast<int64_t>(inside.size()) >
            kMostUnrolledInstructions ||
        absl::c_any_of(inside, xla::HloPredicateIsOp<Op::kWhile>)) {
      continue;
    }
    sites.push_back({loop,
                     std::move(inside),
                     {{"unroll", [=] { return Unroll(loop, trips); }}},
                     static_cast<double>(trips)});
  }
  return sites;
}

std::vector<Site> FindLoops(xla::HloModule& module) {
  std::vector<Site> sites;
  for (Instruction* loop : Matching(module, IsPlainLoop)) {
    Instructions inside = Inside(loop);
    if (!absl::c_all_of(inside, FitsInKernel)) continue;
    Choice choice{"one-kernel", [loop] { return MakeOneKernel(loop); }};
    for (const Instruction* x : inside) {
      const bool is_convolution = x->opcode() == Op::kConvolution;
      if (is_convolution) choice.settings.push_back("no-library-conv");
      if (is_convolution || (x->opcode() == Op::kDot && DimsOf(x).size() > 1)) {
        choice.settings.push_back("no-library-dot");
      }
      choice.serializes |= IsFusible(x) && Size(x) >= kParallelElements;
    }
    sites.push_back(
        {loop, std::move(inside), {std::move(choice)}, ExpectedTrips(*loop)});
  }
  return sites;
}

// The others are, or become, calls into XLA's runtime, or would lose precision.
bool FitsInKernel(const Instruction* x) {
  if (!SuitsOlderEmitter(x)) return false;
  if (xla::HloPredicateIsOp<Op::kDot, Op::kConvolution, Op::kReduce,
                            Op::kReduceWindow>(x)) {
    // The library takes these too, and they have no disguise that lasts.
    const xla::PrimitiveType type = x->operand(0)->shape().element_type();
    if (type == xla::S8 || type == xla::U8) return false;
    return !IsNarrowFloat(x->operand(0)) && !NeedsLibrary(x) &&
           (!GoesToLibrary(x) || CanKeepFromLibrary(x));
  }
  return IsFusible(x) ||
         xla::HloPredicateIsOp<Op::kAddDependency, Op::kAfterAll,
                               Op::kBitcastConvert, Op::kCall, Op::kConditional,
                               Op::kConstant, Op::kDynamicUpdateSlice,
                               Op::kGetTupleElement, Op::kOptimizationBarrier,
                               Op::kParameter, Op::kTuple, Op::kWhile>(x) ||
         (x->opcode() == Op::kScatter &&
          x->scatter_dimension_numbers().input_batching_dims().empty());
}

bool IsInOneKernel(const xla::HloInstruction& instruction) {
  return absl::c_any_of(instruction.parent()->caller_instructions(),
                        [](const Instruction* caller) {
                          return IsOneKernelCall(caller) ||
                                 IsInOneKernel(*caller);
                        });
}

absl::Status CheckOneKernelLoops(const xla::HloModule& lowered) {
  if (AnyInstruction(lowered, [](const Instruction* x) {
        return x->IsCustomFusion() && IsInOneKernel(*x);
      })) {
    return absl::FailedPreconditionError(
        "a loop that is to be one kernel calls a library; replay it with its "
        "plan's xla_flags, and with no more library fusions than XLA's "
        "default");
  }
  return absl::OkStatus();
}

}  // namespace xla_ml
