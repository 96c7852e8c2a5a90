#include "xla_ml_pass/rules/subgraphs.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xla/hlo/pass/hlo_pass_fix.h"
#include "xla/hlo/pass/hlo_pass_pipeline.h"
#include "xla/hlo/transforms/simplifiers/algebraic_simplifier.h"
#include "xla/hlo/transforms/simplifiers/hlo_constant_folding.h"
#include "xla/hlo/transforms/simplifiers/hlo_dce.h"
#include "xla/hlo/transforms/simplifiers/reshape_mover.h"
#include "xla/service/hlo_cse.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/rules/operation.h"
#include "xla_ml_pass/rules/value_ranges.h"

namespace xla_ml {
namespace {

// Up to this size every subgraph is cut. Of larger ones, each root gives one.
constexpr int64_t kMostEnumerated = 5;
constexpr size_t kMostParts = 50;
// The search computes whole axes.
constexpr int64_t kLongestAxis = 40;
// The prover knows nothing of these but that they are functions.
constexpr int kMostFloatArithmetic = 2;

using Members = absl::flat_hash_set<const Instruction*>;

// Writes instructions as terms, and names their leaves as it meets them.
class Writer {
 public:
  Writer(const ValueRanges& ranges, bool along_axis)
      : ranges_(ranges), along_axis_(along_axis) {}

  // Empty if the language cannot say it. From the second call on there are no
  // new names, and `originals` maps parameters to what they stand for.
  std::string Write(Instruction* root, Test is_member,
                    absl::Span<Instruction* const> originals = {}) {
    originals_ = originals;
    root_dims_ = DimsOf(root);
    is_lost_ = false;
    length_ = 0;
    std::string text = Write(root, is_member, /*has_size=*/false);
    is_closed_ = true;
    return is_lost_ || (along_axis_ && axis_ < 0) ? "" : text;
  }

  std::vector<Leaf> leaves() const {
    std::vector<Leaf> all = leaves_;
    std::vector<Dims> seen = {root_dims_};
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].name[0] < 'p' || all[i].name.size() > 1) continue;
      const Dims dims = DimsOf(sources_[i]);
      if (!absl::c_linear_search(seen, dims)) seen.push_back(dims);
      if (!along_axis_) all[i].extent = absl::c_find(seen, dims) - seen.begin();
      if (along_axis_ && !dims.empty()) all[i].extent = dims[axis_];
    }
    return all;
  }

 private:
  std::string Write(Instruction* x, Test is_member, bool has_size) {
    is_lost_ |= ++length_ > kMostParts;
    if (is_lost_) return "";
    if (FillOf(x) && !(has_size && !is_closed_)) return Constant(x);
    std::optional<Operation> op =
        is_member(x) ? OperationOf(x, along_axis_) : std::nullopt;
    if (!op.has_value()) return Variable(x);
    if (op->axis >= 0) {
      is_lost_ |= axis_ >= 0 && axis_ != op->axis;
      axis_ = op->axis;
      for (const Instruction* array :
           {x, op->operands.empty() ? x : op->operands[0]})
        is_lost_ |= array->shape().dimensions(axis_) > kLongestAxis;
    }
    if (Commutes(*op) && FillOf(op->operands[0]))
      std::swap(op->operands[0], op->operands[1]);
    const std::string head = Head(x, op->name);
    std::vector<std::string> parts;
    for (Instruction* operand : op->operands)
      parts.push_back(
          Write(operand, is_member, op->axis >= 0 && !DimsOf(operand).empty()));
    for (int64_t size : op->sizes) parts.push_back(SizeName(size));
    return absl::StrCat(head, "(", absl::StrJoin(parts, ", "), ")");
  }

  std::string Head(Instruction* x, const std::string& name) {
    if (name == "move") {
      const auto same = [&](auto* move) { return IsSameMove(move, x); };
      if (absl::c_none_of(moves_, same)) {
        is_lost_ |= is_closed_;
        moves_.push_back(x);
      }
      return absl::StrCat("move_",
                          absl::c_find_if(moves_, same) - moves_.begin() + 1);
    }
    if (name != "to" && name != "iota") return name;
    return absl::StrCat(name, "_", Name("TUVW", x, {}, [&](size_t i) {
                          return leaves_[i].type == x->shape().element_type();
                        }));
  }

  std::string Variable(Instruction* x) {
    if (is_closed_ && x->opcode() == Op::kParameter)
      x = originals_[x->parameter_number()];
    const bool is_flag = x->shape().element_type() == xla::PRED;
    return Name(is_flag ? "pqrst" : "xyzwvu", x, ranges_[x],
                [&](size_t i) { return sources_[i] == x; });
  }

  std::string Constant(Instruction* x) {
    const Interval bounds = BoundsOf(FillOf(x)->literal());
    const bool was_lost = is_lost_;
    const std::string name = Name("abcdefgh", x, bounds, [&](size_t i) {
      return IsSameFill(sources_[i], x);
    });
    if (!is_closed_ || !name.empty() || !bounds.is_point()) return name;
    is_lost_ = was_lost || bounds.low != std::trunc(bounds.low);
    return absl::StrFormat("%.0Lf", bounds.low);
  }

  // Sizes that are equal by chance get their own names.
  std::string SizeName(int64_t size) {
    if (is_closed_) return absl::StrCat(size);
    return Name("ijklmno", nullptr, Interval::Point(size),
                [](size_t) { return false; });
  }

  std::string Name(absl::string_view letters, const Instruction* x,
                   const Interval& bounds,
                   absl::FunctionRef<bool(size_t)> is_same) {
    size_t used = 0;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      if (letters.find(leaves_[i].name) == letters.npos) continue;
      if (is_same(i)) return leaves_[i].name;
      ++used;
    }
    if (is_closed_ || used == letters.size()) return is_lost_ = true, "";
    sources_.push_back(x);
    leaves_.push_back({std::string(1, letters[used]),
                       x ? x->shape().element_type() : xla::S64, bounds, 0});
    return leaves_.back().name;
  }

  const ValueRanges& ranges_;
  const bool along_axis_;
  int64_t axis_ = -1;
  Dims root_dims_;
  std::vector<Leaf> leaves_;
  std::vector<const Instruction*> sources_, moves_;
  absl::Span<Instruction* const> originals_;
  size_t length_ = 0;
  bool is_lost_ = false, is_closed_ = false;
};

// Bounds count only by their order, among themselves and a few landmarks.
std::string KeyOf(const std::string& term, const std::vector<Leaf>& leaves) {
  std::set<Number> order = {-INFINITY, INT32_MIN, -1,      0,
                            1,         INT32_MAX, INFINITY};
  for (const Leaf& leaf : leaves)
    order.insert({leaf.bounds.low, leaf.bounds.high, Number(leaf.extent)});
  const auto rank = [&](Number bound) {
    const auto zero = order.find(0), found = order.find(bound);
    return bound < 0 ? -std::distance(found, zero) : std::distance(zero, found);
  };
  std::string key = term;
  for (const Leaf& leaf : leaves) {
    absl::StrAppend(&key, " ", leaf.type, ":", rank(leaf.bounds.low), ":",
                    rank(leaf.bounds.high), ":", rank(leaf.extent),
                    leaf.bounds.may_be_nan ? "n" : "",
                    std::abs(leaf.bounds.low) == 1 ? "u" : "");
  }
  return key;
}

bool IsFloatArithmetic(const Instruction* x) {
  return !x->shape().AreAllLeavesIntegers() &&
         xla::HloPredicateIsOp<Op::kAdd, Op::kSubtract, Op::kMultiply,
                               Op::kDivide, Op::kRemainder>(x);
}

struct Cut {
  Instruction* root;
  Members members;
  bool along_axis;
};

// What XLA's passes make of the cut alone.
std::string Simplified(const Cut& cut, const ValueRanges& ranges) {
  xla::HloComputation::Builder builder("cut");
  Instructions originals;
  absl::flat_hash_map<const Instruction*, Instruction*> copies;
  const std::function<Instruction*(Instruction*)> copy = [&](Instruction* x) {
    if (copies.contains(x)) return copies[x];
    if (!cut.members.contains(x) && !FillOf(x)) {
      originals.push_back(x);
      return copies[x] = builder.AddInstruction(Instruction::CreateParameter(
                 originals.size() - 1, x->shape(), "x"));
    }
    Instructions operands;
    for (Instruction* operand : x->operands())
      operands.push_back(copy(operand));
    return copies[x] = builder.AddInstruction(
               x->CloneWithNewOperands(x->shape(), operands));
  };
  copy(cut.root);
  xla::HloModule module("cut", xla::HloModuleConfig());
  module.AddEntryComputation(builder.Build());
  xla::AlgebraicSimplifierOptions options;
  options.set_executing_on_cpu(true);
  xla::HloPassFix<xla::HloPassPipeline> passes("simplify-cut");
  passes.AddPass<xla::AlgebraicSimplifier>(options);
  passes.AddPass<xla::ReshapeMover>();
  passes.AddPass<xla::HloConstantFolding>();
  passes.AddPass<xla::HloCSE>(/*is_layout_sensitive=*/false);
  passes.AddPass<xla::HloDCE>();
  if (!passes.Run(&module).ok()) return "";
  Writer writer(ranges, cut.along_axis);
  writer.Write(cut.root, [&](auto* x) { return cut.members.contains(x); });
  return writer.Write(module.entry_computation()->root_instruction(),
                      xla::HloPredicateTrue, originals);
}

class Miner {
 public:
  Miner(xla::HloModule& module, const Mining& mining)
      : mining_(mining), ranges_(module), weights_(module) {
    for (Instruction* x : Within(*module.entry_computation())) {
      places_.insert({x, places_.size()});
      for (bool along_axis : {false, true}) {
        Cut cut{x, {}, along_axis};
        if (OperationOf(x, along_axis).has_value()) Grow(cut, {x}, false);
      }
    }
  }

  std::vector<Subgraph> Commonest() {
    std::vector<std::pair<Subgraph, Cut>*> all;
    for (auto& [key, entry] : found_) all.push_back(&entry);
    absl::c_sort(all, [](auto* a, auto* b) {
      return std::tie(b->first.runs, a->first.key) <
             std::tie(a->first.runs, b->first.key);
    });
    all.resize(std::min<size_t>(all.size(), mining_.most_subgraphs));
    std::vector<Subgraph> commonest;
    for (auto* entry : all) {
      commonest.push_back(std::move(entry->first));
      commonest.back().simplified = Simplified(entry->second, ranges_);
    }
    return commonest;
  }

 private:
  // Takes or leaves the latest instruction that is `open`, so that a cut closes
  // where all its paths meet. Only a cut that has left none grows large.
  void Grow(Cut& cut, Instructions open, bool has_left) {
    const int64_t size = cut.members.size();
    const bool is_large = size >= kMostEnumerated;
    if (open.empty() || size == mining_.most_operations ||
        (is_large && has_left))
      return;
    const auto latest = absl::c_max_element(
        open, [&](auto* a, auto* b) { return places_[a] < places_[b]; });
    Instruction* x = *latest;
    open.erase(latest);
    const int64_t arithmetic =
        absl::c_count_if(cut.members, IsFloatArithmetic) + IsFloatArithmetic(x);
    const bool can_take = arithmetic <= (is_large ? 0 : kMostFloatArithmetic);
    if (size > 0 && (!is_large || !can_take)) Grow(cut, open, !is_large);
    if (!can_take) return;
    cut.members.insert(x);
    if (size + 1 >= mining_.least_operations && arithmetic <= size) Note(cut);
    const Operation op = *OperationOf(x, cut.along_axis);
    for (Instruction* operand : op.operands) {
      if (!absl::c_linear_search(open, operand) &&
          OperationOf(operand, cut.along_axis).has_value())
        open.push_back(operand);
    }
    Grow(cut, open, has_left);
    cut.members.erase(x);
  }

  void Note(const Cut& cut) {
    Writer writer(ranges_, cut.along_axis);
    Subgraph subgraph{
        writer.Write(cut.root,
                     [&](auto* x) { return cut.members.contains(x); }),
        {},
        ""};
    if (subgraph.term.empty()) return;
    subgraph.leaves = writer.leaves();
    subgraph.key = KeyOf(subgraph.term, subgraph.leaves);
    found_.try_emplace(subgraph.key, subgraph, cut).first->second.first.runs +=
        weights_[cut.root].runs;
  }

  const Mining mining_;
  const ValueRanges ranges_;
  const Weights weights_;
  absl::flat_hash_map<const Instruction*, size_t> places_;
  absl::flat_hash_map<std::string, std::pair<Subgraph, Cut>> found_;
};

}  // namespace

std::vector<Subgraph> MineSubgraphs(xla::HloModule& module,
                                    const Mining& mining) {
  if (mining.most_subgraphs == 0) return {};
  return Miner(module, mining).Commonest();
}

}  // namespace xla_ml
