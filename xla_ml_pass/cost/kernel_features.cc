#include "xla_ml_pass/cost/kernel_features.h"

#include "absl/strings/str_cat.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/analysis/work.h"

namespace xla_ml {
namespace {

using N = const Node&;

const xla::HloModuleConfig& Config(N n) {
  return n.instruction->GetModule()->config();
}

KernelFeature Option(const char* name, const char* help, const char* option) {
  return {name, help, [option](N n) {
            return Config(n).debug_options().xla_backend_extra_options().count(
                option);
          }};
}

template <Op... kAnyOf>
KernelFeature CoreIs(const char* name, const char* help) {
  return {name, help,
          [](N n) { return xla::HloPredicateIsOp<kAnyOf...>(n.work.core); }};
}

template <Op... kAnyOf>
KernelFeature RootIs(const char* name, const char* help) {
  return {name, help,
          [](N n) { return xla::HloPredicateIsOp<kAnyOf...>(n.work.root); }};
}

// It is 0 for a kernel with another core.
template <Op... kAnyOf>
KernelFeature OfCore(const char* name, const char* help,
                     double (*compute)(const Instruction*)) {
  return {name, help, [compute](N n) {
            const Instruction* core = n.work.core;
            return xla::HloPredicateIsOp<kAnyOf...>(core) ? compute(core) : 0;
          }};
}

double Terms(const Instruction* x, int axis) {
  if (x->opcode() == Op::kReduceWindow)
    return x->window().dimensions(axis).size();
  return absl::c_linear_search(x->dimensions(), axis)
             ? x->operand(0)->shape().dimensions(axis)
             : 1;
}

double ReducedLength(const Instruction* x) {
  double length = 1;
  for (size_t axis = 0; axis < DimsOf(x->operand(0)).size(); ++axis)
    length *= Terms(x, axis);
  return length;
}

// The stride of the innermost axis that is reduced, and its terms.
std::pair<double, double> InnermostTerms(const Instruction* x) {
  std::pair<double, double> innermost = {0, 0};
  for (size_t axis = 0; axis < DimsOf(x->operand(0)).size(); ++axis) {
    const double stride = StrideOf(*x->operand(0), axis);
    if (Terms(x, axis) > 1 && (!innermost.first || stride < innermost.first))
      innermost = {stride, Terms(x, axis)};
  }
  return innermost;
}

double Depth(const Instruction* dot) {
  return Operations(*dot, kDot) / std::max(2.0 * Size(dot), 1.0);
}

double FreeElements(const Instruction* dot, int operand) {
  return Size(dot->operand(operand)) /
         std::max(Depth(dot) * DotBatch(dot), 1.0);
}

double DepthStride(const Instruction* dot, int operand) {
  const auto& numbers = dot->dot_dimension_numbers();
  const auto& axes = operand ? numbers.rhs_contracting_dimensions()
                             : numbers.lhs_contracting_dimensions();
  return axes.empty() ? 0 : StrideOf(*dot->operand(operand), axes[0]);
}

double Filters(const Instruction* x) {
  return DimsOf(
      x)[x->convolution_dimension_numbers().output_feature_dimension()];
}

double Channels(const Instruction* x) {
  return DimsOf(x->operand(
      1))[x->convolution_dimension_numbers().kernel_input_feature_dimension()];
}

xla::PrimitiveType CoreType(N n) {
  const Instruction* x = n.work.core;
  return (x->shape().IsArray() || !x->operand_count() ? x : x->operand(0))
      ->shape()
      .element_type();
}

std::vector<KernelFeature> MakeFeatures() {
  using X = const Instruction*;
  constexpr Op kReduce = Op::kReduce, kWindow = Op::kReduceWindow;
  std::vector<KernelFeature> features = {
      {"is_fusion", "1 for a fusion",
       [](N n) { return n.instruction->opcode() == Op::kFusion; }},
      {"is_in_library", "1 for a call to YNNPACK",
       [](N n) { return n.instruction->IsCustomFusion(); }},
      {"is_in_one_kernel", "1 inside a loop that is one kernel",
       [](N n) { return n.scope->is_one_kernel; }},
      {"is_in_loop", "1 if it runs more than once",
       [](N n) { return n.scope->runs > 1; }},
      CoreIs<Op::kWhile>("is_loop", "1 for a loop"),
      CoreIs<Op::kCall, Op::kConditional>("is_call",
                                          "1 for a call or a branch"),
      CoreIs<Op::kDot>("is_dot", "1 if most of its work is a dot"),
      CoreIs<Op::kConvolution>("is_convolution", "likewise, a convolution"),
      CoreIs<kReduce>("is_reduce", "likewise, a reduction"),
      CoreIs<kWindow>("is_window", "likewise, a window"),
      CoreIs<Op::kScatter>("is_scatter", "likewise, a scatter"),
      CoreIs<Op::kSort>("is_sort", "likewise, a sort"),
      CoreIs<Op::kFft>("is_fft", "likewise, an FFT"),
      CoreIs<Op::kCustomCall>("is_custom_call", "likewise, a custom call"),
      RootIs<Op::kCopy>("ends_in_copy", "1 if its last operation is a copy"),
      RootIs<Op::kConcatenate>("ends_in_concatenate",
                               "likewise, a concatenation"),
      RootIs<Op::kDynamicUpdateSlice>("ends_in_update",
                                      "likewise, an update in place"),
      RootIs<kReduce, kWindow>("ends_in_reduce",
                               "likewise, a reduction or a window"),
      {"is_integer", "1 if its main operation is on integers",
       [](N n) { return xla::primitive_util::IsIntegralType(CoreType(n)); }},
      {"is_complex", "likewise, on complex numbers",
       [](N n) { return xla::primitive_util::IsComplexType(CoreType(n)); }},
      {"is_narrow_float", "likewise, on bf16, f16 or smaller floats",
       [](N n) { return IsNarrowFloat(n.work.core); }},
      {"element_bytes", "the bytes of its widest element",
       [](N n) { return n.work.widest_element_bytes; }},
      {"threads", "how many threads the program will run on",
       [](N n) { return Config(n).intra_op_parallelism_threads(); }},
      {"instructions", "the instructions in its code, with every copy",
       [](N n) { return n.work.instructions; }},
      {"operands", "its operands",
       [](N n) {
         return n.work.instructions ? n.instruction->operand_count() : 0;
       }},
      {"elements", "the elements that it writes",
       [](N n) { return n.work.amounts[kIterations]; }},
      {"bytes", "the bytes that it reads and writes",
       [](N n) {
         return n.work.amounts[kBytesRead] + n.work.amounts[kBytesWritten];
       }},
      {"rough_nanos", "a rough guess at its time", [](N n) { return n.nanos; }},
      {"row_length", "the length of its innermost loop",
       [](N n) { return n.work.row_length; }},
      {"is_row_short", "1 if that is under 8",
       [](N n) { return n.work.row_length < 8; }},
      {"row_remainder", "the share of a row that fills no vector of 8",
       [](N n) { return std::fmod(n.work.row_length, 8) / n.work.row_length; }},
      {"shortest_library_row", "the shortest row that the library gets from it",
       [](N n) { return n.work.shortest_library_row; }},
      {"has_slow_lanes", "1 if most of its steps cannot be vectorised",
       [](N n) {
         const auto& all = n.work.amounts;
         return all[kSines] + all[kGathered] + all[kBranchesInRows] +
                    all[kWrappedIndices] >
                all[kIterations] / 2;
       }},
      {"is_strided", "1 if most of its steps load with a stride",
       [](N n) {
         return n.work.amounts[kStridedLoads] > n.work.amounts[kIterations] / 2;
       }},
      {"is_parallel", "1 if XLA splits it among threads",
       [](N n) { return n.partitions > 1; }},
      {"longest_stride_bytes", "the longest stride of any of its loads",
       [](N n) { return n.work.longest_stride_bytes; }},
      OfCore<kReduce, kWindow>("reduced_length", "the terms of its reduction",
                               ReducedLength),
      OfCore<kReduce, kWindow>(
          "reduced_stride", "the stride of the innermost axis that it reduces",
          [](X x) { return InnermostTerms(x).first; }),
      OfCore<kReduce, kWindow>("reduced_run", "the length of that axis",
                               [](X x) { return InnermostTerms(x).second; }),
      OfCore<kReduce, kWindow>(
          "reduces_rows", "1 if that stride is 1",
          [](X x) -> double { return InnermostTerms(x).first == 1; }),
      OfCore<kReduce, kWindow>(
          "reduces_by_sum", "1 if it adds the terms",
          [](X x) -> double {
            return x->to_apply()->root_instruction()->opcode() == Op::kAdd;
          }),
      OfCore<kReduce, kWindow, Op::kScatter, Op::kSort>(
          "combiner_instructions",
          "the instructions of its combiner or comparator",
          [](X x) -> double { return x->to_apply()->instruction_count(); }),
      OfCore<Op::kDot>("dot_rows", "the rows of its dot's result",
                       [](X x) { return FreeElements(x, 0); }),
      OfCore<Op::kDot>("dot_columns", "the columns of that",
                       [](X x) { return FreeElements(x, 1); }),
      OfCore<Op::kDot>("dot_depth", "the terms of each of its sums", Depth),
      OfCore<Op::kDot>("dot_batch", "how many products it takes side by side",
                       DotBatch),
      OfCore<Op::kDot>("dot_left_is_transposed",
                       "1 if the left side is summed against its layout",
                       [](X x) -> double { return DepthStride(x, 0) > 1; }),
      OfCore<Op::kDot>("dot_right_is_transposed",
                       "1 if the right side is summed along its rows",
                       [](X x) -> double { return DepthStride(x, 1) == 1; }),
      OfCore<Op::kConvolution>(
          "filters", "the output channels of its convolution", Filters),
      OfCore<Op::kConvolution>("channels", "the input channels of one group",
                               Channels),
      OfCore<Op::kConvolution>("taps", "the places in its window",
                               [](X x) {
                                 return Size(x->operand(1)) /
                                        std::max(Filters(x) * Channels(x), 1.0);
                               }),
      OfCore<Op::kConvolution>(
          "groups", "its groups, less 1",
          [](X x) -> double { return x->feature_group_count() - 1; }),
      {"scope_kernels", "the kernels of its computation",
       [](N n) { return n.scope->kernels; }},
      {"scope_bytes", "the bytes that those write",
       [](N n) { return n.scope->bytes; }},
      {"scope_largest_bytes", "the most that one of them writes",
       [](N n) { return n.scope->largest_kernel_bytes; }},
      {"scope_concurrency", "how many more of them could run side by side",
       [](N n) {
         return std::clamp(n.scope->nanos / n.scope->path_nanos - 1, 0.0, 7.0);
       }},
      {"criticality",
       "the longest chain of kernels through it, over the longest of all",
       [](N n) { return n.PathNanos() / n.scope->path_nanos; }},
      Option("legacy_emitters", "1 under the setting of that name",
             "xla_cpu_disable_new_fusion_emitters"),
      Option("no_llvm_unrolling", "1 under the setting of that name",
             "xla_cpu_disable_loop_unrolling"),
      {"memory_scheduler", "1 under the setting scheduler=memory",
       [](N n) {
         return Config(n).debug_options().xla_cpu_scheduler_type() ==
                xla::DebugOptions::CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED;
       }},
  };
  for (int amount = kFloatOperations; amount < kInlinedStarts; ++amount) {
    features.push_back(
        {absl::StrCat(kAmountNames[amount], "_per_step"),
         "that amount, for four steps of its innermost loop", [amount](N n) {
           const auto& all = n.work.amounts;
           return 4 * all[amount] /
                  std::max({all[kIterations], all[kReductionSteps],
                            all[kWindowSteps], all[kLibrarySteps], 1.0});
         }});
  }
  return features;
}

}  // namespace

const std::vector<KernelFeature>& KernelFeatures() {
  static const auto* const features =
      new std::vector<KernelFeature>(MakeFeatures());
  return *features;
}

}  // namespace xla_ml
