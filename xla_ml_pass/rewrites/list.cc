#include "xla_ml_pass/rewrites/all_headers.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

absl::Span<const Rewrite* const> Rewrites() {
  // A new one goes last, so that actions and sites keep their numbers.
  // clang-format off
  static constexpr const Rewrite* kList[] = {
      &kExpandConvolution,
      &kExpandDot,
      &kSwapDot,
      &kScanInLoop,
      &kUnroll,
      &kSplitNarrow,
      &kBlock,
      &kGenerateReduce,
      &kFuseReduce,
      &kMaterialize,
      &kMaterializeParts,
      &kDuplicate,
      &kReadBeforeUpdate,
      &kOneKernel,
      &kExpandWindow,
      &kPackSort,
      &kPackArgmax,
      &kTransposeNarrow,
      &kSplitBatch,
      &kHalveBatch,
      &kRunEarly,
      &kRunLate,
      &kRunAgain,
      &kFewKernels,
      &kExpandLinearAlgebra,
      &kVectorize,
      &kVectorizeInRange,
      &kBlockLanes,
      &kStopLanes,
      &kHoistDots,
      &kTransposeDot,
      &kConvolveByDot,
      &kLoopConvolution,
      &kReorderConvolution,
      &kSumTaps,
      &kShareHalo,
      &kFuseLongReduce,
      &kBlockScatter,
      &kSelectRanks,
      &kMaskUpdates,
      &kCombine,
  };
  // clang-format on
  return kList;
}

}  // namespace xla_ml
