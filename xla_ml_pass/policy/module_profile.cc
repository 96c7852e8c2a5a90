#include "xla_ml_pass/policy/module_profile.h"

#include <algorithm>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/loops.h"

namespace xla_ml {
namespace {

using xla::HloComputation;
using xla::HloInstruction;
using Op = xla::HloOpcode;

// Keeps deep nests of long loops inside the range of a float.
constexpr double kMostRuns = 1e15;
constexpr double kSmallElements = 4096;
constexpr double kLoopSizeLimits[kNumLoopSizes - 1] = {
    1 << 10, 8 << 10, 64 << 10, 1 << 20, 16 << 20};

void Raise(double& largest, double value) {
  largest = std::max(largest, value);
}

// What an instruction's users need to know of it.
struct Value {
  // The elements of the largest array that it is computed from, before any
  // broadcast.
  double source_elements = 0;
  // The cost of the elementwise work that leads up to it, for each user.
  double producer_cost = 0;
  bool materialized = true;
  bool is_trigonometric = false;  // It or an elementwise producer of it.
};

// One run of a computation.
struct Summary {
  struct Callee {
    Summary* summary;
    double times;
  };
  Totals own;             // With what it calls, but not its loops.
  Totals in_loops;        // One trip of each of those loops.
  double loops_cost = 0;  // All their trips.
  Value result;
  double loop_depth = 0;
  std::vector<Callee> calls;
  std::vector<std::pair<const HloInstruction*, Callee>> loops;
  double runs = 0;
};

class Profiler {
 public:
  Profile Run(const xla::HloModule& module) {
    const HloComputation& entry = *module.entry_computation();
    Summary& top = Summarize(entry, {});
    profile_.instructions = module.instruction_count();
    profile_.loop_depth = top.loop_depth;
    profile_.result_bytes = Bytes(entry.root_instruction()->shape());
    for (const HloInstruction* parameter : entry.parameter_instructions()) {
      profile_.argument_bytes += Bytes(parameter->shape());
    }
    profile_.totals = top.own;
    top.runs = 1;
    for (auto it = callees_first_.rbegin(); it != callees_first_.rend(); ++it) {
      const double runs = std::min((*it)->runs, kMostRuns);
      for (const auto& call : (*it)->calls) {
        call.summary->runs += runs * call.times;
      }
      for (const auto& [loop, body] : (*it)->loops) {
        body.summary->runs += runs * body.times;
        CountLoop(*loop, body, runs);
      }
    }
    return profile_;
  }

 private:
  // A computation is summarised once, with the arguments of its first call.
  // That keeps the time linear however often it is called.
  Summary& Summarize(const HloComputation& computation,
                     const std::vector<Value>& arguments) {
    const auto [entry, is_new] = summaries_.try_emplace(&computation);
    Summary& summary = entry->second;
    if (!is_new) return summary;
    absl::flat_hash_map<const HloInstruction*, Value> values;
    values.reserve(computation.instruction_count());
    std::vector<Value> operands;
    for (const HloInstruction* instruction :
         computation.MakeInstructionPostOrder()) {
      operands.clear();
      for (const HloInstruction* operand : instruction->operands()) {
        operands.push_back(values[operand]);
      }
      const Kind kind = KindOf(*instruction);
      Value value = kind == kFree
                        ? VisitFree(*instruction, operands, arguments, summary)
                        : VisitWork(*instruction, kind, operands, summary.own);
      value.producer_cost /= std::max<int64_t>(instruction->user_count(), 1);
      values[instruction] = value;
    }
    summary.result = values[computation.root_instruction()];
    callees_first_.push_back(&summary);
    return summary;
  }

  Value VisitFree(const HloInstruction& instruction,
                  const std::vector<Value>& operands,
                  const std::vector<Value>& arguments, Summary& caller) {
    const Op opcode = instruction.opcode();
    if (opcode == Op::kParameter && !arguments.empty()) {
      return arguments[instruction.parameter_number()];
    }
    if (opcode == Op::kWhile) {
      Summary& body = Summarize(*instruction.while_body(), {});
      const double trips = ExpectedTrips(instruction);
      profile_.uncounted_loops += !CountedTrips(instruction).has_value();
      caller.loops.push_back({&instruction, {&body, trips}});
      caller.loops_cost += trips * (body.own.cost + body.loops_cost);
      caller.in_loops.Add(body.own, 1);
      caller.in_loops.Add(body.in_loops, 1);
      Raise(caller.loop_depth, body.loop_depth + 1);
    } else if (opcode == Op::kConditional) {
      for (const HloComputation* branch : instruction.branch_computations()) {
        Call(Summarize(*branch, {}), 1.0 / instruction.branch_count(), caller);
      }
    } else if (opcode == Op::kCall || opcode == Op::kFusion) {
      ++profile_.calls;
      Summary& callee =
          Summarize(*instruction.called_computations()[0], operands);
      Call(callee, 1, caller);
      if (instruction.shape().IsArray()) return callee.result;
    }
    // The state of a loop can be long, and is nobody's source as a whole.
    return {instruction.shape().IsArray() ? Elements(instruction.shape()) : 0};
  }

  static void Call(Summary& callee, double times, Summary& caller) {
    caller.calls.push_back({&callee, times});
    caller.own.Add(callee.own, times);
    caller.in_loops.Add(callee.in_loops, times);
    caller.loops_cost += times * callee.loops_cost;
    Raise(caller.loop_depth, callee.loop_depth);
  }

  Value VisitWork(const HloInstruction& instruction, Kind kind,
                  const std::vector<Value>& operands, Totals& totals) {
    const double elements = Elements(instruction.shape());
    const bool reads_part = kind == kDynamicSlice || kind == kGather ||
                            instruction.opcode() == Op::kSlice;
    const double operations = Operations(instruction, kind);
    const double result_bytes = Bytes(instruction.shape());
    Raise(profile_.largest_array_bytes, result_bytes);

    Value value{1, 0, IsMaterialized(instruction, kind)};
    const double moved_bytes =
        reads_part ? result_bytes * operations / std::max(elements, 1.0)
                   : result_bytes;
    double bytes = value.materialized * moved_bytes + reads_part * moved_bytes;
    for (size_t i = 0; i < operands.size(); ++i) {
      Raise(value.source_elements, operands[i].source_elements);
      value.producer_cost += operands[i].producer_cost;
      value.is_trigonometric |= operands[i].is_trigonometric;
      if (operands[i].materialized && !(reads_part && i == 0)) {
        bytes += Bytes(instruction.operand(i)->shape());
      }
    }
    if (instruction.opcode() == Op::kIota) {
      value.source_elements = instruction.shape().dimensions(0);
    }

    const double launch = value.materialized * kModuleFeaturePrices.launch;
    double cost = bytes * kModuleFeaturePrices.byte;
    totals.kernels += value.materialized;
    totals.traffic_bytes += bytes;
    totals.part_cost[kLaunches] += launch;
    if (kind != kView) {
      cost += operations * kModuleFeaturePrices.OfOperation(instruction, kind);
      totals.kind_operations[kind] += operations;
      totals.kind_bytes[kind] += bytes;
      totals.kind_cost[kind] += cost;
      Classify(instruction, kind, operations, value, cost, totals);
    }
    totals.cost += cost + launch;

    const bool passes_through = kind == kElementwise || kind == kView ||
                                kind == kTranscendental || kind == kMove;
    value.is_trigonometric = passes_through && (value.is_trigonometric ||
                                                IsTrigonometric(instruction));
    value.producer_cost = passes_through ? value.producer_cost + cost : 0;
    value.source_elements = passes_through || kind == kReduce
                                ? std::min(value.source_elements, elements)
                                : elements;
    return value;
  }

  // Adds `cost` to each part that the instruction belongs to.
  void Classify(const HloInstruction& instruction, Kind kind, double operations,
                const Value& inputs, double cost, Totals& totals) {
    const xla::Shape& shape =
        kind == kReduce || (instruction.shape().IsTuple() &&
                            instruction.operand_count() > 0)
            ? instruction.operand(0)->shape()
            : instruction.shape();
    if (!shape.IsArray()) return;
    const auto count = [&](Part part, bool belongs) {
      if (belongs) totals.part_cost[part] += cost;
    };
    const xla::PrimitiveType type = shape.element_type();
    const bool is_float = xla::primitive_util::IsFloatingPointType(type);
    const double elements = Elements(shape);
    const double expansion = elements / std::max(inputs.source_elements, 1.0);
    // Dimensions of size 1 take no part in the layout.
    int last = static_cast<int>(shape.dimensions().size()) - 1;
    while (last >= 0 && shape.dimensions(last) == 1) --last;
    const double trailing = last < 0 ? 1 : shape.dimensions(last);

    count(kInF64, type == xla::F64);
    count(kInNarrowFloat, is_float && type != xla::F32 && type != xla::F64);
    count(kInInteger, xla::primitive_util::IsIntegralType(type));
    count(kNarrowTrailing, trailing <= 4 && elements > 4 * trailing);
    count(kExpanded, expansion >= 16 && kind != kDot);
    count(kSmallKernels, elements < kSmallElements);
    count(kLargeKernels, elements > (256 << 10));
    const Op opcode = instruction.opcode();
    count(kTrigonometric, IsTrigonometric(instruction));
    count(kConcatenations, opcode == Op::kConcatenate);
    count(kSlices,
          opcode == Op::kSlice || opcode == Op::kPad || opcode == Op::kReverse);
    count(kTransposes, opcode == Op::kTranspose);
    if (kind == kDot) {
      const auto& numbers = instruction.dot_dimension_numbers();
      const int batch_dimensions = numbers.lhs_batch_dimensions_size();
      count(kSmallDots, operations < (64 << 10));
      count(kBatchedDots, batch_dimensions > 0);
      count(kMatrixVectorDots, last - batch_dimensions < 1);
    } else if (kind == kConvolution) {
      count(kGroupedConvolutions, instruction.feature_group_count() > 1);
    } else if (kind == kWindow) {
      bool is_scan = false;
      for (const auto& dimension : instruction.window().dimensions()) {
        Raise(profile_.longest_window, dimension.size());
        is_scan |= dimension.size() > 16 && dimension.stride() == 1;
      }
      count(kScans, is_scan);
    } else if (kind == kReduce) {
      cost += inputs.producer_cost;
      double length = 1;
      for (int64_t dimension : instruction.dimensions()) {
        length *= shape.dimensions(dimension);
      }
      Raise(profile_.longest_reduction, length);
      Raise(profile_.largest_reduce_elements, elements);
      if (!is_float || instruction.operand_count() > 2 ||
          elements < kSmallElements) {
        count(kReduceOther, true);
        return;
      }
      Raise(profile_.largest_reduce_expansion, expansion);
      count(kReducePlain, expansion < 2);
      count(kReduceBroadcast, expansion >= 2 && expansion < 16);
      count(kReduceExpanded, expansion >= 16);
      const bool rows = absl::c_linear_search(instruction.dimensions(), last);
      count(kReduceShortRows, rows && length <= 8);
      count(kReduceMediumRows, rows && length > 8 && length <= 64);
      count(kReduceLongRows, rows && length > 64);
      count(kReduceNarrowColumns, !rows && trailing <= 8);
      count(kReduceWideColumns, !rows && trailing > 8);
      const Op combiner = instruction.to_apply()->root_instruction()->opcode();
      count(kReduceExtremum,
            combiner == Op::kMaximum || combiner == Op::kMinimum);
      count(kReduceTrigonometric, inputs.is_trigonometric);
      count(kReduceFew, length <= 32);
      count(kReduceManyPlain, length > 32 && expansion < 16);
      count(kReduceManyExpanded, length > 32 && expansion >= 16);
    }
  }

  void CountLoop(const HloInstruction& loop, const Summary::Callee& body,
                 double runs) {
    Totals trip = body.summary->own;
    trip.Add(body.summary->in_loops, 1);
    const double trips = std::min(runs * body.times, kMostRuns);
    const double cost = body.summary->own.cost * trips;
    ++profile_.loops;
    profile_.totals.Add(body.summary->own, trips);
    profile_.looped.Add(body.summary->own, trips);
    if (trip.kind_cost[kScatter] + trip.kind_cost[kSort] +
            trip.kind_cost[kOpaque] >
        0) {
      profile_.blocked_loop_cost += cost;
    } else {
      profile_
          .loop_cost[absl::c_upper_bound(kLoopSizeLimits, trip.traffic_bytes) -
                     kLoopSizeLimits] += cost;
    }
    if (body.times <= 8) {
      profile_.short_loop_cost += cost;
    } else if (body.times <= 32 && CountedTrips(loop).has_value()) {
      profile_.medium_loop_cost += cost;
    }
    if (trip.kind_cost[kDynamicSlice] > 0) profile_.slicing_loop_cost += cost;
    const auto keep_costlier = [&](Loop& kept, double loop_cost) {
      if (loop_cost <= kept.cost) return;
      kept = {loop_cost, body.times, Bytes(loop.shape()), CarriedBytes(loop),
              trip};
    };
    keep_costlier(profile_.hottest_loop, cost);
    keep_costlier(profile_.outer_loop, cost + trips * body.summary->loops_cost);
  }

  Profile profile_;
  absl::node_hash_map<const HloComputation*, Summary> summaries_;
  std::vector<Summary*> callees_first_;
};

}  // namespace

void Totals::Add(const Totals& other, double times) {
  cost += times * other.cost;
  kernels += times * other.kernels;
  traffic_bytes += times * other.traffic_bytes;
  for (int kind = 0; kind < kNumKinds; ++kind) {
    kind_operations[kind] += times * other.kind_operations[kind];
    kind_bytes[kind] += times * other.kind_bytes[kind];
    kind_cost[kind] += times * other.kind_cost[kind];
  }
  for (int part = 0; part < kNumParts; ++part) {
    part_cost[part] += times * other.part_cost[part];
  }
}

Profile Profile::Of(const xla::HloModule& module) {
  return Profiler().Run(module);
}

}  // namespace xla_ml
