#include "xla_ml_pass/features/features.h"

#include <algorithm>

namespace xla_ml {
namespace {

constexpr std::pair<Kind, const char*> kKindNames[] = {
    {kElementwise, "elementwise"},
    {kTranscendental, "transcendental"},
    {kDot, "dot"},
    {kConvolution, "convolution"},
    {kReduce, "reduce"},
    {kWindow, "window"},
    {kGather, "gather"},
    {kScatter, "scatter"},
    {kSort, "sort"},
    {kDynamicSlice, "dynamic_slice"},
    {kMove, "move"},
    {kOpaque, "opaque"},
};

constexpr std::pair<Part, const char*> kPartNames[] = {
    {kLaunches, "launch"},
    {kInF64, "f64"},
    {kInNarrowFloat, "narrow_float"},
    {kInInteger, "integer"},
    {kNarrowTrailing, "narrow_trailing"},
    {kExpanded, "expanded"},
    {kSmallKernels, "small_kernel"},
    {kLargeKernels, "large_kernel"},
    {kSmallDots, "small_dot"},
    {kMatrixVectorDots, "matrix_vector_dot"},
    {kBatchedDots, "batched_dot"},
    {kGroupedConvolutions, "grouped_convolution"},
    {kScans, "scan"},
    {kReducePlain, "reduce_plain"},
    {kReduceBroadcast, "reduce_broadcast"},
    {kReduceExpanded, "reduce_expanded"},
    {kReduceOther, "reduce_other"},
    {kReduceShortRows, "reduce_short_rows"},
    {kReduceMediumRows, "reduce_medium_rows"},
    {kReduceLongRows, "reduce_long_rows"},
    {kReduceNarrowColumns, "reduce_narrow_columns"},
    {kReduceWideColumns, "reduce_wide_columns"},
    {kReduceFew, "reduce_few"},
    {kReduceManyPlain, "reduce_many_plain"},
    {kReduceManyExpanded, "reduce_many_expanded"},
    {kReduceExtremum, "reduce_extremum"},
    {kReduceTrigonometric, "reduce_trigonometric"},
    {kTrigonometric, "trigonometric"},
    {kConcatenations, "concatenate"},
    {kSlices, "slice"},
    {kTransposes, "transpose"},
};

constexpr const char* kLoopSizeNames[kNumLoopSizes] = {"1kib", "8kib",  "64kib",
                                                       "1mib", "16mib", "huge"};

double Share(double cost, const Profile& profile) {
  return std::min(cost / std::max(profile.totals.cost, 1.0), 1.0);
}

using P = const Profile&;

void AddLoopFeatures(const std::string& prefix, Loop Profile::* loop,
                     std::vector<ModuleFeature>& features) {
  const auto add = [&](const char* name, auto compute) {
    features.push_back({prefix + name, compute});
  };
  add("share", [=](P p) { return Share((p.*loop).cost, p); });
  add("trips", [=](P p) { return (p.*loop).trips; });
  add("state_bytes", [=](P p) { return (p.*loop).state_bytes; });
  add("carried_bytes", [=](P p) { return (p.*loop).carried_bytes; });
  add("trip_bytes", [=](P p) { return (p.*loop).trip.traffic_bytes; });
  add("trip_kernels", [=](P p) { return (p.*loop).trip.kernels; });
  add("kernel_bytes", [=](P p) {
    return (p.*loop).trip.traffic_bytes / ((p.*loop).trip.kernels + 1);
  });
  add("trip_dot_operations",
      [=](P p) { return (p.*loop).trip.kind_operations[kDot]; });
}

std::vector<ModuleFeature> MakeFeatures() {
  std::vector<ModuleFeature> features = {
      {"instructions", &Profile::instructions},
      {"calls", &Profile::calls},
      {"argument_bytes", &Profile::argument_bytes},
      {"result_bytes", &Profile::result_bytes},
      {"largest_array_bytes", &Profile::largest_array_bytes},
      {"cost", [](P p) { return p.totals.cost; }},
      {"kernels", [](P p) { return p.totals.kernels; }},
      {"traffic_bytes", [](P p) { return p.totals.traffic_bytes; }},
      {"cost_per_kernel",
       [](P p) { return p.totals.cost / (p.totals.kernels + 1); }},
      {"largest_reduce_expansion", &Profile::largest_reduce_expansion},
      {"largest_reduce_elements", &Profile::largest_reduce_elements},
      {"longest_reduction", &Profile::longest_reduction},
      {"longest_window", &Profile::longest_window},
      {"loops", &Profile::loops},
      {"uncounted_loops", &Profile::uncounted_loops},
      {"loop_depth", &Profile::loop_depth},
      {"blocked_loop_share", [](P p) { return Share(p.blocked_loop_cost, p); }},
      {"short_loop_share", [](P p) { return Share(p.short_loop_cost, p); }},
      {"medium_loop_share", [](P p) { return Share(p.medium_loop_cost, p); }},
      {"slicing_loop_share", [](P p) { return Share(p.slicing_loop_cost, p); }},
      {"looped_dot_share",
       [](P p) { return Share(p.looped.kind_cost[kDot], p); }},
      {"looped_reduce_share",
       [](P p) { return Share(p.looped.kind_cost[kReduce], p); }},
      {"looped_move_share",
       [](P p) { return Share(p.looped.kind_cost[kMove], p); }},
      {"looped_concatenate_share",
       [](P p) { return Share(p.looped.part_cost[kConcatenations], p); }},
      {"looped_matrix_vector_share",
       [](P p) { return Share(p.looped.part_cost[kMatrixVectorDots], p); }},
      {"looped_launch_share",
       [](P p) { return Share(p.looped.part_cost[kLaunches], p); }},
      {"looped_integer_share",
       [](P p) { return Share(p.looped.part_cost[kInInteger], p); }},
  };
  AddLoopFeatures("hot_loop_", &Profile::hottest_loop, features);
  AddLoopFeatures("outer_loop_", &Profile::outer_loop, features);
  for (const auto& [kind, name] : kKindNames) {
    const std::string prefix = name;
    features.push_back({prefix + "_operations", [kind = kind](P p) {
                          return p.totals.kind_operations[kind];
                        }});
    features.push_back({prefix + "_bytes", [kind = kind](P p) {
                          return p.totals.kind_bytes[kind];
                        }});
    features.push_back({prefix + "_share", [kind = kind](P p) {
                          return Share(p.totals.kind_cost[kind], p);
                        }});
  }
  for (const auto& [part, name] : kPartNames) {
    features.push_back({std::string(name) + "_share", [part = part](P p) {
                          return Share(p.totals.part_cost[part], p);
                        }});
  }
  for (int size = 0; size < kNumLoopSizes; ++size) {
    features.push_back({std::string("loop_") + kLoopSizeNames[size] + "_share",
                        [size](P p) { return Share(p.loop_cost[size], p); }});
  }
  return features;
}

}  // namespace

const std::vector<ModuleFeature>& ModuleFeatures() {
  static const auto* const features =
      new std::vector<ModuleFeature>(MakeFeatures());
  return *features;
}

}  // namespace xla_ml
