#include "xla_ml_pass/sites/site_features.h"

#include "absl/strings/str_cat.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/features/work.h"
#include "xla_ml_pass/sites/estimate.h"
#include "xla_ml_pass/sites/reductions.h"

namespace xla_ml {
namespace {

constexpr size_t kMostDownstream = 60;

// A site, with the totals of its region.
struct View {
  View(const Site& site, const Weights& weights)
      : site(site),
        anchor(site.anchor),
        weights(weights),
        members(site.region.begin(), site.region.end()) {
    for (const Instruction* x : site.region) {
      cost += weights[x].total();
      kernel_runs += weights[x].is_kernel * weights[x].runs;
      largest_bytes = std::max(largest_bytes, weights[x].bytes);
      temporary_bytes += weights[x].temporary_bytes;
      largest_temporary_bytes =
          std::max(largest_temporary_bytes, weights[x].temporary_bytes);
    }
    // A read that is fused costs a copy of the array.
    if (site.choices[0].action == "read-before-update") {
      cost += weights[anchor].runs * kNanosPerByte *
              Bytes(anchor->operand(0)->shape());
    }
  }

  // The cost of what the anchor is fused into.
  double Downstream() const {
    Instructions fused = {site.anchor};
    double nanos = 0;
    for (size_t i = 0; i < fused.size() && fused.size() < kMostDownstream;
         ++i) {
      for (Instruction* user : fused[i]->users()) {
        if (!IsFusible(user) || absl::c_linear_search(fused, user)) continue;
        fused.push_back(user);
        nanos += weights[user].total();
      }
    }
    return nanos;
  }

  // What computing the anchor only once would save, over what its buffer costs.
  double Recomputation() const {
    const Weight& weight = weights[anchor];
    const double buffer =
        weight.runs * (kLaunchNanos + 3 * kNanosPerByte * weight.bytes);
    const double fused = cost * Share([&](const Instruction* x) {
                           return !weights[x].is_kernel || x == anchor;
                         });
    return fused * (1 - 1 / weight.executions) / std::max(buffer, 1.0);
  }

  // Fused, an index that is computed keeps its users from being vectorised too.
  double TimeAtStake() const {
    const bool reindexes =
        xla::HloPredicateIsOp<Op::kConcatenate, Op::kGather, Op::kPad,
                              Op::kReverse, Op::kTranspose>(anchor) &&
        site.choices[0].action == "materialize";
    return cost + (reindexes ? Downstream() / 2 : 0);
  }

  double Share(Test test) const {
    double part = 0;
    for (const Instruction* x : site.region)
      part += test(x) * weights[x].total();
    return part / std::max(cost, 1.0);
  }

  // The geometric mean over the region, weighted by cost.
  double Typical(absl::FunctionRef<double(const Instruction*)> value) const {
    double sum = 0;
    for (const Instruction* x : site.region)
      sum += weights[x].total() * std::log1p(value(x));
    return std::expm1(sum / std::max(cost, 1.0));
  }

  double LargestInput() const {
    double largest = 0;
    for (const Instruction* x : site.region) {
      for (const Instruction* operand : x->operands()) {
        if (!members.contains(operand))
          largest = std::max<double>(largest, Size(operand));
      }
    }
    return largest;
  }

  // The elements that others need too, or that come from outside, for each of
  // the largest array's.
  double Border(bool outgoing) const {
    double border = 0, largest = 1;
    absl::flat_hash_set<const Instruction*> seen;
    for (const Instruction* x : site.region) {
      largest = std::max<double>(largest, Size(x));
      if (outgoing && x != anchor && KindOf(*x) != kView) {
        border += Size(x) * absl::c_any_of(x->users(), [&](auto* user) {
                    return !members.contains(user);
                  });
      }
      for (const Instruction* operand : x->operands()) {
        if (!outgoing && !members.contains(operand) &&
            seen.insert(operand).second)
          border += Size(operand);
      }
    }
    return border / largest;
  }

  // Of the loop that the site is, or else of the computation around it.
  const Trip& trip() const {
    return weights.TripOf(anchor->opcode() == Op::kWhile ? anchor->while_body()
                                                         : anchor->parent());
  }

  const Site& site;
  const Instruction* const anchor;
  const Weights& weights;
  const absl::flat_hash_set<const Instruction*> members;
  double cost = 0;
  double kernel_runs = 0;
  double largest_bytes = 0;
  double temporary_bytes = 0;
  double largest_temporary_bytes = 0;
};

struct Feature {
  std::string name;
  std::function<double(const View&)> compute;
};

template <Op... kAnyOf>
Feature OpcodeShare(const char* name) {
  return {name, [](const View& v) {
            return v.Share(xla::HloPredicateIsOp<kAnyOf...>);
          }};
}

template <Op... kAnyOf>
Feature AnchorIs(const char* name) {
  return {name, [](const View& v) {
            return xla::HloPredicateIsOp<kAnyOf...>(v.anchor);
          }};
}

template <Op... kAnyOf>
Feature Users(const char* name) {
  return {name, [](const View& v) {
            return absl::c_count_if(v.anchor->users(),
                                    xla::HloPredicateIsOp<kAnyOf...>);
          }};
}

Feature ShareOf(const char* name, bool (*test)(const Instruction*)) {
  return {name, [test](const View& v) { return v.Share(test); }};
}

bool RunsAlongRows(const Instruction* x) {
  const int64_t axis = MinorAxis(Walked(x));
  if (x->opcode() == Op::kReduce)
    return absl::c_linear_search(x->dimensions(), axis);
  if (x->opcode() == Op::kConcatenate)
    return x->concatenate_dimension() == axis;
  if (x->opcode() == Op::kTranspose)
    return axis >= 0 && x->dimensions(axis) != MinorAxis(x->operand(0));
  return x->opcode() == Op::kReduceWindow && axis >= 0 &&
         x->window().dimensions(axis).size() > 1;
}

// The elements between two terms of a reduction or a scan.
double Stride(const Instruction* x) {
  const Dims dims = DimsOf(Walked(x));
  double stride = 1;
  for (int64_t axis = dims.size(); axis-- > 0; stride *= dims[axis]) {
    if (x->opcode() == Op::kReduceWindow
            ? x->window().dimensions(axis).size() > 1
            : x->opcode() == Op::kReduce &&
                  absl::c_linear_search(x->dimensions(), axis)) {
      return stride;
    }
  }
  return 0;
}

Feature OfBuffers(const char* name, double Buffers::* share) {
  return {name, [share](const View& v) { return v.site.buffers.*share; }};
}

double OutputFeatures(const Instruction* x) {
  if (x->opcode() != Op::kConvolution) return 0;
  return DimsOf(
             x)[x->convolution_dimension_numbers().output_feature_dimension()] /
         x->feature_group_count();
}

const std::vector<Feature>& Features() {
  using V = const View&;
  using X = const Instruction*;
  static const auto* const features = new std::vector<Feature>{
      {"time_share",
       [](V v) { return std::min(v.TimeAtStake() / v.weights.total, 1.0); }},
      {"memory_share",
       [](V v) {
         return std::min(std::max(v.largest_bytes / v.weights.largest_bytes,
                                  v.site.buffers.ended),
                         1.0);
       }},
      {"largest_bytes", [](V v) { return v.largest_bytes; }},
      {"runs", [](V v) { return v.weights[v.anchor].runs; }},
      {"cost",
       [](V v) { return v.cost / std::max(v.weights[v.anchor].runs, 1.0); }},
      {"kernel_cost",
       [](V v) {
         return v.cost /
                std::max(v.kernel_runs, v.weights[v.anchor].runs + 1e-9);
       }},
      {"instructions", [](V v) { return v.site.region.size(); }},
      {"length", [](V v) { return v.site.length; }},
      {"elements", [](V v) { return Size(v.anchor); }},
      {"trailing", [](V v) { return Trailing(Walked(v.anchor)); }},
      {"typical_elements",
       [](V v) { return v.Typical([](X x) { return Size(Walked(x)); }); }},
      {"typical_trailing",
       [](V v) { return v.Typical([](X x) { return Trailing(Walked(x)); }); }},
      {"dot_operations",
       [](V v) {
         double most = 0;
         for (X x : v.site.region) {
           if (x->opcode() == Op::kDot && DimsOf(x).size() > 1)
             most = std::max(most, Operations(*x, kDot));
         }
         return most;
       }},
      {"expansion",
       [](V v) {
         return Size(Walked(v.anchor)) / std::max(v.LargestInput(), 1.0);
       }},
      {"inflow", [](V v) { return v.Border(false); }},
      {"outflow", [](V v) { return v.Border(true); }},
      {"evaluations", [](V v) { return v.weights[v.anchor].evaluations; }},
      {"is_kernel", [](V v) { return v.weights[v.anchor].is_kernel; }},
      {"runs_along_rows", [](V v) { return RunsAlongRows(v.anchor); }},
      {"output_features", [](V v) { return OutputFeatures(v.anchor); }},
      {"is_in_library", [](V v) { return GoesToLibrary(v.anchor); }},
      {"is_extremum",
       [](V v) {
         return v.anchor->opcode() == Op::kReduce &&
                xla::HloPredicateIsOp<Op::kMaximum, Op::kMinimum>(
                    v.anchor->to_apply()->root_instruction());
       }},
      {"users", [](V v) { return v.anchor->user_count(); }},
      Users<Op::kReduce>("reduce_users"),
      Users<Op::kSlice, Op::kPad, Op::kConcatenate>("shifting_users"),
      AnchorIs<Op::kConcatenate, Op::kPad>("is_concatenate"),
      AnchorIs<Op::kTranspose, Op::kReverse>("is_transpose"),
      AnchorIs<Op::kGather, Op::kDynamicSlice>("is_gather"),
      OpcodeShare<Op::kDot>("dot_share"),
      OpcodeShare<Op::kConvolution>("convolution_share"),
      OpcodeShare<Op::kReduce, Op::kReduceWindow>("reduce_share"),
      OpcodeShare<Op::kScatter>("scatter_share"),
      OpcodeShare<Op::kGather>("gather_share"),
      OpcodeShare<Op::kDynamicSlice, Op::kDynamicUpdateSlice>(
          "dynamic_slice_share"),
      OpcodeShare<Op::kConcatenate, Op::kPad>("concatenate_share"),
      OpcodeShare<Op::kSlice>("slice_share"),
      OpcodeShare<Op::kTranspose, Op::kReverse>("transpose_share"),
      OpcodeShare<Op::kSelect, Op::kCompare>("select_share"),
      OpcodeShare<Op::kXor, Op::kShiftLeft, Op::kShiftRightLogical>(
          "bitwise_share"),
      ShareOf("transcendental_share",
              [](X x) { return KindOf(*x) == kTranscendental; }),
      ShareOf("trigonometric_share", [](X x) { return IsTrigonometric(*x); }),
      ShareOf(
          "matrix_dot_share",
          [](X x) { return x->opcode() == Op::kDot && DimsOf(x).size() > 1; }),
      ShareOf("library_share", GoesToLibrary),
      ShareOf("parallel_share",
              [](X x) { return Size(Walked(x)) >= kParallelElements; }),
      ShareOf("f64_share",
              [](X x) { return x->shape().element_type() == xla::F64; }),
      ShareOf("integer_share",
              [](X x) {
                return xla::primitive_util::IsIntegralType(
                    x->shape().element_type());
              }),
      ShareOf("narrow_share", [](X x) { return Trailing(Walked(x)) < 8; }),
      {"stride", [](V v) { return Stride(v.anchor); }},
      {"dot_batch", [](V v) { return DotBatch(v.anchor); }},
      {"element_cost",
       [](V v) {
         const double elements =
             v.weights[v.anchor].runs * Size(Walked(v.anchor));
         return elements > 0 ? 10 * v.cost / elements : 0;
       }},
      {"kernels",
       [](V v) {
         return v.kernel_runs / std::max(v.weights[v.anchor].runs, 1.0);
       }},
      {"trip_cost", [](V v) { return v.trip().nanos; }},
      {"trip_kernels", [](V v) { return v.trip().kernels; }},
      {"trip_bytes", [](V v) { return v.trip().bytes; }},
      {"trip_fits_in_kernel", [](V v) { return v.trip().fits_in_kernel; }},
      {"executions", [](V v) { return v.weights[v.anchor].executions; }},
      {"copies", [](V v) { return v.weights[v.anchor].copies; }},
      {"recomputation", [](V v) { return v.Recomputation(); }},
      {"downstream_share",
       [](V v) {
         const double downstream = v.Downstream();
         return downstream / std::max(downstream + v.cost, 1.0);
       }},
      {"is_result", [](V v) { return IsResult(v.anchor); }},
      Users<Op::kDot, Op::kConvolution>("product_users"),
      {"temporaries_share",
       [](V v) { return v.temporary_bytes / v.weights.temporary_bytes; }},
      {"largest_temporary_share",
       [](V v) {
         return v.largest_temporary_bytes / v.weights.largest_temporary_bytes;
       }},
      {"module_temporaries", [](V v) { return v.weights.temporary_bytes; }},
      OfBuffers("made_share", &Buffers::made),
      OfBuffers("ended_share", &Buffers::ended),
      OfBuffers("live_share", &Buffers::live),
      OfBuffers("live_before_share", &Buffers::live_before),
      OfBuffers("live_after_share", &Buffers::live_after),
      OfBuffers("live_while_idle_share", &Buffers::live_while_idle),
      OfBuffers("prolonged_share", &Buffers::prolonged),
      {"growth_share",
       [](V v) {
         const Buffers& buffers = v.site.buffers;
         return buffers.made / std::max(buffers.made + buffers.ended, 1e-9);
       }},
  };
  return *features;
}

}  // namespace

const std::vector<std::string>& SiteFeatureNames() {
  static const auto* const names = [] {
    auto* names = new std::vector<std::string>;
    for (const Feature& feature : Features())
      names->push_back("site_" + feature.name);
    for (int i = 0; i < kEmbeddingSize; ++i)
      names->push_back(absl::StrCat("site_embedding_", i));
    return names;
  }();
  return *names;
}

SiteFeatures Describe(const Site& site, const Weights& weights) {
  const View view(site, weights);
  SiteFeatures features;
  for (const Feature& feature : Features()) {
    features.values.push_back(std::min(feature.compute(view), 1e30));
  }
  for (float value : weights.Embed(site.region))
    features.values.push_back(value);
  features.time_share = features.values[0];
  features.memory_share = features.values[1];
  const Instruction* x = site.anchor;
  features.description =
      x->opcode() == Op::kWhile
          ? absl::StrCat("a loop of ", site.region.size(), " instructions")
          : absl::StrCat(xla::HloOpcodeString(x->opcode()), " over ",
                         Walked(x)->shape().ToString());
  return features;
}

}  // namespace xla_ml
