#include "xla_ml_pass/sites/site_features.h"

#include "absl/strings/str_cat.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/features/loops.h"
#include "xla_ml_pass/features/work.h"
#include "xla_ml_pass/sites/builders.h"
#include "xla_ml_pass/sites/reductions.h"

namespace xla_ml {
namespace {

// Rough nanoseconds, good only for comparing parts of one program.
constexpr double kLaunchNanos = 60;
constexpr double kNanosPerByte = 0.03;
constexpr double kNanosPerOperation[kNumKinds] = {
    0.08, 0.7, 0.03, 0.04, 0.2, 0.5, 0.7, 3, 5, 0.1, 0.3, 5};
constexpr double kNanosPerSine = 4;
constexpr double kGuessedTrips = 32;
constexpr double kMostEvaluations = 1000;

// An instruction's part in one run of the program.
struct Weight {
  double runs = 0;
  // How often fusion has each element computed.
  double evaluations = 1;
  bool is_kernel = false;
  double nanos = 0;  // Of one run, with all its evaluations.
  double total() const { return runs * nanos; }
};

// The array that an instruction walks over.
const Instruction* Walked(const Instruction* x) {
  const bool reads = x->opcode() == Op::kReduce || x->opcode() == Op::kSort;
  return reads                                    ? x->operand(0)
         : x->opcode() == Op::kDynamicUpdateSlice ? x->operand(1)
                                                  : x;
}

// The last axis that is longer than 1; -1 if there is none.
int64_t MinorAxis(const Instruction* x) {
  const Dims dims = DimsOf(x);
  int64_t axis = static_cast<int64_t>(dims.size()) - 1;
  while (axis >= 0 && dims[axis] == 1) --axis;
  return axis;
}

double Trailing(const Instruction* x) {
  return MinorAxis(x) < 0 ? 1 : DimsOf(x)[MinorAxis(x)];
}

double Nanos(const Instruction* x, Kind kind) {
  if (kind >= kNumKinds || x->opcode() == Op::kAddDependency) return 0;
  double each = IsTrigonometric(*x) ? kNanosPerSine : kNanosPerOperation[kind];
  if (kind == kConvolution) {
    // A library's speed comes from reusing each input for many features.
    const double features = DimsOf(
        x)[x->convolution_dimension_numbers().output_feature_dimension()];
    each *=
        std::max(1.0, 16 * x->feature_group_count() / std::max(features, 1.0));
  } else if (kind == kDot) {
    each *= DimsOf(x).size() < 2 ? 4 : std::max(1.0, 16 / Trailing(x));
  }
  return each * Operations(*x, kind);
}

class Weights {
 public:
  explicit Weights(xla::HloModule& module) {
    const Instructions all = Within(*module.entry_computation());
    absl::flat_hash_map<const xla::HloComputation*, double> runs = {
        {module.entry_computation(), 1}};
    for (const Instruction* x : all) {
      const double own = weights_[x].runs = runs[x->parent()];
      const double times =
          x->opcode() == Op::kWhile ? CountedTrips(*x).value_or(kGuessedTrips)
          : x->opcode() == Op::kConditional ? 1.0 / x->branch_count()
                                            : 1;
      for (const auto* callee : x->called_computations())
        runs[callee] = std::min(own * times, 1e15);
    }
    for (auto it = all.rbegin(); it != all.rend(); ++it) Weigh(*it);
  }

  const Weight& operator[](const Instruction* x) const {
    return weights_.at(x);
  }

  double total = 1;
  double largest_bytes = 1;

 private:
  void Weigh(const Instruction* x) {
    const Kind kind = KindOf(*x);
    double shared = 1, own = 0;
    bool is_kernel = !IsFusible(x) || x->IsRoot();
    for (const Instruction* user : x->users()) {
      const double times = weights_[user].evaluations;
      if (!IsFusible(user)) {
        is_kernel |= user->opcode() != Op::kDynamicUpdateSlice;
      } else if (user->IsElementwise() || user->opcode() == Op::kReshape) {
        shared = std::max(shared, times);
      } else {
        own += times * Size(Walked(user)) / std::max<double>(Size(x), 1);
      }
    }
    Weight& weight = weights_[x];
    weight.evaluations = std::min(std::max(shared, own), kMostEvaluations);
    // XLA does not compute these twice, though it counts a sine as cheap.
    const bool is_dear = kind == kReduce || kind == kGather ||
                         (kind == kTranscendental && !IsTrigonometric(*x));
    if (!IsFusible(x) ||
        (is_dear && (weight.evaluations > 1 || x->user_count() > 1))) {
      weight.evaluations = 1;
      is_kernel = true;
    }
    weight.is_kernel =
        is_kernel && kind != kFree && x->opcode() != Op::kAddDependency;
    const double bytes = Bytes(
        (x->opcode() == Op::kDynamicUpdateSlice ? x->operand(1) : x)->shape());
    weight.nanos =
        Nanos(x, kind) * weight.evaluations +
        weight.is_kernel * (kLaunchNanos + 2 * kNanosPerByte * bytes);
    total += weight.total();
    if (kind < kNumKinds)
      largest_bytes = std::max(largest_bytes, Bytes(x->shape()));
  }

  absl::flat_hash_map<const Instruction*, Weight> weights_;
};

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
      if (KindOf(*x) < kNumKinds)
        largest_bytes = std::max(largest_bytes, Bytes(x->shape()));
    }
    // A read that is fused costs a copy of the array.
    if (site.choices[0].action == "read-before-update") {
      cost += weights[anchor].runs * kNanosPerByte *
              Bytes(anchor->operand(0)->shape());
    }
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

  const Site& site;
  const Instruction* const anchor;
  const Weights& weights;
  const absl::flat_hash_set<const Instruction*> members;
  double cost = 0;
  double kernel_runs = 0;
  double largest_bytes = 0;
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
       [](V v) { return std::min(v.cost / v.weights.total, 1.0); }},
      {"memory_share",
       [](V v) {
         return std::min(v.largest_bytes / v.weights.largest_bytes, 1.0);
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
  };
  return *features;
}

}  // namespace

const std::vector<std::string>& SiteFeatureNames() {
  static const auto* const names = [] {
    auto* names = new std::vector<std::string>;
    for (const Feature& feature : Features())
      names->push_back("site_" + feature.name);
    return names;
  }();
  return *names;
}

std::vector<SiteFeatures> DescribeSites(xla::HloModule& module,
                                        const std::vector<Site>& sites) {
  if (sites.empty()) return {};
  const Weights weights(module);
  std::vector<SiteFeatures> described;
  for (const Site& site : sites) {
    const View view(site, weights);
    SiteFeatures& features = described.emplace_back();
    for (const Feature& feature : Features()) {
      features.values.push_back(std::min(feature.compute(view), 1e30));
    }
    features.time_share = features.values[0];
    features.memory_share = features.values[1];
    const Instruction* x = site.anchor;
    features.description =
        x->opcode() == Op::kWhile
            ? absl::StrCat("a loop of ", site.region.size(), " instructions")
            : absl::StrCat(xla::HloOpcodeString(x->opcode()), " over ",
                           Walked(x)->shape().ToString());
  }
  return described;
}

}  // namespace xla_ml
