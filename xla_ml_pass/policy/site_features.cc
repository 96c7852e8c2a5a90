#include "xla_ml_pass/policy/site_features.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/policy/site_view.h"

namespace xla_ml {
namespace {

struct Feature {
  std::string name;
  std::string help;
  std::function<double(const SiteView&)> compute;
};

template <Op... kAnyOf>
Feature OpcodeShare(const char* name, const char* help) {
  return {name, help, [](const SiteView& v) {
            return v.Share(xla::HloPredicateIsOp<kAnyOf...>);
          }};
}

template <Op... kAnyOf>
Feature AnchorIs(const char* name, const char* help) {
  return {name, help, [](const SiteView& v) {
            return xla::HloPredicateIsOp<kAnyOf...>(v.anchor);
          }};
}

template <Op... kAnyOf>
Feature Users(const char* name, const char* help) {
  return {name, help, [](const SiteView& v) {
            return absl::c_count_if(v.anchor->users(),
                                    xla::HloPredicateIsOp<kAnyOf...>);
          }};
}

Feature ShareOf(const char* name, const char* help,
                bool (*test)(const Instruction*)) {
  return {name, help, [test](const SiteView& v) { return v.Share(test); }};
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

Feature OfBuffers(const char* name, const char* help, double Buffers::* share) {
  return {name, help,
          [share](const SiteView& v) { return v.site.buffers.*share; }};
}

double OutputFeatures(const Instruction* x) {
  if (x->opcode() != Op::kConvolution) return 0;
  return DimsOf(
             x)[x->convolution_dimension_numbers().output_feature_dimension()] /
         x->feature_group_count();
}

double Matrices(const Instruction* x) {
  if (x->opcode() != Op::kCustomCall ||
      !absl::StartsWith(x->custom_call_target(), "lapack_"))
    return DotBatch(x);
  const Dims dims = DimsOf(x->operand(0));
  double count = 1;
  for (size_t i = 0; i + 2 < dims.size(); ++i) count *= dims[i];
  return count;
}

bool IsProduct(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kDot, Op::kConvolution>(x);
}

// Whether a dot's terms lie along the rows of that operand.
bool SumsAlongRows(const Instruction* x, int side) {
  if (x->opcode() != Op::kDot) return false;
  const xla::DotDimensionNumbers& numbers = x->dot_dimension_numbers();
  return absl::c_linear_search(side ? numbers.rhs_contracting_dimensions()
                                    : numbers.lhs_contracting_dimensions(),
                               MinorAxis(x->operand(side)));
}

// Of the region's costliest dot; 0 if it has none.
Feature OfDot(const char* name, const char* help,
              double (*measure)(const Instruction*)) {
  return {name, help, [measure](const SiteView& v) {
            std::pair<double, double> costliest;
            for (const Instruction* x : v.site.region) {
              if (x->opcode() == Op::kDot)
                costliest =
                    std::max(costliest, {v.weights[x].total(), measure(x)});
            }
            return costliest.second;
          }};
}

const std::vector<Feature>& Features() {
  using V = const SiteView&;
  using X = const Instruction*;
  static const auto* const features = new std::vector<Feature>{
      {"time_share", "its share of the module's estimated time",
       [](V v) { return std::min(v.TimeAtStake() / v.weights.total, 1.0); }},
      {"memory_share", "its largest array, over the module's largest",
       [](V v) {
         return std::min(std::max(v.largest_bytes / v.weights.largest_bytes,
                                  v.site.buffers.ended),
                         1.0);
       }},
      {"largest_bytes", "the bytes of its largest array",
       [](V v) { return v.largest_bytes; }},
      {"runs", "how often it runs in one run of the module",
       [](V v) { return v.weights[v.anchor].runs; }},
      {"cost", "the estimated nanoseconds of one run of its region",
       [](V v) { return v.cost / std::max(v.weights[v.anchor].runs, 1.0); }},
      {"kernel_cost", "the same for one of its kernels",
       [](V v) {
         return v.cost /
                std::max(v.kernel_runs, v.weights[v.anchor].runs + 1e-9);
       }},
      {"instructions", "the instructions in its region",
       [](V v) { return v.site.region.size(); }},
      {"length", "the terms of its sum, the trips of its loop, or the like",
       [](V v) { return v.site.length; }},
      {"elements", "the elements of its anchor",
       [](V v) { return Size(v.anchor); }},
      {"trailing", "the length of the last axis that its anchor walks over",
       [](V v) { return Trailing(Walked(v.anchor)); }},
      {"typical_elements", "the size of its arrays, in the mean by their cost",
       [](V v) { return v.Typical([](X x) { return Size(Walked(x)); }); }},
      {"typical_trailing", "the length of their last axes, likewise",
       [](V v) { return v.Typical([](X x) { return Trailing(Walked(x)); }); }},
      {"dot_operations", "the operations of its largest matrix product",
       [](V v) {
         double most = 0;
         for (X x : v.site.region) {
           if (IsMatrixDot(x)) most = std::max(most, Operations(*x, kDot));
         }
         return most;
       }},
      {"expansion",
       "the elements that it walks over, for each of its largest input's",
       [](V v) {
         return Size(Walked(v.anchor)) / std::max(v.LargestInput(), 1.0);
       }},
      {"inflow",
       "the elements that come from outside, over its largest array's",
       [](V v) { return v.Border(false); }},
      {"outflow", "the elements that others need too, over its largest array's",
       [](V v) { return v.Border(true); }},
      {"evaluations",
       "how often fusion would compute each element of its anchor",
       [](V v) { return v.weights[v.anchor].evaluations; }},
      {"is_kernel", "1 if its anchor is likely to be a kernel of its own",
       [](V v) { return v.weights[v.anchor].is_kernel; }},
      {"runs_along_rows",
       "1 if its anchor combines or moves along the last axis",
       [](V v) { return RunsAlongRows(v.anchor); }},
      {"output_features",
       "the output channels of its convolution, in one group",
       [](V v) { return OutputFeatures(v.anchor); }},
      {"is_in_library", "1 if stock XLA gives its reduction to YNNPACK",
       [](V v) { return GoesToLibrary(v.anchor); }},
      {"is_extremum", "1 if it reduces by a maximum or a minimum",
       [](V v) {
         return v.anchor->opcode() == Op::kReduce &&
                xla::HloPredicateIsOp<Op::kMaximum, Op::kMinimum>(
                    v.anchor->to_apply()->root_instruction());
       }},
      {"users", "the users of its anchor",
       [](V v) { return v.anchor->user_count(); }},
      Users<Op::kReduce>("reduce_users", "those that are reductions"),
      Users<Op::kSlice, Op::kPad, Op::kConcatenate>(
          "shifting_users", "those that slice, pad or concatenate"),
      AnchorIs<Op::kConcatenate, Op::kPad>(
          "is_concatenate", "1 if its anchor concatenates or pads"),
      AnchorIs<Op::kTranspose, Op::kReverse>(
          "is_transpose", "1 if its anchor transposes or reverses"),
      AnchorIs<Op::kGather, Op::kDynamicSlice>(
          "is_gather", "1 if its anchor gathers or slices at run time"),
      OpcodeShare<Op::kDot>("dot_share", "the share of its cost in dots"),
      OpcodeShare<Op::kConvolution>("convolution_share",
                                    "the share in convolutions"),
      OpcodeShare<Op::kReduce, Op::kReduceWindow>(
          "reduce_share", "the share in reductions and windows"),
      OpcodeShare<Op::kScatter>("scatter_share", "the share in scatters"),
      OpcodeShare<Op::kGather>("gather_share", "the share in gathers"),
      OpcodeShare<Op::kDynamicSlice, Op::kDynamicUpdateSlice>(
          "dynamic_slice_share", "the share in slices and updates at run time"),
      OpcodeShare<Op::kConcatenate, Op::kPad>(
          "concatenate_share", "the share in concatenations and pads"),
      OpcodeShare<Op::kSlice>("slice_share", "the share in static slices"),
      OpcodeShare<Op::kTranspose, Op::kReverse>(
          "transpose_share", "the share in transposes and reversals"),
      OpcodeShare<Op::kSelect, Op::kCompare>(
          "select_share", "the share in comparisons and selects"),
      OpcodeShare<Op::kXor, Op::kShiftLeft, Op::kShiftRightLogical>(
          "bitwise_share",
          "the share in xors and shifts, as in random numbers"),
      ShareOf("transcendental_share",
              "the share in divisions, exponentials and the like",
              [](X x) { return KindOf(*x) == kTranscendental; }),
      ShareOf("trigonometric_share", "the share in sines and the like",
              [](X x) { return IsTrigonometric(*x); }),
      ShareOf("matrix_dot_share", "the share in dots whose result is a matrix",
              IsMatrixDot),
      ShareOf("library_share", "the share in reductions that go to YNNPACK",
              GoesToLibrary),
      ShareOf("parallel_share",
              "the share on arrays large enough for several threads",
              [](X x) { return Size(Walked(x)) >= kParallelElements; }),
      ShareOf("f64_share", "the share in f64",
              [](X x) { return x->shape().element_type() == xla::F64; }),
      ShareOf("integer_share", "the share in integers",
              [](X x) {
                return xla::primitive_util::IsIntegralType(
                    x->shape().element_type());
              }),
      ShareOf("narrow_share",
              "the share on arrays whose last axis is under 8 long",
              [](X x) { return Trailing(Walked(x)) < 8; }),
      {"stride", "the elements between two terms of its reduction or scan",
       [](V v) { return Stride(v.anchor); }},
      {"dot_batch",
       "how many matrices its dot or LAPACK call takes side by side",
       [](V v) { return Matrices(v.anchor); }},
      {"element_cost", "its cost for each element, in tenths of a nanosecond",
       [](V v) {
         const double elements =
             v.weights[v.anchor].runs * Size(Walked(v.anchor));
         return elements > 0 ? 10 * v.cost / elements : 0;
       }},
      {"kernels", "the kernels that one run of its region starts",
       [](V v) {
         return v.kernel_runs / std::max(v.weights[v.anchor].runs, 1.0);
       }},
      {"trip_cost",
       "the nanoseconds of one trip of its loop, or of the one around it",
       [](V v) { return v.trip().nanos; }},
      {"trip_kernels", "the kernels that such a trip starts",
       [](V v) { return v.trip().kernels; }},
      {"trip_bytes", "the bytes that those write",
       [](V v) { return v.trip().bytes; }},
      {"trip_fits_in_kernel", "1 if that loop could be one kernel",
       [](V v) { return v.trip().fits_in_kernel; }},
      {"executions",
       "its evaluations, less those that LLVM hoists out of a row",
       [](V v) { return v.weights[v.anchor].executions; }},
      {"copies",
       "in how many places of one kernel's code its anchor would stand",
       [](V v) { return v.weights[v.anchor].copies; }},
      {"recomputation",
       "what computing its anchor once would save, over a buffer's cost",
       [](V v) { return v.Recomputation(); }},
      {"downstream_share",
       "the cost of what it is fused into, as a share with its own",
       [](V v) {
         const double downstream = v.Downstream();
         return downstream / std::max(downstream + v.cost, 1.0);
       }},
      {"is_result", "1 if its computation returns its anchor",
       [](V v) { return IsResult(v.anchor); }},
      Users<Op::kDot, Op::kConvolution>(
          "product_users",
          "the users of its anchor that are dots or convolutions"),
      {"temporaries_share", "its share of the module's estimated temporaries",
       [](V v) { return v.temporary_bytes / v.weights.temporary_bytes; }},
      {"largest_temporary_share",
       "its largest temporary, over the module's largest",
       [](V v) {
         return v.largest_temporary_bytes / v.weights.largest_temporary_bytes;
       }},
      {"module_temporaries", "the module's estimated bytes of temporaries",
       [](V v) { return v.weights.temporary_bytes; }},
      OfBuffers("made_share",
                "the bytes that it fills, as a share of those at stake",
                &Buffers::made),
      OfBuffers("ended_share",
                "the bytes that it is the last to read, likewise",
                &Buffers::ended),
      OfBuffers("live_share",
                "the bytes in use while its kernel runs, over the peak",
                &Buffers::live),
      OfBuffers("live_before_share",
                "the most in use where it could move back to, likewise",
                &Buffers::live_before),
      OfBuffers("live_after_share",
                "the most in use where it could move on to, likewise",
                &Buffers::live_after),
      OfBuffers("live_while_idle_share",
                "the most in use between two uses of its result, likewise",
                &Buffers::live_while_idle),
      OfBuffers("prolonged_share",
                "the bytes that computing it again would keep for longer",
                &Buffers::prolonged),
      {"growth_share",
       "the bytes that it fills, over those and the ones that it frees",
       [](V v) {
         const Buffers& buffers = v.site.buffers;
         return buffers.made / std::max(buffers.made + buffers.ended, 1e-9);
       }},
      ShareOf("complex_share", "the share of its cost in complex numbers",
              [](X x) {
                return xla::ShapeUtil::ElementIsComplex(Walked(x)->shape());
              }),
      ShareOf("half_share", "the share that reads floats of 16 bits or fewer",
              [](X x) { return absl::c_any_of(x->operands(), IsNarrowFloat); }),
      ShareOf("opaque_share", "the share in LAPACK, FFTs and other calls",
              [](X x) { return KindOf(*x) == kOpaque; }),
      ShareOf("row_dot_share",
              "the share in dots that sum along the rows of their right side",
              [](X x) { return SumsAlongRows(x, 1); }),
      ShareOf(
          "column_dot_share",
          "the share in dots that sum down the columns of their left side",
          [](X x) { return x->opcode() == Op::kDot && !SumsAlongRows(x, 0); }),
      OfDot("dot_terms", "the terms in each sum of its costliest dot",
            [](X x) {
              return Operations(*x, kDot) / std::max<double>(Size(x), 1);
            }),
      OfDot("dot_columns", "the columns of that dot's result", Trailing),
      OfDot("dot_rows", "its rows",
            [](X x) { return Size(x) / std::max(Trailing(x), 1.0); }),
      {"input_elements", "the elements of its largest input",
       [](V v) { return v.LargestInput(); }},
      {"inner_share", "the share of its cost in loops inside its own",
       [](V v) {
         X loop = v.anchor;
         return v.Share([&](X x) {
           return loop->opcode() == Op::kWhile &&
                  x->parent() != loop->while_body() &&
                  x->parent() != loop->while_condition();
         });
       }},
      {"products_elsewhere_share",
       "the share of the module's time in dots and convolutions outside it",
       [](V v) {
         return std::max(v.weights.products - v.cost * v.Share(IsProduct),
                         0.0) /
                v.weights.total;
       }},
  };
  return *features;
}

}  // namespace

std::vector<FeatureInfo> SiteFeatureList() {
  std::vector<FeatureInfo> list;
  for (const Feature& feature : Features())
    list.push_back({"site_" + feature.name, feature.help});
  for (int i = 0; i < kEmbeddingSize; ++i) {
    list.push_back({absl::StrCat("site_embedding_", i),
                    "one coordinate of the mean of the region's embeddings"});
  }
  return list;
}

SiteFeatures Describe(const Site& site, const Weights& weights) {
  const SiteView view(site, weights);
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
