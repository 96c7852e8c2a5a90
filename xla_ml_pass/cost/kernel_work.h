#ifndef XLA_ML_PASS_COST_KERNEL_WORK_H_
#define XLA_ML_PASS_COST_KERNEL_WORK_H_

#include <array>

namespace xla {
class HloInstruction;
}

namespace xla_ml {

// What a kernel's time is made of. A cost model learns the price of each.
enum Amount {
  kStarts,
  kBytesRead,
  kBytesWritten,
  kIterations,
  kRows,
  kFloatOperations,
  kIntegerOperations,
  kSelections,
  kConversions,
  kDivisions,
  kExponentials,
  kLogarithms,
  kSines,
  kDotOperations,
  kDotBatches,
  kConvolutionOperations,
  kReductionSteps,
  kWindowSteps,
  kGathered,
  kScattered,
  kComparisonsToSort,
  kBranchesInRows,
  kBranchesBetweenRows,
  kWrappedIndices,
  kLoads,
  kStridedLoads,
  kOpaqueElements,
  kLibraryOperations,
  kLibraryFunctions,
  kLibrarySteps,
  kLibraryRows,
  kInlinedStarts,
  kNumAmounts,
};

// Cost models bind to these, so a released name keeps its meaning.
inline constexpr const char* kAmountNames[kNumAmounts] = {
    "starts",
    "bytes_read",
    "bytes_written",
    "iterations",
    "rows",
    "float_operations",
    "integer_operations",
    "selections",
    "conversions",
    "divisions",
    "exponentials",
    "logarithms",
    "sines",
    "dot_operations",
    "dot_batches",
    "convolution_operations",
    "reduction_steps",
    "window_steps",
    "gathered",
    "scattered",
    "comparisons_to_sort",
    "branches_in_rows",
    "branches_between_rows",
    "wrapped_indices",
    "loads",
    "strided_loads",
    "opaque_elements",
    "library_operations",
    "library_functions",
    "library_steps",
    "library_rows",
    "inlined_starts",
};

// One run of an instruction of a lowered module. Inside a fusion it follows the
// loop that XLA generates: a value counts once for each index that it is read
// at, and once a row if the innermost loop does not change it.
struct KernelWork {
  static KernelWork Of(const xla::HloInstruction& kernel);

  std::array<double, kNumAmounts> amounts{};
  // Its dot, convolution, reduction, scatter or sort, or else its root.
  const xla::HloInstruction* core = nullptr;
  const xla::HloInstruction* root = nullptr;
  double instructions = 0;  // In its code, with every copy.
  double row_length = 1;
  double shortest_library_row = 0;
  double longest_stride_bytes = 0;
  double widest_element_bytes = 0;
};

// The elements from one index along `axis` to the next, in memory.
double StrideOf(const xla::HloInstruction& array, int axis);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_COST_KERNEL_WORK_H_
