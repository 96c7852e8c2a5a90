#include "xla_ml_pass/guards/shields.h"

#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "xla/literal_util.h"
#include "xla_ml_pass/analysis/exact_simplifier.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/module/foreign.h"
#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {
namespace {

using xla::HloInstruction;

// Keeps the search linear in the module. Past it, a shield goes in anyway.
constexpr size_t kMostVisits = 500;

// A rewrite may find that it always does, as a select with a known condition.
bool MayGiveAnOperand(const HloInstruction* x) {
  return xla::HloPredicateIsOp<Op::kClamp, Op::kMaximum, Op::kMinimum,
                               Op::kSelect>(x) ||
         (x->IsElementwise() && !IsInexact(x));
}

// Follows a dynamic slice's operand back, past all that only moves its
// elements.
class Origins {
 public:
  Origins(const HloInstruction& user, bool through_choices)
      : user_(user), through_choices_(through_choices) {}

  bool HasPartner() { return Visit(user_.operand(0), {}); }

 private:
  // Rows, as a scan takes them, fold rightly with a slice within a row.
  bool IsWindow(const HloInstruction* x) const {
    if (x->opcode() != Op::kDynamicSlice) return false;
    const bool keeps_rank =
        x->shape().dimensions().size() == user_.shape().dimensions().size();
    for (size_t i = 0; i < x->shape().dimensions().size(); ++i) {
      const int64_t size = x->shape().dimensions(i);
      if (size < x->operand(0)->shape().dimensions(i) &&
          (size > 1 || keeps_rank))
        return true;
    }
    return false;
  }

  // `path` leads into the tuple `x`, from its back.
  bool Visit(const HloInstruction* x, std::vector<int64_t> path) {
    if (!visited_.emplace(x, path).second) return false;
    if (visited_.size() > kMostVisits || IsWindow(x)) return true;
    switch (x->opcode()) {
      case Op::kGetTupleElement:
        path.push_back(x->tuple_index());
        return Visit(x->operand(0), path);
      case Op::kTuple:
        return !path.empty() &&
               Visit(x->operand(path.back()), {path.begin(), path.end() - 1});
      case Op::kCall:
        return Visit(x->to_apply()->root_instruction(), path);
      case Op::kWhile:
        return Visit(x->operand(0), path) ||
               Visit(x->while_body()->root_instruction(), path);
      case Op::kConditional:
        return absl::c_any_of(x->branch_computations(), [&](auto* branch) {
          return Visit(branch->root_instruction(), path);
        });
      case Op::kParameter:
        return absl::c_any_of(
            x->parent()->caller_instructions(), [&](const auto* caller) {
              if (caller->opcode() == Op::kCall) {
                return Visit(caller->operand(x->parameter_number()), path);
              }
              return caller->opcode() == Op::kWhile && Visit(caller, path);
            });
      case Op::kBroadcast:
      case Op::kConcatenate:
      case Op::kCopy:
      case Op::kDynamicSlice:
      case Op::kDynamicUpdateSlice:
      case Op::kGather:
      case Op::kPad:
      case Op::kReshape:
      case Op::kReverse:
      case Op::kSlice:
      case Op::kTranspose:
        break;
      default:
        if (!through_choices_ || !MayGiveAnOperand(x)) return false;
    }
    return absl::c_any_of(x->operands(), [&](const auto* operand) {
      // A small part that was chosen cannot become the whole operand.
      if (through_choices_ && Size(operand) < Size(user_.operand(0)))
        return false;
      return xla::ShapeUtil::SameElementType(operand->shape(), x->shape()) &&
             Visit(operand, path);
    });
  }

  const HloInstruction& user_;
  const bool through_choices_;
  std::set<std::pair<const HloInstruction*, std::vector<int64_t>>> visited_;
};

bool MayBeMisfolded(const HloInstruction* x) {
  switch (x->opcode()) {
    case Op::kDynamicSlice:
      return Origins(*x, /*through_choices=*/false).HasPartner() ||
             Origins(*x, /*through_choices=*/true).HasPartner();
    case Op::kClz:  // Of a negative constant.
      return xla::ShapeUtil::ElementIsSigned(x->shape());
    case Op::kConvert:  // Of an infinite one.
      return x->shape().element_type() == xla::F4E2M1FN;
    default:
      return false;
  }
}

bool IsCalled(const HloInstruction* x) {
  return !x->parent()->caller_instructions(Op::kCall).empty();
}

bool WillBeInlined(const HloInstruction* x) {
  return absl::c_any_of(x->parent()->caller_instructions(Op::kCall),
                        [](const HloInstruction* call) {
                          return call->get_frontend_attribute("inlineable") !=
                                 "false";
                        });
}

// It may become or end in a bitcast, or hide one until XLA has inlined the
// calls.
bool MayReshape(const HloInstruction* x) {
  return xla::HloPredicateIsOp<Op::kReshape, Op::kTranspose, Op::kGather,
                               Op::kCall>(x);
}

// XLA moves reshapes past these.
bool PassesReshapes(const HloInstruction* x) {
  return IsElementwise(x) || x->opcode() == Op::kTuple ||
         (x->opcode() == Op::kGetTupleElement &&
          xla::HloPredicateIsOp<Op::kCall, Op::kTuple>(x->operand(0))) ||
         xla::HloPredicateIsOp<Op::kDynamicUpdateSlice, Op::kScatter>(x);
}

// What `next` leads to from `start`, as far as kMostVisits.
template <typename Next>
absl::flat_hash_set<const HloInstruction*> Reach(const HloInstruction* start,
                                                 Next next) {
  absl::flat_hash_set<const HloInstruction*> seen = {start};
  std::vector<const HloInstruction*> queue = {start};
  for (size_t i = 0; i < queue.size() && i < kMostVisits; ++i) {
    next(queue[i], [&](const auto& more) {
      for (const HloInstruction* x : more) {
        if (seen.insert(x).second) queue.push_back(x);
      }
    });
  }
  return seen;
}

bool MayOverwriteItsInput(const HloInstruction* write,
                          const HloInstruction* input) {
  const auto bases = Reach(write->operand(0), [](auto* x, auto visit) {
    if (!PassesReshapes(x) && !MayReshape(x)) return;
    std::vector<const HloInstruction*> whole;
    for (const HloInstruction* operand : x->operands()) {
      // Scalars and their broadcasts are no buffer to write over.
      if (operand->opcode() != Op::kBroadcast &&
          !xla::ShapeUtil::IsEffectiveScalar(operand->shape()) &&
          (operand == x->operand(0) ||
           !xla::HloPredicateIsOp<Op::kDynamicUpdateSlice, Op::kScatter>(x))) {
        whole.push_back(operand);
      }
    }
    visit(whole);
  });
  const auto results = Reach(write, [&](auto* x, auto visit) {
    if (PassesReshapes(x)) visit(x->users());
  });
  if (!IsCalled(write) && absl::c_none_of(bases, MayReshape) &&
      absl::c_none_of(results, MayReshape)) {
    return false;
  }
  const auto reads = Reach(input, [](auto* x, auto visit) {
    // The others have a buffer, whatever is fused.
    if (IsForeignElementwise(x)) return visit(x->operands());
    if (!xla::HloPredicateIsOp<Op::kAddDependency, Op::kWhile, Op::kSort,
                               Op::kCustomCall, Op::kConditional>(x) &&
        (x->opcode() != Op::kGetTupleElement || PassesReshapes(x))) {
      visit(x->operands());
    }
  });
  return absl::c_any_of(reads, [&](auto* x) {
    // A caller may pass one array as two parameters.
    return bases.contains(x) ||
           (x->opcode() == Op::kParameter && IsCalled(x) &&
            !xla::ShapeUtil::IsEffectiveScalar(x->shape()));
  });
}

// As the condition of an Opaque is.
bool IsHeld(const HloInstruction* x) {
  return x->opcode() == Op::kBroadcast ? IsHeld(x->operand(0))
                                       : x->opcode() == Op::kAddDependency;
}

bool MayFoldToZero(const HloInstruction* x, bool is_branch = false) {
  switch (x->opcode()) {
    case Op::kBroadcast:
    case Op::kReshape:
      return MayFoldToZero(x->operand(0), is_branch);
    case Op::kParameter:
      return !x->parent()->IsEntryComputation();
    case Op::kSelect:  // JAX's % chooses between its divisor and 1.
      return !IsHeld(x->operand(0)) &&
             (is_branch || MayFoldToZero(x->operand(1), true) ||
              MayFoldToZero(x->operand(2), true));
    default:
      const HloInstruction* source =
          x->opcode() == Op::kConvert ? x->operand(0) : x;
      if (!source->IsConstant()) return true;
      const auto value = source->literal().Convert(x->shape().element_type());
      return !value.ok() || value->CountEqual(0) > 0;
  }
}

}  // namespace

absl::StatusOr<std::vector<HloInstruction*>> ShieldMisfolds(
    xla::HloModule& module) {
  std::vector<HloInstruction*> users, shields;
  for (xla::HloComputation* computation : module.MakeNonfusionComputations()) {
    for (HloInstruction* x : computation->instructions()) {
      if (MayBeMisfolded(x)) users.push_back(x);
    }
  }
  for (HloInstruction* user : users) {
    shields.push_back(Opaque(user->mutable_operand(0)));
    ABSL_RETURN_IF_ERROR(user->ReplaceOperandWith(0, shields.back()));
  }
  return shields;
}

absl::Status RemoveShields(const std::vector<HloInstruction*>& shields) {
  for (HloInstruction* shield : shields) {
    ABSL_RETURN_IF_ERROR(
        shield->ReplaceAllUsesWith(shield->mutable_operand(1)));
    ABSL_RETURN_IF_ERROR(
        shield->parent()->RemoveInstructionAndUnusedOperands(shield));
  }
  return absl::OkStatus();
}

absl::Status ShieldUpdates(xla::HloModule& module) {
  for (xla::HloComputation* computation : module.MakeNonfusionComputations()) {
    for (HloInstruction* x : computation->MakeInstructionPostOrder()) {
      const bool scatters = x->opcode() == Op::kScatter && x->shape().IsArray();
      if (!scatters && x->opcode() != Op::kDynamicUpdateSlice) continue;
      for (int64_t place = 1; place < x->operand_count(); ++place) {
        HloInstruction* input = x->mutable_operand(place);
        // One element is read before it is written, but an index is read again
        // for each element of the array.
        const bool is_read_once =
            place == (scatters ? 2 : 1) &&
            xla::ShapeUtil::ElementsIn(input->shape()) < 2;
        if (!is_read_once && MayOverwriteItsInput(x, input)) {
          ABSL_RETURN_IF_ERROR(
              x->ReplaceOperandWith(place, Barrier(Opaque(input))));
        }
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ShieldDivisors(xla::HloModule& module) {
  // Not in the scalar function of a reduction, where XLA aborts on a barrier.
  for (HloInstruction* x :
       Matching(module, xla::HloPredicateIsOp<Op::kDivide, Op::kRemainder>)) {
    // What brings constants together inlines the calls first.
    if (!x->shape().AreAllLeavesIntegers() || WillBeInlined(x) ||
        !MayFoldToZero(x->operand(1))) {
      continue;
    }
    // XLA's 0 / 0 is -1, but its code generator makes 0 of 0 / y.
    const bool hides_dividend =
        x->opcode() == Op::kDivide && MayFoldToZero(x->operand(0));
    for (int64_t place = hides_dividend ? 0 : 1; place < 2; ++place) {
      // With zeros on both sides, the select would go.
      ABSL_RETURN_IF_ERROR(x->ReplaceOperandWith(
          place, Opaque(x->mutable_operand(place), xla::MakeScalarLike(x, 1))));
    }
  }
  return absl::OkStatus();
}

absl::Status CropConvolutions(xla::HloModule& module) {
  for (HloInstruction* x :
       Matching(module, xla::HloPredicateIsOp<Op::kConvolution>)) {
    xla::Window window = x->window();
    const Dims ends = DimsOf(x->operand(0));
    Dims starts(ends.size(), 0);
    for (int i = 0; i < window.dimensions_size(); ++i) {
      xla::WindowDimension& along = *window.mutable_dimensions(i);
      const int64_t axis =
          x->convolution_dimension_numbers().input_spatial_dimensions(i);
      if (along.padding_low() >= 0 || ends[axis] == 0) continue;
      starts[axis] = std::min(
          xla::CeilOfRatio(-along.padding_low(), along.base_dilation()),
          ends[axis] - 1);
      along.set_padding_low(along.padding_low() +
                            starts[axis] * along.base_dilation());
    }
    if (starts == Dims(ends.size(), 0)) continue;
    ABSL_ASSIGN_OR_RETURN(HloInstruction * cropped,
                          MakeSliceHlo(x->mutable_operand(0), starts, ends,
                                       Dims(ends.size(), 1)));
    ABSL_RETURN_IF_ERROR(x->ReplaceOperandWithDifferentShape(0, cropped));
    x->set_window(window);
  }
  return absl::OkStatus();
}

absl::Status SealBarriers(xla::HloModule& module) {
  constexpr auto kIsBarrier = xla::HloPredicateIsOp<Op::kAddDependency>;
  for (Instruction* barrier : Matching(module, kIsBarrier)) {
    Instruction* x = barrier->mutable_operand(0);
    const bool is_ours = barrier->operand(1)->opcode() == Op::kAfterAll &&
                         barrier->operand(1)->operand_count() == 0;
    if (!is_ours || !x->shape().IsArray() || kIsBarrier(x) || x->IsConstant())
      continue;
    // It has a buffer anyway. A stack of barriers is there to keep copies
    // apart.
    if (!IsFusible(x) && absl::c_none_of(barrier->users(), kIsBarrier)) {
      ABSL_RETURN_IF_ERROR(barrier->ReplaceAllUsesWith(x));
      continue;
    }
    ABSL_RETURN_IF_ERROR(barrier->ReplaceOperandWith(0, Opaque(x)));
  }
  return Tidy(module);
}

HloInstruction* Rounded(HloInstruction* x) {
  const bool is_double = x->shape().element_type() == xla::F64;
  return MakeReducePrecisionHlo(x, is_double ? 11 : 8, is_double ? 52 : 23);
}

HloInstruction* Opaque(HloInstruction* x, HloInstruction* decoy) {
  HloInstruction* always = MakeBroadcastHlo(
      Barrier(xla::MakeR0ConstantHlo(x->parent(), true)), {}, DimsOf(x));
  if (decoy == nullptr)
    decoy = Filled(x, xla::LiteralUtil::Zero(x->shape().element_type()));
  return Add(x, HloInstruction::CreateTernary(ShapeLike(x, DimsOf(x)),
                                              Op::kSelect, always, x, decoy));
}

}  // namespace xla_ml
