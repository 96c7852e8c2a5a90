#include "xla_ml_pass/analysis/matches.h"

#include "absl/container/flat_hash_set.h"

namespace xla_ml {
namespace {

// Keeps the search linear in the module.
constexpr size_t kLongestWay = 1000;

using Set = absl::flat_hash_set<const Instruction*>;

// Whether its results are some of its operands' values, without a rounding that
// could go two ways. A loop or a function might be.
bool HandsOn(const Instruction* x) {
  if (xla::HloPredicateIsOp<Op::kReduce, Op::kReduceWindow, Op::kScatter>(x)) {
    return xla::HloPredicateIsNotOp<Op::kAdd, Op::kMultiply>(
        x->to_apply()->root_instruction());
  }
  return x->IsCustomCall("TopK") ||
         xla::HloPredicateIsOp<
             Op::kAbs, Op::kAddDependency, Op::kBroadcast, Op::kCall,
             Op::kClamp, Op::kConcatenate, Op::kConditional, Op::kConvert,
             Op::kCopy, Op::kDynamicSlice, Op::kDynamicUpdateSlice, Op::kGather,
             Op::kGetTupleElement, Op::kMaximum, Op::kMinimum, Op::kNegate,
             Op::kOptimizationBarrier, Op::kPad, Op::kReducePrecision,
             Op::kReshape, Op::kReverse, Op::kSelect, Op::kSlice, Op::kSort,
             Op::kTopK, Op::kTranspose, Op::kTuple, Op::kWhile>(x);
}

bool HoldsFloats(const Instruction* x) {
  return x->shape().IsTuple() || xla::ShapeUtil::ElementIsFloating(x->shape());
}

bool IsTerm(const Instruction* x) {
  return !HandsOn(x) &&
         xla::HloPredicateIsNotOp<Op::kConstant, Op::kIota, Op::kParameter>(x);
}

// `x` and all whose floats are handed on to it, which go into `seen` too.
Instructions Sources(Instruction* x, Set& seen) {
  Instructions found = {x};
  seen.insert(x);
  for (size_t i = 0; i < found.size() && found.size() < kLongestWay; ++i) {
    if (!HandsOn(found[i])) continue;
    for (Instruction* operand : found[i]->operands()) {
      if (HoldsFloats(operand) && seen.insert(operand).second)
        found.push_back(operand);
    }
  }
  return found;
}

void FindAt(Instruction* comparison, std::vector<Match>& matches) {
  Set left, right;
  Sources(comparison->mutable_operand(0), left);
  for (Instruction* term : Sources(comparison->mutable_operand(1), right)) {
    if (!left.contains(term) || !IsTerm(term)) continue;
    Instructions ways = {term};
    Set seen;
    for (size_t i = 0; i < ways.size(); ++i) {
      for (Instruction* user : ways[i]->users()) {
        const bool leads_on = left.contains(user) || right.contains(user);
        if (leads_on && HandsOn(user) && seen.insert(user).second)
          ways.push_back(user);
      }
    }
    ways[0] = comparison;
    matches.push_back({term, std::move(ways)});
  }
}

}  // namespace

std::vector<Match> FindMatches(xla::HloModule& module) {
  std::vector<Match> matches;
  for (Instruction* x : Matching(module, xla::HloPredicateIsOp<Op::kCompare>)) {
    if (HoldsFloats(x->operand(0)) && x->operand(0) != x->operand(1))
      FindAt(x, matches);
  }
  return matches;
}

bool PartsAMatch(const std::vector<Match>& matches, Test inside) {
  return absl::c_any_of(matches, [&](const Match& match) {
    return inside(match.term) && !absl::c_all_of(match.ways, inside);
  });
}

}  // namespace xla_ml
