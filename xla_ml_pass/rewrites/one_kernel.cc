#include "xla_ml_pass/rewrites/one_kernel.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/rewrites/shared/kernel_call.h"

namespace xla_ml {
namespace {

// XLA would replace a loop of one trip by its body, which need not read all of
// the state, and it aborts on a kernel with a parameter that nothing reads.
constexpr char kKeepsSingleTrip[] = "skip-simplify-while-loops_trip-count-one";

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* loop : Matching(scene.module, IsPlainLoop)) {
    Site site{
        .anchor = loop, .region = Inside(loop), .length = ExpectedTrips(*loop)};
    if (!absl::c_all_of(site.region, FitsInKernel)) continue;
    for (const Instruction* x : site.region) {
      const bool is_convolution = x->opcode() == Op::kConvolution;
      if (is_convolution) site.settings.push_back("no-library-conv");
      if (is_convolution || IsMatrixDot(x))
        site.settings.push_back("no-library-dot");
      site.serializes |= IsFusible(x) && Size(x) >= kParallelElements;
    }
    sites.push_back(std::move(site));
  }
  return sites;
}

absl::Status Build(const Site& site) {
  Instruction* loop = site.anchor;
  ABSL_RETURN_IF_ERROR(PrepareForKernel(Inside(loop)));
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
  Instruction* copy = builder.AddInstruction(loop->CloneWithNewOperands(
      loop->shape(),
      {builder.AddInstruction(Instruction::CreateTuple(start))}));
  copy->add_frontend_attribute(kKeepsSingleTrip, "true");
  return loop->ReplaceAllUsesWith(
      CallAsKernel(loop, arguments, builder.Build()));
}

}  // namespace

const Rewrite kOneKernel = {
    .name = "one-kernel",
    .where = "a loop that needs no library",
    .help = "compile a loop into one kernel, with its scatters and reductions",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kLoops,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kWhile>,
    .serializes = Always,
    .stands =
        [](const Site& site) {
          return !IsInOneKernel(*site.anchor->while_body()->root_instruction());
        },
    .shuns_library = true,
    .often_gains = true,
};

}  // namespace xla_ml
