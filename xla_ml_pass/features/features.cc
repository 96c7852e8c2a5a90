#include "xla_ml_pass/features/features.h"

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
};

constexpr const char* kLoopSizeNames[kNumLoopSizes] = {"1kib", "8kib",  "64kib",
                                                       "1mib", "16mib", "huge"};

double Share(double cost, const Profile& profile) {
  return profile.totals.cost > 0 ? cost / profile.totals.cost : 0;
}

std::vector<ModuleFeature> MakeFeatures() {
  using P = const Profile&;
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
      {"hot_loop_share", [](P p) { return Share(p.hottest_loop.cost, p); }},
      {"hot_loop_trips", [](P p) { return p.hottest_loop.trips; }},
      {"hot_loop_state_bytes", [](P p) { return p.hottest_loop.state_bytes; }},
      {"hot_loop_carried_bytes",
       [](P p) { return p.hottest_loop.carried_bytes; }},
      {"hot_loop_trip_bytes",
       [](P p) { return p.hottest_loop.trip.traffic_bytes; }},
      {"hot_loop_trip_kernels",
       [](P p) { return p.hottest_loop.trip.kernels; }},
      {"hot_loop_trip_dot_operations",
       [](P p) { return p.hottest_loop.trip.kind_operations[kDot]; }},
  };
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
