#include "xla_ml_pass/rewrites/shared/loop_state.h"

#include "absl/status/status_macros.h"
#include "xla_ml_pass/analysis/simplify.h"

namespace xla_ml {
namespace {

class Recoder {
 public:
  explicit Recoder(std::vector<std::optional<Recoding>> recodings)
      : recodings_(std::move(recodings)) {}

  absl::Status Run(Instruction* loop) const {
    Instruction* start = Encoded(loop->mutable_operand(0));
    xla::HloComputation* condition =
        Wrap(loop->while_condition(), start->shape(), false);
    xla::HloComputation* body = Wrap(loop->while_body(), start->shape(), true);
    return loop->ReplaceAllUsesWith(
        Decoded(Add(loop, Instruction::CreateWhile(start->shape(), condition,
                                                   body, start))));
  }

 private:
  xla::HloComputation* Wrap(xla::HloComputation* inner, const xla::Shape& shape,
                            bool encodes_result) const {
    xla::HloComputation::Builder builder(inner->name());
    Instruction* state =
        builder.AddInstruction(Instruction::CreateParameter(0, shape, "state"));
    xla::HloComputation* outer =
        inner->parent()->AddEmbeddedComputation(builder.Build());
    Instruction* call =
        Add(state, Instruction::CreateCall(inner->root_instruction()->shape(),
                                           {Decoded(state)}, inner));
    outer->set_root_instruction(encodes_result ? Encoded(call) : call,
                                /*accept_different_shape=*/true);
    return outer;
  }

  Instruction* Encoded(Instruction* tuple) const {
    Instructions parts;
    for (size_t i = 0; i < recodings_.size(); ++i) {
      Instruction* x = MakeGetTupleElementHlo(tuple, i).value();
      absl::c_copy(recodings_[i] ? recodings_[i]->encode(x) : Instructions{x},
                   std::back_inserter(parts));
    }
    return Add(tuple, Instruction::CreateTuple(parts));
  }

  Instruction* Decoded(Instruction* tuple) const {
    Instructions wholes;
    int64_t next = 0;
    for (const std::optional<Recoding>& recoding : recodings_) {
      Instructions parts(recoding ? recoding->parts : 1);
      for (Instruction*& part : parts)
        part = MakeGetTupleElementHlo(tuple, next++).value();
      wholes.push_back(recoding ? recoding->decode(parts) : parts[0]);
    }
    return Add(tuple, Instruction::CreateTuple(wholes));
  }

  const std::vector<std::optional<Recoding>> recodings_;
};

}  // namespace

absl::Status RecodeLoops(
    xla::HloModule& module,
    absl::FunctionRef<std::optional<Recoding>(const Instruction*)> choose) {
  for (Instruction* loop :
       Matching(module, xla::HloPredicateIsOp<Op::kWhile>)) {
    if (!loop->shape().IsTuple() || loop->HasSideEffect()) continue;
    std::vector<std::optional<Recoding>> recodings(
        loop->shape().tuple_shapes().size());
    bool recodes = false;
    for (const Instruction* x :
         loop->while_body()->parameter_instruction(0)->users()) {
      if (x->opcode() != Op::kGetTupleElement) continue;
      if (std::optional<Recoding> recoding = choose(x)) {
        recodings[x->tuple_index()] = std::move(recoding);
        recodes = true;
      }
    }
    if (recodes) ABSL_RETURN_IF_ERROR(Recoder(std::move(recodings)).Run(loop));
  }
  ABSL_RETURN_IF_ERROR(Tidy(module));
  return Inline(module);
}

bool IsUsedWhole(const Instruction* element) {
  return absl::c_all_of(element->users(), [](const Instruction* user) {
    return user->IsRoot() ||
           (IsFusible(user) &&
            !xla::HloPredicateIsOp<Op::kDynamicSlice, Op::kGather>(user));
  });
}

}  // namespace xla_ml
