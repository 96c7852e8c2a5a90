// The table of actions. Stored plans and policies refer to these names, so a
// released name keeps its meaning.
//
// Two of XLA's options are left out on purpose. Multi-output fusion can turn a
// 0.2 ms program into one that runs for minutes. Region analysis in copy
// insertion gives a wrong result on the corpus's chemical_kinetics/species6.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "xla/xla_data.pb.h"
#include "xla_ml_pass/actions/action.h"
#include "xla_ml_pass/actions/older_emitter.h"

namespace xla_ml {
namespace {

using Op = xla::HloOpcode;
using Predicate = bool (*)(const Census&);

bool Always(const Census&) { return true; }

template <Op... kAnyOf>
bool Has(const Census& census) {
  return census.Has(kAnyOf...);
}

bool HasDots(const Census& census) { return census.dots > 1; }

// (A B) C and A (B C) have other terms, which overflow and cancel elsewhere.
bool CanRegroupDots(const Census& census) {
  return census.dots > 0 && !census.has_float_dot;
}

// The zeros that it multiplies by would spread a NaN to the other groups.
bool CanExpandGroups(const Census& census) {
  return census.has_grouped_convolution && !census.has_float_convolution;
}

// Partial sums would be rounded to the narrow type, where stock XLA keeps f32.
bool CanSplitReductions(const Census& census) {
  return census.longest_reduction > 8 &&
         census.longest_narrow_float_reduction <= 8;
}

// The error of a sum in sequence grows with its length; a tree's does not.
bool CanSumInSequence(const Census& census) {
  return census.longest_reduction > 32 &&
         census.longest_f32_reduction <= 8192 &&
         census.longest_narrow_float_reduction <= 32;
}

// The library sums narrow floats in f32; XLA's own loops round at every step.
// It can also leave out the roundings to bf16 around a reduction.
bool CanReduceWithoutLibrary(const Census& census) {
  return census.Has(Op::kReduce, Op::kReduceWindow) &&
         !census.has_emulated_floats &&
         census.longest_narrow_float_reduction <= 32;
}

bool HasNarrowReduction(const Census& census) {
  return census.has_narrow_reduction;
}

bool HasLongWindow(const Census& census) { return census.longest_window > 4; }

// A cumulative sum in one window takes quadratic time.
bool CanKeepWindowsWhole(const Census& census) {
  return census.longest_window > 16 && census.longest_window <= 1024;
}

// Only the newer emitters can generate a scatter.
bool CanLeaveUnwrapped(const Census& census) {
  return !census.Has(Op::kScatter, Op::kSelectAndScatter) &&
         SuitsOlderEmitter(census);
}

bool CanMakeLoopsKernels(const Census& census) {
  return census.Has(Op::kWhile) && SuitsOlderEmitter(census);
}

// Without duplication XLA also drops its check, at 15, on how often one kernel
// evaluates a value. A chain of stencils would then take exponential time.
bool CanFuseUnchecked(const Census& census) {
  return census.most_evaluations <= 15;
}

// XLA's limits hold for each loop of a nest, so they multiply, and LLVM takes
// minutes over that much code in one kernel.
bool CanUnroll(const Census& census) {
  return census.Has(Op::kWhile) && !census.has_one_kernel_loop;
}

// Where XLA leaves out a rounding to bf16 depends on which operations are
// neighbours, and the value guard does not see that far.
template <Op... kAnyOf>
bool CanPart(const Census& census) {
  return census.Has(kAnyOf...) && !census.has_emulated_floats;
}

bool HasAvx512(const Census&) { return __builtin_cpu_supports("avx512f"); }

// `passes` are names from the pass registry, joined by commas.
Action Rewrite(const char* name, const char* passes, Predicate applies,
               const char* description) {
  return {
      name, description, applies,
      FindPasses(absl::StrSplit(passes, ','), /*keeps_values=*/true).value(),
      Setting()};
}

Action Pass(const char* name, Predicate applies, const char* description) {
  return Rewrite(name, name, applies, description);
}

Action Set(std::string name, Setting setting, Predicate applies,
           std::string description) {
  return {
      std::move(name), std::move(description), applies, {}, std::move(setting)};
}

Setting Flag(const char* flag, const char* value) { return {flag, value}; }

Setting Extra(std::string option) {
  return {"xla_backend_extra_options", std::move(option), true};
}

Setting Library(const char* change) {
  return {"xla_cpu_experimental_ynn_fusion_type", change, true};
}

Setting InCodegen(Setting setting) {
  setting.acts_on_codegen = true;
  return setting;
}

Action Skip(const char* pass, Predicate applies, const char* description) {
  return Set(absl::StrCat("skip=", pass),
             {"xla_disable_hlo_passes", pass, true}, applies, description);
}

Action SmallLoops(const char* size, int64_t bytes) {
  return Set(
      absl::StrCat("small-loops=", size),
      Extra(absl::StrCat("xla_cpu_small_while_loop_byte_threshold=", bytes)),
      CanMakeLoopsKernels,
      absl::StrCat("compile a loop into one kernel if an iteration touches "
                   "under ",
                   size, " (stock: 1KiB)"));
}

Action Serializing(Action action, Predicate where = Always) {
  action.serializes = where;
  return action;
}

Action Parting(Action action) {
  action.parts_neighbours = true;
  return action;
}

// XLA has this mode only as a part of multi-output fusion, whose own pass is
// then skipped.
Action NoDuplicates() {
  Action action =
      Set("fuse-without-duplicating",
          Extra("xla_cpu_use_multi_output_fusion=true"), CanFuseUnchecked,
          "compute a shared value once, instead of again in each "
          "kernel that reads it");
  action.companion = {"xla_disable_hlo_passes", "cpu_multi_output_fusion",
                      true};
  return action;
}

// XLA simplifies once more after fusion. That drops a change of layout between
// two bitcasts, unless they are fused, and so would give a wrong result.
Action NoFusion() {
  Action action =
      Skip("fusion", Always, "make each operation a kernel of its own");
  action.companion = {"xla_disable_hlo_passes",
                      "simplification after layout assignment", true};
  return action;
}

Action ScanBlocks(const char* length) {
  return Set(absl::StrCat("scan-blocks=", length),
             Flag("xla_reduce_window_rewrite_base_length", length),
             HasLongWindow,
             absl::StrCat("compute cumulative sums in blocks of ", length,
                          " (stock: 16)"));
}

// One of the rewrites in sites/.
Action AtSites(const char* name, Predicate applies, const char* description) {
  Action action{name, description, applies, {}, {}};
  action.is_at_sites = true;
  return action;
}

Action AtKernels(const char* name, const char* description) {
  Action action = Serializing(AtSites(name, Always, description));
  action.is_at_kernels = true;
  return action;
}

// A library call cannot be part of a loop that is one kernel. The library's
// 8-bit integers saturate where XLA's wrap, and in jaxlib 0.10.2 it can crash
// or hang from rank 7 on, and in 0.10.0 on a conversion to f64. It can drop a
// NaN, a zero's sign or a rounding to bf16, and its functions have no stated
// bound on their error.
bool CanGrowLibrary(const Census& census) {
  return !census.Has(Op::kMaximum, Op::kMinimum, Op::kErf, Op::kExp, Op::kExpm1,
                     Op::kLog, Op::kLog1p, Op::kLogistic, Op::kPower,
                     Op::kRsqrt, Op::kSqrt, Op::kSign, Op::kTanh, Op::kNegate,
                     Op::kSin, Op::kCos, Op::kTan) &&
         !(census.Has(Op::kConvert) && census.types[xla::F64]) &&
         !census.has_emulated_floats && !census.has_one_kernel_loop &&
         !census.types[xla::S8] && !census.types[xla::U8] &&
         census.highest_rank < 7;
}

bool CanFuseAroundDots(const Census& census) {
  return census.Has(Op::kDot) && CanGrowLibrary(census);
}

ActionTable MakeTable() {
  return {
      {"stop", "end the episode; alone, it gives stock XLA", Always, {}, {}},

      // XLA's passes.
      Pass("call-inliner", Has<Op::kCall>, "inline every call"),
      Pass("cse", Always, "merge common subexpressions"),
      Pass("dce", Always, "remove dead code"),
      Pass("algsimp", Always, "simplify, but leave float arithmetic as it is"),
      Pass("constant_folding", Has<Op::kConstant>, "fold constants"),
      Pass("tuple-simplifier", Has<Op::kTuple>, "forward values past tuples"),
      Pass("flatten-call-graph", Has<Op::kCall, Op::kWhile>,
           "give each call site its own copy of the callee"),
      Pass("zero_sized_hlo_elimination", Always,
           "replace empty arrays by constants"),
      Pass("reshape-mover", Has<Op::kReshape, Op::kTranspose>,
           "move reshapes past elementwise operations"),
      Pass("convert-mover", Has<Op::kConvert>,
           "move data in its narrower type"),
      Pass("slice-sinker", Has<Op::kSlice>,
           "compute on a whole array and slice afterwards"),
      Pass("transpose-folding", Has<Op::kTranspose>,
           "fold transposes into dots and convolutions"),
      Pass("dot_dimension_merger", Has<Op::kDot>,
           "merge a dot's batch dimensions"),
      Pass("conv-operand-swapper", Has<Op::kConvolution>,
           "swap a convolution's input and kernel where that is less work"),
      Pass("convolution-group-converter", CanExpandGroups,
           "expand grouped convolutions of integers"),
      Pass("tree_reduction_rewriter", CanSplitReductions,
           "split long reductions into blocks of 32"),
      Pass("tree_reduction_rewriter=8", CanSplitReductions,
           "split long reductions into blocks of 8"),
      Pass("scatter_expander", Has<Op::kScatter>, "turn scatters into loops"),
      Pass("gather_expander", Has<Op::kGather>, "turn gathers into loops"),
      Pass("simplify-conditional", Has<Op::kConditional>,
           "remove trivial conditionals"),
      Pass("simplify-sorts", Has<Op::kSort>, "drop a sort's unused operands"),
      Pass("simplify-while-loops", Has<Op::kWhile>,
           "remove dead loop state, and loops of one trip"),

      // Sequences. Most passes see nothing through the calls that JAX leaves.
      Rewrite("inline+algsimp", "call-inliner,algsimp,cse,dce", Always,
              "inline, then simplify before XLA decomposes the dots"),
      Rewrite("inline+reassociate-dots",
              "call-inliner,algsimp=reassociate-dots,cse,dce", CanRegroupDots,
              "inline, then reorder chains of integer dots to do less work"),
      Rewrite(
          "inline+reduce-through-dots",
          "call-inliner,algsimp=reduce-through-dots,cse,dce", CanRegroupDots,
          "inline, then slice or reduce before an integer dot, not after it"),
      Rewrite("inline+reduce-through-reshapes",
              "call-inliner,algsimp=reduce-through-reshapes,cse,dce",
              Has<Op::kReduce>,
              "inline, then reduce without transposing or reshaping first"),
      Rewrite("inline+cse+dot-merger", "call-inliner,cse,dot-merger,dce",
              HasDots, "inline, then merge dots that share an operand"),
      Rewrite("inline+move-reshapes",
              "call-inliner,algsimp,reshape-mover=broadcasts,dce",
              Has<Op::kReshape, Op::kTranspose>,
              "inline, then move reshapes past broadcast operands too"),
      Rewrite("inline+hoist-invariants",
              "call-inliner,flatten-call-graph,tuple-simplifier,"
              "while-loop-invariant-code-motion=reshapes,dce",
              Has<Op::kWhile>,
              "inline, then hoist loop invariants, reshapes included"),
      Rewrite("inline+sink-constants",
              "call-inliner,flatten-call-graph,tuple-simplifier,"
              "while-loop-constant-sinking=broadcasts,dce",
              Has<Op::kWhile>,
              "inline, then sink constants and their broadcasts into loops"),
      Rewrite("inline+unroll",
              "call-inliner,flatten-call-graph,tuple-simplifier,"
              "while_loop_unroller,call-inliner,tuple-simplifier,dce",
              CanUnroll, "inline, then unroll small loops of up to 32 trips"),
      Rewrite("inline+unroll=8",
              "call-inliner,flatten-call-graph,tuple-simplifier,"
              "while_loop_unroller=8,call-inliner,tuple-simplifier,dce",
              CanUnroll, "inline, then unroll small loops of up to 8 trips"),

      // Settings for the CPU lowering.
      SmallLoops("8KiB", 8 << 10),
      SmallLoops("64KiB", 64 << 10),
      Serializing(SmallLoops("1MiB", 1 << 20)),
      Serializing(SmallLoops("16MiB", 16 << 20)),
      Set("no-library-reduce", Library("-reduce"), CanReduceWithoutLibrary,
          "generate code for reductions instead of calling YNNPACK"),
      Set("no-library-dot", Library("-individual_dot"), Has<Op::kDot>,
          "keep dots out of YNNPACK, so that their loop can be one kernel"),
      Set("no-library-conv", Library("-individual_convolution"),
          Has<Op::kConvolution>,
          "run convolutions in Eigen instead of YNNPACK"),
      Set("library-dot-fusion", Library("+dot"), CanFuseAroundDots,
          "let YNNPACK fuse a dot with the operations around it"),
      Set("library-elementwise", Library("+eltwise"), CanGrowLibrary,
          "run elementwise operations in YNNPACK"),
      ScanBlocks("4"),
      ScanBlocks("64"),
      Set("scan-blocks=none",
          Flag("xla_reduce_window_rewrite_base_length", "0"),
          CanKeepWindowsWhole, "leave each cumulative sum as one window"),
      Serializing(Skip("tree_reduction_rewriter", CanSumInSequence,
                       "reduce in one pass, which lets the input fuse into the "
                       "reduction"),
                  HasNarrowReduction),
      Serializing(Skip("cpu-parallel-task-assigner", Always,
                       "run each generated kernel on one thread")),
      Parting(Skip("simplify-while-loops", CanPart<Op::kWhile>,
                   "leave the state of loops as it is")),
      Parting(Skip("while-loop-invariant-code-motion", CanPart<Op::kWhile>,
                   "recompute invariants inside loops")),
      Parting(Skip("reshape-mover", CanPart<Op::kReshape, Op::kTranspose>,
                   "leave reshapes where they are")),
      Skip("transpose-folding", Has<Op::kDot>,
           "transpose a dot's operands before it"),
      NoFusion(),
      Skip("fusion-wrapper", CanLeaveUnwrapped,
           "generate lone operations with XLA's older emitters"),
      NoDuplicates(),
      Serializing(Set("scheduler=memory",
                      InCodegen(Flag("xla_cpu_scheduler_type",
                                     "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED")),
                      Always, "order kernels to use least memory")),
      Set("vector-bits=512",
          InCodegen(Flag("xla_cpu_prefer_vector_width", "512")), HasAvx512,
          "prefer 512-bit vectors (stock: 256)"),
      Set("no-llvm-unrolling",
          InCodegen(Extra("xla_cpu_disable_loop_unrolling=true")), Always,
          "keep LLVM from unrolling loops"),
      Parting(Set(
          "flatten-after-fusion", Extra("xla_cpu_flatten_after_fusion=true"),
          CanPart<Op::kCall>,
          "inline shared calls only after fusion, so their results are kept")),
      Set("legacy-emitters",
          InCodegen(Extra("xla_cpu_disable_new_fusion_emitters=true")),
          SuitsOlderEmitter,
          "generate fused kernels with XLA's older LLVM emitters"),

      // Our own rewrites.
      AtSites("expand-convolution", Has<Op::kConvolution>,
              "compute a small convolution as a sum of shifted inputs"),
      AtSites("expand-dot", Has<Op::kDot>,
              "compute a dot of up to 10 terms as a sum of products"),
      AtSites("swap-dot", Has<Op::kDot>,
              "multiply a vector by a matrix, not by its transpose"),
      AtSites("scan-in-loop", Has<Op::kReduceWindow>,
              "compute a cumulative sum in a loop, with linear work"),
      AtSites("unroll", Has<Op::kWhile>,
              "unroll a loop of up to 12 trips, such as a random generator's"),
      AtSites("split-narrow", Always,
              "split a last axis of up to 4 into arrays of their own"),
      Serializing(
          AtSites("block", Has<Op::kReduce, Op::kDot>,
                  "reduce large temporaries a block of rows at a time")),
      AtSites("generate-reduce", Has<Op::kReduce>,
              "generate code for a reduction instead of calling YNNPACK"),
      Serializing(AtSites("fuse-reduce", Has<Op::kReduce>,
                          "reduce in one generated pass, fused with the input"),
                  HasNarrowReduction),
      AtSites("materialize", Always,
              "keep a value in a buffer, instead of fusing it into its users"),
      AtSites("materialize-parts", Has<Op::kConcatenate>,
              "keep a concatenation and each of its parts in buffers"),
      AtSites("duplicate", Always,
              "compute a large value again for each user, to save its buffer"),
      AtSites("read-before-update", Has<Op::kWhile>,
              "finish reading an array before it is updated, to save a copy"),
      Serializing(AtSites(
          "one-kernel", Has<Op::kWhile>,
          "compile a loop into one kernel, with its scatters and reductions")),
      AtSites("expand-window", Has<Op::kReduceWindow, Op::kSelectAndScatter>,
              "compute a small pooling, or its gradient, from strided slices"),
      AtSites("pack-sort", Has<Op::kSort>,
              "sort integers that hold a key and a place, with no comparator"),
      AtSites("pack-argmax", Has<Op::kReduce>,
              "find an argmax or argmin as the least of such integers"),
      AtSites("transpose-narrow", Always,
              "move a long axis behind the axes of up to 16 that follow it"),
      Serializing(AtSites("split-batch", Always,
                          "compute on up to 8 parts of a batch in turn")),
      Serializing(AtSites("halve-batch", Always,
                          "compute on the halves of a batch in turn")),
      AtKernels("run-early", "run a kernel as soon as its inputs are ready"),
      AtKernels("run-late", "run a kernel just before its result is needed"),
      AtKernels("run-again",
                "repeat a kernel for its later users, to free its buffer until "
                "then"),
  };
}

}  // namespace

const ActionTable& CpuActions() {
  static const auto* const table = new ActionTable(MakeTable());
  return *table;
}

}  // namespace xla_ml
