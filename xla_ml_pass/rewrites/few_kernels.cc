#include "xla_ml_pass/rewrites/few_kernels.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/rewrites/shared/disguise.h"
#include "xla_ml_pass/rewrites/shared/products.h"
#include "xla_ml_pass/rewrites/shared/small_runs.h"

namespace xla_ml {
namespace {

// Fewer would fuse, or save next to nothing.
constexpr size_t kShortestRun = 3;
constexpr size_t kLeastOutsideLoops = 24;
// Another version of XLA may give its library smaller reductions than ours
// does.
constexpr int64_t kLeastForLibrary = 512;

using Set = absl::flat_hash_set<const Instruction*>;

bool IsNoLoop(const Instruction* x) {
  return x->opcode() != Op::kWhile &&
         absl::c_all_of(x->called_computations(), [](const auto* callee) {
           return absl::c_all_of(callee->instructions(), IsNoLoop);
         });
}

bool Branches(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kConditional, Op::kCall>(x) &&
         !x->get_frontend_attribute(kOneKernelAttribute).has_value();
}

// The small operations of a computation and of its branches, but not its loops.
void AddSmall(const xla::HloComputation& computation, Instructions& found) {
  for (const Instructions& run : SmallRuns(computation, IsNoLoop)) {
    if (run.size() >= kShortestRun)
      absl::c_copy(run, std::back_inserter(found));
  }
  for (const Instruction* x : computation.instructions()) {
    if (!Branches(x)) continue;
    for (const auto* branch : x->called_computations())
      AddSmall(*branch, found);
  }
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  for (Instruction* loop :
       Matching(scene.module, xla::HloPredicateIsOp<Op::kWhile>)) {
    Instructions small;
    AddSmall(*loop->while_body(), small);
    if (small.empty() && !IsSmall(loop)) continue;
    sites.push_back({.anchor = loop,
                     .region = Inside(loop),
                     .length = ExpectedTrips(*loop)});
  }
  Instructions outside;
  AddSmall(*scene.module.entry_computation(), outside);
  if (outside.size() >= kLeastOutsideLoops)
    sites.push_back(
        {.anchor = Largest(outside), .region = outside, .spans_module = true});
  return sites;
}

// So that only arrays leave a run.
absl::Status Unpack(Instruction* x) {
  constexpr auto kIsElement = xla::HloPredicateIsOp<Op::kGetTupleElement>;
  if (!x->shape().IsTuple() || IsGlue(x) || x->opcode() == Op::kParameter ||
      (!x->IsRoot() && absl::c_all_of(x->users(), kIsElement))) {
    return absl::OkStatus();
  }
  Instructions users, parts;
  absl::c_copy_if(x->users(), std::back_inserter(users),
                  std::not_fn(kIsElement));
  for (size_t i = 0; i < x->shape().tuple_shapes().size(); ++i)
    parts.push_back(xla::MakeGetTupleElementHlo(x, i).value());
  Instruction* tuple = Add(x, Instruction::CreateTuple(parts));
  if (x->IsRoot()) x->parent()->set_root_instruction(tuple);
  return x->ReplaceUsesWith(users, tuple);
}

bool IsReadOutside(const Instruction* x, const Set& run, const Set& live) {
  return x->IsRoot() || absl::c_any_of(x->users(), [&](const auto* user) {
           if (!live.contains(user) || run.contains(user)) return false;
           return !IsGlue(user) || IsReadOutside(user, run, live);
         });
}

absl::Status WriteDotsOut(const Instructions& inside) {
  for (Instruction* dot : inside) {
    if (!IsMatrixDot(dot)) continue;
    Instruction* lhs = Barrier(dot->mutable_operand(0));
    Instruction* sum =
        SumOfProducts(dot, lhs, Barrier(dot->mutable_operand(1)));
    ABSL_RETURN_IF_ERROR(ReplaceProduct(dot, Barrier(sum)));
  }
  return absl::OkStatus();
}

// `state` is what the kernel should also write, for the computation to return.
// Its results are added to `made`.
absl::Status MakeKernel(const Instructions& run, const Instructions& state,
                        Set& made) {
  xla::HloComputation& computation = *run[0]->parent();
  const Instructions live = Live(computation);
  const Set is_member(run.begin(), run.end()),
      is_live(live.begin(), live.end());
  Instructions results;
  absl::c_copy_if(run, std::back_inserter(results), [&](const Instruction* x) {
    return x->shape().IsArray() && IsReadOutside(x, is_member, is_live);
  });
  const size_t own = results.size();
  absl::c_copy_if(state, std::back_inserter(results),
                  [&](const Instruction* x) { return !is_member.contains(x); });
  const Kernel kernel = Outline(run, results);
  made.insert(kernel.results.begin(), kernel.results.end());
  for (size_t i = 0; i < results.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        i < own ? results[i]->ReplaceAllUsesWith(kernel.results[i])
                : results[i]->ReplaceUseWith(computation.root_instruction(),
                                             kernel.results[i]));
  }
  const Instructions inside = Within(*kernel.work);
  ABSL_RETURN_IF_ERROR(WriteDotsOut(inside));
  for (Instruction* x : inside) {
    if (x->opcode() == Op::kReduce && Combiner(x) && CanKeepFromLibrary(x) &&
        Size(x->operand(0)) >= kLeastForLibrary)
      KeepFromLibrary(x);
  }
  return PrepareForKernel(inside);
}

// The small results of a loop's body that the earlier runs made. Any other call
// may come after the last run.
Instructions EarlyState(const xla::HloComputation& body, const Set& made) {
  Instructions state;
  if (body.caller_instructions(Op::kWhile).empty() ||
      body.root_instruction()->opcode() != Op::kTuple)
    return state;
  for (Instruction* x : body.root_instruction()->unique_operands()) {
    if (made.contains(x) && Size(x) <= kSmallElements) state.push_back(x);
  }
  return state;
}

absl::Status MakeKernels(xla::HloComputation& computation, Test may_join) {
  for (Instruction* x : Live(computation)) ABSL_RETURN_IF_ERROR(Unpack(x));
  std::vector<Instructions> runs = SmallRuns(computation, may_join);
  const auto is_short = [](const Instructions& run) {
    return run.size() < kShortestRun && absl::c_all_of(run, IsNoLoop);
  };
  runs.erase(std::remove_if(runs.begin(), runs.end(), is_short), runs.end());
  Set made;
  for (const Instructions& run : runs) {
    const bool is_last = &run == &runs.back();
    ABSL_RETURN_IF_ERROR(MakeKernel(
        run, is_last ? EarlyState(computation, made) : Instructions(), made));
  }
  return absl::OkStatus();
}

absl::Status MakeKernelsWithin(xla::HloComputation& computation,
                               Test may_join) {
  ABSL_RETURN_IF_ERROR(MakeKernels(computation, may_join));
  for (const Instruction* x : Live(computation)) {
    if (!Branches(x)) continue;
    for (xla::HloComputation* branch : x->called_computations())
      ABSL_RETURN_IF_ERROR(MakeKernelsWithin(*branch, may_join));
  }
  return absl::OkStatus();
}

bool Stands(const Site& site) {
  return site.spans_module ||
         !IsInOneKernel(*site.anchor->while_body()->root_instruction());
}

absl::Status Build(const Site& site) {
  Instruction* loop = site.anchor;
  if (site.spans_module)
    return MakeKernelsWithin(*loop->GetModule()->entry_computation(), IsNoLoop);
  ABSL_RETURN_IF_ERROR(MakeKernels(
      *loop->parent(), [&](const Instruction* x) { return x == loop; }));
  if (!Stands(site)) return absl::OkStatus();
  for (xla::HloComputation* part : loop->called_computations())
    ABSL_RETURN_IF_ERROR(MakeKernelsWithin(*part, xla::HloPredicateTrue));
  return absl::OkStatus();
}

}  // namespace

const Rewrite kFewKernels = {
    .name = "few-kernels",
    .where = "a loop with small operations, or all of those outside loops",
    .help = "compile each run of small operations into one kernel",
    .may_change = Numerics::kOrderOfTerms,
    .kind = SiteKind::kLoops,
    .find = Find,
    .build = Build,
    .stands = Stands,
    .shuns_library = true,
    .outlines = true,
    .often_gains = true,
};

}  // namespace xla_ml
