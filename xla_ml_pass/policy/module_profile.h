#ifndef XLA_ML_PASS_POLICY_MODULE_PROFILE_H_
#define XLA_ML_PASS_POLICY_MODULE_PROFILE_H_

#include <array>

#include "xla_ml_pass/analysis/work.h"

namespace xla {
class HloModule;
}

namespace xla_ml {

// Parts of a program's cost that are worth knowing apart. They overlap, and a
// reduction counts with the elementwise work that leads up to it.
// module_features.cc says what each is.
enum Part {
  kLaunches,
  kInF64,
  kInNarrowFloat,
  kInInteger,
  kNarrowTrailing,
  kExpanded,
  kSmallKernels,
  kLargeKernels,
  kSmallDots,
  kMatrixVectorDots,
  kBatchedDots,
  kGroupedConvolutions,
  kScans,
  kReducePlain,
  kReduceBroadcast,
  kReduceExpanded,
  kReduceOther,
  kReduceShortRows,
  kReduceMediumRows,
  kReduceLongRows,
  kReduceNarrowColumns,
  kReduceWideColumns,
  kReduceFew,
  kReduceManyPlain,
  kReduceManyExpanded,
  kReduceExtremum,
  kReduceTrigonometric,
  kTrigonometric,
  kConcatenations,
  kSlices,
  kTransposes,
  kNumParts,
};

// Loops are told apart by the bytes that a trip touches: under 1 KiB, 8 KiB,
// 64 KiB, 1 MiB, 16 MiB, and more.
inline constexpr int kNumLoopSizes = 6;

// Totals over some instructions, each weighted by how often it runs. Cost is a
// rough guess in nanoseconds, good only for comparing parts of one program.
struct Totals {
  void Add(const Totals& other, double times);

  double cost = 0;
  double kernels = 0;
  double traffic_bytes = 0;
  std::array<double, kNumKinds> kind_operations{};
  std::array<double, kNumKinds> kind_bytes{};
  std::array<double, kNumKinds> kind_cost{};
  std::array<double, kNumParts> part_cost{};
};

struct Loop {
  double cost = 0;  // Of all its trips, without inner loops.
  double trips = 0;
  double state_bytes = 0;
  double carried_bytes = 0;
  Totals trip;  // One trip, with one trip of each inner loop.
};

// What a module will spend its time on, estimated from its HLO alone.
struct Profile {
  // Takes time linear in the module.
  static Profile Of(const xla::HloModule& module);

  Totals totals;
  double instructions = 0;
  double calls = 0;
  double argument_bytes = 0;
  double result_bytes = 0;
  double largest_array_bytes = 0;
  double largest_reduce_expansion = 0;
  double largest_reduce_elements = 0;
  double longest_reduction = 0;
  double longest_window = 0;

  double loops = 0;
  double uncounted_loops = 0;
  double loop_depth = 0;
  Loop hottest_loop;
  // The loop that costs most with its inner loops, which is what `cost` is
  // here.
  Loop outer_loop;
  // Of all that runs inside loops.
  Totals looped;
  // Of loops that XLA could compile into one kernel, by size.
  std::array<double, kNumLoopSizes> loop_cost{};
  // Of loops that it could not: they hold a scatter, a sort or a library call.
  double blocked_loop_cost = 0;
  // Of loops of up to 8 trips, and of 9 to 32, which could be unrolled.
  double short_loop_cost = 0;
  double medium_loop_cost = 0;
  // Of loops that slice arrays at run time, where XLA may leave copies.
  double slicing_loop_cost = 0;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_POLICY_MODULE_PROFILE_H_
