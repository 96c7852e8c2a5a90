#include "xla_ml_pass/policy/module_features.h"

#include <algorithm>

namespace xla_ml {
namespace {

template <typename T>
struct Named {
  T value;
  const char* name;
  const char* words;
};

constexpr Named<Kind> kKindNames[] = {
    {kElementwise, "elementwise", "cheap elementwise operations"},
    {kTranscendental, "transcendental", "divisions, exponentials and the like"},
    {kDot, "dot", "dots"},
    {kConvolution, "convolution", "convolutions"},
    {kReduce, "reduce", "reductions"},
    {kWindow, "window", "poolings and cumulative sums"},
    {kGather, "gather", "gathers"},
    {kScatter, "scatter", "scatters"},
    {kSort, "sort", "sorts"},
    {kDynamicSlice, "dynamic_slice", "slices and updates at run time"},
    {kMove, "move", "transposes, pads, slices and concatenations"},
    {kOpaque, "opaque", "FFTs, solvers and custom calls"},
};

constexpr Named<Part> kPartNames[] = {
    {kLaunches, "launch", "starting kernels"},
    {kInF64, "f64", "f64"},
    {kInNarrowFloat, "narrow_float", "bf16, f16 and smaller floats"},
    {kInInteger, "integer", "integers"},
    {kNarrowTrailing, "narrow_trailing",
     "arrays whose last axis is up to 4 long"},
    {kExpanded, "expanded",
     "arrays at least 16 times the data that they come from"},
    {kSmallKernels, "small_kernel", "arrays of under 4,096 elements"},
    {kLargeKernels, "large_kernel", "arrays of over 256 Ki elements"},
    {kSmallDots, "small_dot", "dots of under 64 Ki operations"},
    {kMatrixVectorDots, "matrix_vector_dot",
     "products of a matrix and a vector"},
    {kBatchedDots, "batched_dot", "dots with a batch axis"},
    {kGroupedConvolutions, "grouped_convolution", "convolutions with groups"},
    {kScans, "scan", "windows of over 16 elements that slide by one"},
    {kReducePlain, "reduce_plain", "reductions of data that is not broadcast"},
    {kReduceBroadcast, "reduce_broadcast",
     "reductions of data broadcast 2 to 16 times"},
    {kReduceExpanded, "reduce_expanded",
     "reductions of data broadcast more than that"},
    {kReduceOther, "reduce_other", "small, integer and variadic reductions"},
    {kReduceShortRows, "reduce_short_rows", "reductions of rows of up to 8"},
    {kReduceMediumRows, "reduce_medium_rows", "reductions of rows of 9 to 64"},
    {kReduceLongRows, "reduce_long_rows", "reductions of longer rows"},
    {kReduceNarrowColumns, "reduce_narrow_columns",
     "reductions that keep a last axis of up to 8"},
    {kReduceWideColumns, "reduce_wide_columns",
     "reductions that keep a longer last axis"},
    {kReduceFew, "reduce_few", "reductions of up to 32 terms"},
    {kReduceManyPlain, "reduce_many_plain",
     "longer reductions, of data broadcast under 16 times"},
    {kReduceManyExpanded, "reduce_many_expanded",
     "longer reductions, of data broadcast more"},
    {kReduceExtremum, "reduce_extremum", "maxima and minima over an axis"},
    {kReduceTrigonometric, "reduce_trigonometric",
     "reductions of values that took a sine or the like"},
    {kTrigonometric, "trigonometric", "sines and the like"},
    {kConcatenations, "concatenate", "concatenations"},
    {kSlices, "slice", "static slices, pads and reversals, as in stencils"},
    {kTransposes, "transpose", "transposes"},
};

constexpr Named<int> kLoopSizes[kNumLoopSizes] = {
    {0, "1kib", "under 1 KiB"},  {1, "8kib", "1 to 8 KiB"},
    {2, "64kib", "8 to 64 KiB"}, {3, "1mib", "64 KiB to 1 MiB"},
    {4, "16mib", "1 to 16 MiB"}, {5, "huge", "over 16 MiB"}};

double Share(double cost, const Profile& profile) {
  return std::min(cost / std::max(profile.totals.cost, 1.0), 1.0);
}

using P = const Profile&;

void AddLoopFeatures(const std::string& prefix, const std::string& which,
                     Loop Profile::* loop,
                     std::vector<ModuleFeature>& features) {
  const auto add = [&](const char* name, const char* help, auto compute) {
    features.push_back({prefix + name, which + help, compute});
  };
  add("share", "its share of the cost",
      [=](P p) { return Share((p.*loop).cost, p); });
  add("trips", "its trips", [=](P p) { return (p.*loop).trips; });
  add("state_bytes", "the bytes of its state",
      [=](P p) { return (p.*loop).state_bytes; });
  add("carried_bytes", "the bytes of state that each trip replaces whole",
      [=](P p) { return (p.*loop).carried_bytes; });
  add("trip_bytes", "the memory traffic of a trip",
      [=](P p) { return (p.*loop).trip.traffic_bytes; });
  add("trip_kernels", "the kernels of a trip",
      [=](P p) { return (p.*loop).trip.kernels; });
  add("kernel_bytes", "the traffic of each of those", [=](P p) {
    return (p.*loop).trip.traffic_bytes / ((p.*loop).trip.kernels + 1);
  });
  add("trip_dot_operations", "the operations of a trip's dots",
      [=](P p) { return (p.*loop).trip.kind_operations[kDot]; });
}

std::vector<ModuleFeature> MakeFeatures() {
  std::vector<ModuleFeature> features = {
      {"instructions", "the module's instructions", &Profile::instructions},
      {"calls", "its calls and fusions", &Profile::calls},
      {"argument_bytes", "the bytes of its arguments",
       &Profile::argument_bytes},
      {"result_bytes", "the bytes of its result", &Profile::result_bytes},
      {"largest_array_bytes", "the bytes of the largest array that it computes",
       &Profile::largest_array_bytes},
      {"cost", "the estimated nanoseconds of one run",
       [](P p) { return p.totals.cost; }},
      {"kernels", "the kernels that one run starts",
       [](P p) { return p.totals.kernels; }},
      {"traffic_bytes", "the bytes that those read and write",
       [](P p) { return p.totals.traffic_bytes; }},
      {"cost_per_kernel", "the estimated nanoseconds of each",
       [](P p) { return p.totals.cost / (p.totals.kernels + 1); }},
      {"largest_reduce_expansion",
       "the most times that a reduction's input was broadcast",
       &Profile::largest_reduce_expansion},
      {"largest_reduce_elements",
       "the elements of the largest input to a reduction",
       &Profile::largest_reduce_elements},
      {"longest_reduction", "the most terms in one result of a reduction",
       &Profile::longest_reduction},
      {"longest_window", "the longest axis of any window",
       &Profile::longest_window},
      {"loops", "its loops", &Profile::loops},
      {"uncounted_loops", "those whose trips cannot be read off the module",
       &Profile::uncounted_loops},
      {"loop_depth", "how deep they nest", &Profile::loop_depth},
      {"blocked_loop_share",
       "the share of the cost in loops with a scatter, a sort or a library "
       "call",
       [](P p) { return Share(p.blocked_loop_cost, p); }},
      {"short_loop_share", "the share in loops of up to 8 trips",
       [](P p) { return Share(p.short_loop_cost, p); }},
      {"medium_loop_share", "the share in counted loops of 9 to 32 trips",
       [](P p) { return Share(p.medium_loop_cost, p); }},
      {"slicing_loop_share", "the share in loops that slice arrays at run time",
       [](P p) { return Share(p.slicing_loop_cost, p); }},
      {"looped_dot_share", "the share in dots inside loops",
       [](P p) { return Share(p.looped.kind_cost[kDot], p); }},
      {"looped_reduce_share", "the share in reductions inside loops",
       [](P p) { return Share(p.looped.kind_cost[kReduce], p); }},
      {"looped_move_share", "the share in moving data inside loops",
       [](P p) { return Share(p.looped.kind_cost[kMove], p); }},
      {"looped_concatenate_share", "the share in concatenations inside loops",
       [](P p) { return Share(p.looped.part_cost[kConcatenations], p); }},
      {"looped_matrix_vector_share",
       "the share in matrix-vector products inside loops",
       [](P p) { return Share(p.looped.part_cost[kMatrixVectorDots], p); }},
      {"looped_launch_share", "the share in starting kernels inside loops",
       [](P p) { return Share(p.looped.part_cost[kLaunches], p); }},
      {"looped_integer_share", "the share in integers inside loops",
       [](P p) { return Share(p.looped.part_cost[kInInteger], p); }},
  };
  AddLoopFeatures("hot_loop_", "the costliest loop, without its inner loops: ",
                  &Profile::hottest_loop, features);
  AddLoopFeatures("outer_loop_", "the costliest loop, with its inner loops: ",
                  &Profile::outer_loop, features);
  const std::string share = "the share of the cost in ";
  for (const Named<Kind>& kind : kKindNames) {
    const std::string name = kind.name, words = kind.words;
    features.push_back(
        {name + "_operations", "the scalar operations of " + words,
         [=](P p) { return p.totals.kind_operations[kind.value]; }});
    features.push_back({name + "_bytes", "the memory traffic of " + words,
                        [=](P p) { return p.totals.kind_bytes[kind.value]; }});
    features.push_back({name + "_share", share + words, [=](P p) {
                          return Share(p.totals.kind_cost[kind.value], p);
                        }});
  }
  for (const Named<Part>& part : kPartNames) {
    features.push_back(
        {std::string(part.name) + "_share", share + part.words,
         [=](P p) { return Share(p.totals.part_cost[part.value], p); }});
  }
  for (const Named<int>& size : kLoopSizes) {
    features.push_back(
        {std::string("loop_") + size.name + "_share",
         share + "loops that could be one kernel, and touch " + size.words,
         [=](P p) { return Share(p.loop_cost[size.value], p); }});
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
