#include "xla_ml_pass/driver/cut_out.h"

#include "absl/status/status_macros.h"
#include "xla/hlo/ir/hlo_clone_context.h"
#include "xla_ml_pass/analysis/loops.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/driver/neighbourhood.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

using Builder = xla::HloComputation::Builder;

// A call from Python takes tens of microseconds, which must not count, and the
// estimate can be ten times too high.
constexpr double kLeastNanos = 1e6;
constexpr double kNanosOfCall = 50e3;
constexpr double kMostNanos = 3e6;
constexpr double kMostRepeats = 4000;
constexpr double kLeastTrips = 3;
constexpr double kInnerTrips = 6;
constexpr int64_t kSmallLoopBytes = 1024;

Instruction* Integer(xla::HloComputation* computation, int value) {
  return xla::MakeR0ConstantHlo<int32_t>(computation, value);
}

Instructions Parts(Instruction* tuple) {
  Instructions parts;
  for (size_t i = 0; i < tuple->shape().tuple_shapes().size(); ++i)
    parts.push_back(xla::MakeGetTupleElementHlo(tuple, i).value());
  return parts;
}

xla::HloComputation* FunctionOf(xla::HloModule& module,
                                const xla::Shape& shape) {
  Builder builder("step");
  builder.AddInstruction(Instruction::CreateParameter(0, shape, "state"));
  return module.AddEmbeddedComputation(builder.Build());
}

// `step` gets the state and then the counter. The test is one that no pass can
// count the trips of, so the loop is no site for `unroll`.
Instruction* Repeat(Instructions state, int trips,
                    absl::FunctionRef<Instructions(Instructions)> step) {
  xla::HloComputation* outer = state[0]->parent();
  state.push_back(Integer(outer, 0));
  Instruction* start = outer->AddInstruction(Instruction::CreateTuple(state));
  xla::HloComputation* body = FunctionOf(*outer->parent(), start->shape());
  const Instructions now = Parts(body->root_instruction());
  Instructions next = step(now);
  next.push_back(
      xla::MakeBinaryHlo(Op::kAdd, now.back(), Integer(body, 1)).value());
  body->set_root_instruction(
      body->AddInstruction(Instruction::CreateTuple(next)));
  xla::HloComputation* test = FunctionOf(*outer->parent(), start->shape());
  test->set_root_instruction(
      xla::MakeCompareHlo(xla::ComparisonDirection::kNe,
                          Parts(test->root_instruction()).back(),
                          Integer(test, trips))
          .value(),
      /*accept_different_shape=*/true);
  return outer->AddInstruction(
      Instruction::CreateWhile(start->shape(), test, body, start));
}

// Returns the loop that stands in its place, which a policy takes for as long.
absl::StatusOr<Instruction*> Bound(Instruction* loop, int trips) {
  if (!loop->shape().IsTuple())
    return absl::UnimplementedError("a loop's state is not a tuple");
  Instruction* bounded =
      Repeat(Parts(loop->mutable_operand(0)), trips, [&](Instructions now) {
        now.pop_back();
        Instruction* state = Add(now[0], Instruction::CreateTuple(now));
        return Parts(Add(state, Instruction::CreateCall(loop->shape(), {state},
                                                        loop->while_body())));
      });
  NoteTrips(*bounded, ExpectedTrips(*loop));
  bounded->set_metadata(loop->metadata());
  Instructions end = Parts(bounded);
  end.pop_back();
  ABSL_RETURN_IF_ERROR(
      loop->ReplaceAllUsesWith(Add(loop, Instruction::CreateTuple(end))));
  return bounded;
}

absl::Status BoundLoops(CutOut& cut, double nanos) {
  for (Instruction* loop :
       Matching(*cut.module, xla::HloPredicateIsOp<Op::kWhile>)) {
    const double expected = ExpectedTrips(*loop);
    const bool is_inner = !loop->parent()->IsEntryComputation();
    const double affordable =
        std::max(std::floor(expected * kMostNanos / nanos), kLeastTrips);
    const bool is_counted = CountedTrips(*loop).has_value();
    if (is_counted && (is_inner || expected <= std::max(affordable, 12.0)))
      continue;
    const double trips =
        is_inner ? kInnerTrips : std::min(expected, affordable);
    ABSL_ASSIGN_OR_RETURN(Instruction * bounded, Bound(loop, trips));
    if (cut.anchor == loop) cut.anchor = bounded;
  }
  return absl::OkStatus();
}

absl::StatusOr<CutOut> Extract(const Site& site, const Neighbourhood& found) {
  const xla::HloModule& program = *site.anchor->GetModule();
  xla::HloModuleConfig config;
  config.set_debug_options(program.config().debug_options());
  config.set_intra_op_parallelism_threads(
      program.config().intra_op_parallelism_threads());
  CutOut cut{.module = std::make_unique<xla::HloModule>("cut", config),
             .members = found.members};
  xla::HloCloneContext context(cut.module.get());
  absl::flat_hash_map<const Instruction*, Instruction*> copies;
  Builder builder("site");
  int parameters = 0;
  for (const Instruction* x : found.members) {
    Instructions operands;
    for (const Instruction* operand : x->operands()) {
      Instruction*& copy = copies[operand];
      if (copy == nullptr && !operand->shape().IsArray())
        return absl::UnimplementedError("it reads a tuple or a token");
      if (copy == nullptr) {
        copy = builder.AddInstruction(Instruction::CreateParameter(
            parameters++, ShapeLike(operand, DimsOf(operand)), "input"));
      }
      operands.push_back(copy);
    }
    copies[x] = builder.AddInstruction(
        x->CloneWithNewOperands(x->shape(), operands, &context));
  }
  Instructions results;
  for (const Instruction* x : found.results) results.push_back(copies[x]);
  if (results.empty()) return absl::UnimplementedError("nothing reads it");
  builder.AddInstruction(Instruction::CreateTuple(results));
  cut.module->AddEntryComputation(builder.Build());
  cut.module->set_stack_frames(program.stack_frames());
  cut.anchor = copies.contains(site.anchor)
                   ? copies[site.anchor]
                   : context.FindInstruction(site.anchor);
  if (cut.anchor == nullptr) return absl::InternalError("it lost its anchor");
  return cut;
}

// The parameter that `x` is an update of, which a loop would make in place.
const Instruction* Updated(const Instruction* x) {
  if (!xla::HloPredicateIsOp<Op::kDynamicUpdateSlice, Op::kScatter>(x))
    return nullptr;
  x = x->operand(0);
  return x->opcode() == Op::kParameter ? x : Updated(x);
}

// The work is a call that takes the counter, so that no pass hoists it.
absl::Status AddStandIn(CutOut& cut, int repeats) {
  xla::HloComputation* work = cut.module->entry_computation();
  const Instructions inputs(work->parameter_instructions().begin(),
                            work->parameter_instructions().end());
  const Instruction* results = work->root_instruction();
  Builder builder("main");
  Instructions state;
  for (const Instruction* x : inputs)
    state.push_back(builder.AddInstruction(x->Clone()));
  // A parameter needs no kernel to be compiled, as zeros would.
  const auto add_state = [&](const xla::Shape& shape) {
    state.push_back(builder.AddInstruction(
        Instruction::CreateParameter(state.size(), shape, "state")));
  };
  std::vector<size_t> places;
  for (const Instruction* x : results->operands()) {
    const Instruction* input = Updated(x);
    const bool is_in_place =
        input && !absl::c_linear_search(places, input->parameter_number());
    places.push_back(is_in_place ? input->parameter_number() : state.size());
    if (!is_in_place) add_state(ShapeLike(x, DimsOf(x)));
  }
  // Keeps XLA from making one kernel of the loop, as it would of a small one.
  const bool has_ballast = Bytes(results->shape()) < kSmallLoopBytes;
  if (has_ballast) {
    places.push_back(state.size());
    add_state(xla::ShapeUtil::MakeShape(xla::S32, {kSmallLoopBytes / 4}));
  }
  xla::HloComputation* main =
      cut.module->AddEmbeddedComputation(builder.Build());
  cut.stand_in = Repeat(state, repeats, [&](Instructions now) {
    Instructions arguments(now.begin(), now.begin() + inputs.size());
    Instruction* counter = arguments.emplace_back(now.back());
    now.pop_back();
    if (has_ballast) {
      Instruction* step =
          xla::MakeBroadcastHlo(counter, {}, DimsOf(now.back()));
      now.back() = xla::MakeBinaryHlo(Op::kAdd, now.back(), step).value();
    }
    Instruction* call = Add(
        counter, Instruction::CreateCall(results->shape(), arguments, work));
    call->add_frontend_attribute("inlineable", "false");
    const Instructions made = Parts(call);
    for (size_t i = 0; i < made.size(); ++i) now[places[i]] = made[i];
    return now;
  });
  NoteTrips(*cut.stand_in, repeats);
  const Instructions end = Parts(cut.stand_in);
  Instructions kept;
  for (size_t place : places) kept.push_back(end[place]);
  main->set_root_instruction(
      main->AddInstruction(Instruction::CreateTuple(kept)),
      /*accept_different_shape=*/true);
  cut.module->ReplaceEntryComputation(main);
  work->AddParameter(Instruction::CreateParameter(
      inputs.size(), xla::ShapeUtil::MakeShape(xla::S32, {}), "counter"));
  return absl::OkStatus();
}

absl::StatusOr<CutOut> Cut(const Site& site, const Weights& weights) {
  const Neighbourhood found = NeighbourhoodOf(site, weights);
  ABSL_ASSIGN_OR_RETURN(CutOut cut, Extract(site, found));
  const double nanos = Weights(*cut.module).total;
  ABSL_RETURN_IF_ERROR(BoundLoops(cut, nanos));
  const Instruction* outermost = found.members.back();
  const bool is_in_loop = LoopAround(outermost) != nullptr;
  double repeats = std::min(std::floor(kLeastNanos / nanos), kMostRepeats);
  if (is_in_loop) repeats = std::max(repeats, 2.0);
  // XLA runs a convolution otherwise in a loop.
  const bool convolves =
      AnyInstruction(*cut.module, xla::HloPredicateIsOp<Op::kConvolution>);
  if (!is_in_loop && (repeats < 4 || (convolves && nanos > kNanosOfCall)))
    repeats = 1;
  if (repeats > 1) ABSL_RETURN_IF_ERROR(AddStandIn(cut, repeats));
  ABSL_RETURN_IF_ERROR(Tidy(*cut.module));
  return cut;
}

}  // namespace

absl::StatusOr<CutOut> CutSiteOut(const Site& site, const Weights& weights) {
  try {
    return Cut(site, weights);
  } catch (const absl::BadStatusOrAccess& error) {
    return error.status();
  }
}

}  // namespace xla_ml
