#include "xla_ml_pass/cost/kernel_graph.h"

#include <deque>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "xla/service/cpu/backend_config.pb.h"
#include "xla/service/hlo_cost_analysis.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/cost/kernel_features.h"

namespace xla_ml {
namespace {

// Keeps deep nests of long loops inside the range of a float.
constexpr double kMostRuns = 1e15;
constexpr double kMostValue = 1e30;

bool RunsCode(const Instruction* x) {
  return !xla::HloPredicateIsOp<Op::kAddDependency, Op::kAfterAll, Op::kBitcast,
                                Op::kConstant, Op::kGetTupleElement,
                                Op::kOptimizationBarrier, Op::kParameter,
                                Op::kTuple>(x);
}

bool IsControlFlow(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kCall, Op::kConditional, Op::kWhile>(x);
}

// XLA's passes leave a count on most loops.
double Trips(const Instruction& loop) {
  const auto config = loop.backend_config<xla::WhileLoopBackendConfig>();
  return config.ok() && config->has_known_trip_count()
             ? config->known_trip_count().n()
             : ExpectedTrips(loop);
}

double Partitions(const Instruction& kernel) {
  double partitions = 1;
  if (!kernel.has_backend_config()) return partitions;
  const auto config = kernel.backend_config<xla::cpu::BackendConfig>();
  if (!config.ok()) return partitions;
  for (int64_t each : config->outer_dimension_partitions()) partitions *= each;
  return partitions;
}

// Enough to tell which kernels could run side by side.
double RoughNanos(const KernelWork& work) {
  double operations = 0;
  for (int amount = kIterations; amount < kNumAmounts; ++amount) {
    const bool is_product =
        amount == kDotOperations || amount == kConvolutionOperations;
    operations += work.amounts[amount] * (is_product ? 0.2 : 1);
  }
  return kPrices.launch + 0.15 * operations;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const xla::HloModule& module) : module_(module) {}

  KernelGraph Build() {
    const auto callees_first = module_.MakeComputationPostOrder();
    scopes_[module_.entry_computation()].runs = 1;
    for (auto it = callees_first.rbegin(); it != callees_first.rend(); ++it) {
      if (scopes_.count(*it)) AddComputation(**it);
    }
    for (const Node& node : nodes_) {
      for (const KernelFeature& feature : KernelFeatures())
        graph_.features.push_back(std::min(feature.compute(node), kMostValue));
      for (double amount : node.work.amounts) {
        graph_.amounts.push_back(
            std::min(amount * node.scope->runs, kMostValue));
      }
    }
    return std::move(graph_);
  }

 private:
  void AddComputation(const xla::HloComputation& computation) {
    Scope& scope = scopes_[&computation];
    const int first = nodes_.size();
    const size_t first_edge = graph_.edges.size();
    absl::flat_hash_map<const Instruction*, std::vector<int>> sources;
    for (const Instruction* x : computation.MakeInstructionPostOrder()) {
      std::vector<int> inputs;
      for (const Instruction* operand : x->operands())
        absl::c_copy(sources[operand], std::back_inserter(inputs));
      absl::c_sort(inputs);
      inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
      if (RunsCode(x)) {
        AddNode(x, scope, inputs);
        inputs = {static_cast<int>(nodes_.size()) - 1};
      }
      sources[x] = std::move(inputs);
    }
    for (size_t end = graph_.edges.size(); end > first_edge; end -= 2) {
      const Node& consumer = nodes_[graph_.edges[end - 1]];
      double& after = nodes_[graph_.edges[end - 2]].nanos_after;
      after = std::max(after, consumer.nanos + consumer.nanos_after);
    }
    for (size_t i = first; i < nodes_.size(); ++i)
      scope.path_nanos = std::max(scope.path_nanos, nodes_[i].PathNanos());
    if (scope.caller < 0) return;
    for (int result : sources[computation.root_instruction()])
      AddEdge(result, scope.caller);
  }

  void AddNode(const Instruction* x, Scope& scope,
               const std::vector<int>& inputs) {
    const int number = nodes_.size();
    Node& node = nodes_.emplace_back(Node{x, &scope});
    if (IsControlFlow(x)) {
      AddCallees(node, number);
    } else {
      node.work = KernelWork::Of(*x);
      if (!scope.is_one_kernel) node.partitions = Partitions(*x);
    }
    if (scope.is_one_kernel)
      std::swap(node.work.amounts[kStarts], node.work.amounts[kInlinedStarts]);
    node.nanos = RoughNanos(node.work);
    for (int input : inputs) {
      AddEdge(input, number);
      node.nanos_before = std::max(
          node.nanos_before, nodes_[input].nanos_before + nodes_[input].nanos);
    }
    const double bytes =
        node.work.amounts[kBytesRead] + node.work.amounts[kBytesWritten];
    ++scope.kernels;
    scope.nanos += node.nanos;
    scope.bytes += node.work.amounts[kBytesWritten];
    scope.largest_kernel_bytes = std::max(scope.largest_kernel_bytes, bytes);
  }

  void AddCallees(Node& node, int number) {
    const Instruction* x = node.instruction;
    node.work.core = node.work.root = x;
    const double times = x->opcode() == Op::kWhile ? Trips(*x) : 1;
    node.work.amounts[kStarts] = 1;
    node.work.amounts[kIterations] = times;
    const double branches =
        x->opcode() == Op::kConditional ? x->branch_count() : 1;
    for (const xla::HloComputation* callee : x->called_computations()) {
      Scope& scope = scopes_[callee];
      scope.runs =
          std::min(scope.runs + node.scope->runs * times / branches, kMostRuns);
      scope.is_one_kernel |=
          node.scope->is_one_kernel ||
          x->get_frontend_attribute("xla_cpu_small_call").has_value();
      scope.caller = number;
    }
  }

  void AddEdge(int producer, int consumer) {
    graph_.edges.insert(graph_.edges.end(), {producer, consumer});
  }

  const xla::HloModule& module_;
  std::unordered_map<const xla::HloComputation*, Scope> scopes_;
  std::deque<Node> nodes_;
  KernelGraph graph_;
};

template <typename T>
std::string Encoded(const std::vector<T>& values) {
  return absl::Base64Escape({reinterpret_cast<const char*>(values.data()),
                             values.size() * sizeof(T)});
}

}  // namespace

KernelGraph KernelGraph::Of(const xla::HloModule& lowered) {
  return GraphBuilder(lowered).Build();
}

const std::vector<std::string>& KernelGraph::FeatureNames() {
  static const auto* const names = [] {
    auto* names = new std::vector<std::string>;
    for (const KernelFeature& feature : KernelFeatures())
      names->push_back(feature.name);
    return names;
  }();
  return *names;
}

Json::Value KernelGraph::ToJson() const {
  Json::Value json;
  json["features"] = Encoded(features);
  json["amounts"] = Encoded(amounts);
  json["edges"] = Encoded(edges);
  return json;
}

absl::StatusOr<double> AnalyticalSeconds(const xla::HloModule& lowered) {
  xla::HloCostAnalysis::Options options;
  options.set_flops_per_second(2e10);
  options.set_transcendentals_per_second(1e9);
  options.set_bytes_per_second(2e10);
  xla::HloCostAnalysis analysis(options);
  ABSL_RETURN_IF_ERROR(lowered.entry_computation()->Accept(&analysis));
  double seconds = 0;
  // It gives a custom call a negative time, for unknown.
  for (const Instruction* x : lowered.entry_computation()->instructions())
    seconds += std::max(analysis.optimal_seconds(*x), 0.0f);
  return seconds;
}

}  // namespace xla_ml
