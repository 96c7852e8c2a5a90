#include "xla_ml_pass/rewrites/shared/kernel_call.h"

#include "absl/status/status_macros.h"
#include "xla/literal_util.h"
#include "xla/service/batched_gather_scatter_normalizer.h"
#include "xla/service/scatter_expander.h"
#include "xla_ml_pass/analysis/kernel_loops.h"
#include "xla_ml_pass/analysis/reductions.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/rewrites/shared/disguise.h"

namespace xla_ml {
namespace {

using Builder = xla::HloComputation::Builder;

struct Unbatcher : xla::BatchedGatherScatterNormalizer {
  using BatchedGatherScatterNormalizer::ExpandInstruction;
};

struct Expander : xla::ScatterExpander {
  Expander() : ScatterExpander(kEliminateAllScatters) {}
  using ScatterExpander::ExpandInstruction;
};

absl::Status TurnIntoLoop(Instruction* scatter) {
  Instruction* plain = scatter;
  if (!scatter->scatter_dimension_numbers().input_batching_dims().empty()) {
    ABSL_ASSIGN_OR_RETURN(plain, Unbatcher().ExpandInstruction(scatter));
  }
  ABSL_ASSIGN_OR_RETURN(Instruction * loop,
                        Expander().ExpandInstruction(plain));
  return scatter->ReplaceAllUsesWith(loop);
}

// If XLA means to spread the root of a function over threads, a kernel calls it
// through a routine that the runtime lacks. JAX unwraps a tuple of one.
absl::Status KeepRootOnOneThread(xla::HloComputation& function) {
  Instruction* root = function.root_instruction();
  if (root->shape().IsArray()) function.set_root_instruction(Barrier(root));
  if (root->opcode() != Op::kTuple || root->operand_count() != 1)
    return absl::OkStatus();
  return root->ReplaceOperandWith(0, Barrier(root->mutable_operand(0)));
}

// Copies instructions into a function, which takes all others as parameters.
class Copier {
 public:
  void Copy(Instruction* x) {
    Instructions operands;
    for (Instruction* operand : x->operands()) operands.push_back(Of(operand));
    copies_[x] =
        builder.AddInstruction(x->CloneWithNewOperands(x->shape(), operands));
  }

  Instruction* Of(Instruction* x) {
    if (copies_.contains(x)) return copies_.at(x);
    if (IsGlue(x)) {
      Copy(x);
    } else {
      copies_[x] = builder.AddInstruction(
          Instruction::CreateParameter(inputs.size(), x->shape(), "input"));
      inputs.push_back(x);
    }
    return copies_.at(x);
  }

  Builder builder{"work"};
  Instructions inputs;

 private:
  absl::flat_hash_map<const Instruction*, Instruction*> copies_;
};

}  // namespace

absl::Status PrepareForKernel(const Instructions& inside) {
  for (Instruction* x : inside) {
    if (GoesToLibrary(x)) KeepFromLibrary(x);
    if (x->opcode() == Op::kScatter) ABSL_RETURN_IF_ERROR(TurnIntoLoop(x));
    if (x->opcode() == Op::kCall &&
        !x->get_frontend_attribute(kOneKernelAttribute).has_value())
      ABSL_RETURN_IF_ERROR(KeepRootOnOneThread(*x->to_apply()));
  }
  return absl::OkStatus();
}

Instruction* CallAsKernel(const Instruction* beside, const Instructions& inputs,
                          std::unique_ptr<xla::HloComputation> kernel) {
  const xla::Shape shape = kernel->root_instruction()->shape();
  Instruction* call =
      Add(beside,
          Instruction::CreateCall(
              shape, inputs,
              beside->GetModule()->AddEmbeddedComputation(std::move(kernel))));
  call->add_frontend_attribute("inlineable", "false");
  call->add_frontend_attribute(kOneKernelAttribute, "true");
  return call;
}

bool IsGlue(const Instruction* x) {
  if (x->IsConstant()) return Size(x) <= kSmallElements;
  if (x->opcode() == Op::kAfterAll) return x->operand_count() == 0;
  // Fused into its slice, it is computed only there.
  if (KindOf(*x) == kElementwise && Size(x) > kSmallElements) {
    return IsFusible(x) && FitsInKernel(x) && x->user_count() == 1 &&
           !x->IsRoot() && x->users()[0]->opcode() == Op::kDynamicSlice;
  }
  return KindOf(*x) == kView || x->opcode() == Op::kTuple;
}

// The kernel calls the work, and only then writes its small results. So they
// can take the place of a loop's state, which XLA would otherwise copy in
// kernels of their own. XLA also aborts on a kernel with a parameter that
// nothing reads or a result that is constant, and its simplifier can make
// neither of this one.
Kernel Outline(const Instructions& members, const Instructions& results) {
  Copier work;
  for (Instruction* x : members) work.Copy(x);
  Instructions made;
  for (Instruction* x : results) made.push_back(work.Of(x));
  made.push_back(work.builder.AddInstruction(
      Instruction::CreateConstant(xla::LiteralUtil::CreateR0(true))));
  work.builder.AddInstruction(Instruction::CreateTuple(made));

  Builder outer("kernel");
  Instructions inputs;
  for (const Instruction* x : work.inputs) {
    inputs.push_back(outer.AddInstruction(
        Instruction::CreateParameter(inputs.size(), x->shape(), "input")));
  }
  xla::HloComputation* function =
      members[0]->GetModule()->AddEmbeddedComputation(work.builder.Build());
  Instruction* call = outer.AddInstruction(Instruction::CreateCall(
      function->root_instruction()->shape(), inputs, function));
  call->add_frontend_attribute("inlineable", "false");
  const auto element = [&](int64_t i) {
    return outer.AddInstruction(Instruction::CreateGetTupleElement(call, i));
  };
  const auto spread = [&](Instruction* scalar, const Instruction* like) {
    return outer.AddInstruction(Instruction::CreateBroadcast(
        ShapeLike(scalar, DimsOf(like)), scalar, {}));
  };
  Instruction* always = element(results.size());
  Instructions written;
  for (size_t i = 0; i < results.size(); ++i) {
    Instruction* x = written.emplace_back(element(i));
    if (Size(x) > kSmallElements) continue;
    Instruction* zero = outer.AddInstruction(Instruction::CreateConstant(
        xla::LiteralUtil::Zero(x->shape().element_type())));
    written.back() = outer.AddInstruction(Instruction::CreateTernary(
        x->shape(), Op::kSelect, spread(always, x), x, spread(zero, x)));
  }
  outer.AddInstruction(Instruction::CreateTuple(written));

  Instruction* kernel = CallAsKernel(members[0], work.inputs, outer.Build());
  kernel->set_metadata(members.back()->metadata());
  for (size_t i = 0; i < results.size(); ++i)
    written[i] = xla::MakeGetTupleElementHlo(kernel, i).value();
  return {function, written};
}

}  // namespace xla_ml
