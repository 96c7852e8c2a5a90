#include "xla_ml_pass/rules/match.h"

#include "absl/cleanup/cleanup.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/rules/operation.h"

namespace xla_ml {
namespace {

bool IsComparison(const Term& term) {
  return absl::c_linear_search(
      std::initializer_list<absl::string_view>{"eq", "ne", "lt", "le", "same",
                                               "is-finite"},
      term.name);
}

// Among floats, 0 is not -0.
bool IsLiteral(const Instruction* x, const Term& literal) {
  const Instruction* fill = FillOf(x);
  if (fill == nullptr) return false;
  const Interval bounds = BoundsOf(fill->literal());
  return bounds.is_point() && bounds.low == literal.value;
}

// The name whose type a part of the pattern gives.
absl::string_view TypeName(const Term& term) {
  if (term.kind != Term::kOperation) return term.name;
  return term.name == "move" ? "" : absl::string_view(term.label);
}

}  // namespace

bool Match::Find(const Rule& rule, Instruction* root, const ValueRanges& ranges,
                 absl::FunctionRef<bool(const Match&)> accept) {
  Match match(rule, ranges);
  return match.Bind(rule.from, root,
                    [&] { return match.Holds() && accept(match); });
}

bool Match::Bind(const Term& term, Instruction* x, Next next) {
  const Instruction* earlier = Of(term);
  switch (term.kind) {
    case Term::kVariable:
      if (earlier && earlier != x) return false;
      break;
    case Term::kConstant:
      if (!FillOf(x) || (earlier && !IsSameFill(earlier, x))) return false;
      break;
    case Term::kLiteral:
      if (!IsLiteral(x, term)) return false;
      break;
    case Term::kSize:
      return false;
    case Term::kOperation:
      break;
  }
  parts_.push_back({&term, x});
  const absl::Cleanup undo = [&] { parts_.pop_back(); };
  return term.kind == Term::kOperation ? BindOperation(term, x, next) : next();
}

bool Match::BindOperation(const Term& term, Instruction* x, Next next) {
  std::optional<Operation> op = OperationOf(x, rule_.is_along_axis);
  if (!op.has_value() || op->name != term.name ||
      op->operands.size() + op->sizes.size() != term.operands.size() ||
      (op->axis >= 0 && axis_ >= 0 && op->axis != axis_) ||
      (term.name == "move" && !IsSameMove(Move(term), x)))
    return false;
  const absl::Cleanup undo = [this, axis = axis_, count = sizes_.size()] {
    axis_ = axis;
    sizes_.resize(count);
  };
  axis_ = std::max(axis_, op->axis);
  for (size_t i = 0; i < op->sizes.size(); ++i) {
    const Term& size = term.operands[op->operands.size() + i];
    if (size.kind == Term::kSize) sizes_.push_back({&size, op->sizes[i]});
    if (size.kind != Term::kSize && size.kind != Term::kLiteral) return false;
    if (BoundsOf(size, xla::S64).low != op->sizes[i]) return false;
  }
  if (BindOperands(term, op->operands, 0, next)) return true;
  return Commutes(*op) &&
         BindOperands(term, {op->operands[1], op->operands[0]}, 0, next);
}

bool Match::BindOperands(const Term& term, const Instructions& operands,
                         size_t first, Next next) {
  if (first == operands.size()) return next();
  return Bind(term.operands[first], operands[first],
              [&] { return BindOperands(term, operands, first + 1, next); });
}

bool Match::Holds() const {
  for (const auto& [term, x] : parts_) {
    const absl::string_view name = TypeName(*term);
    if (name.empty() || term->kind == Term::kLiteral) continue;
    if (NamedType(name) != x->shape().element_type()) return false;
  }
  return absl::c_all_of(rule_.conditions, [&](const Term& condition) {
    return BoundsOf(condition, xla::PRED).low == 1;
  });
}

// The first part in a class sets its type, if the rule was proved for that.
std::optional<xla::PrimitiveType> Match::NamedType(
    absl::string_view name) const {
  for (const TypeClass& shared : rule_.classes) {
    if (!absl::c_linear_search(shared.names, name)) continue;
    for (const auto& [term, x] : parts_) {
      if (!absl::c_linear_search(shared.names, TypeName(*term))) continue;
      const xla::PrimitiveType type = x->shape().element_type();
      if (!absl::c_linear_search(shared.types, type)) return std::nullopt;
      return type;
    }
    return std::nullopt;
  }
  const auto type = xla::primitive_util::StringToPrimitiveType(name);
  return type.ok() ? std::optional(*type) : std::nullopt;
}

Instruction* Match::Of(const Term& term) const {
  for (const auto& [own, x] : parts_) {
    if (own->text == term.text) return x;
  }
  return nullptr;
}

Instruction* Match::Move(const Term& term) const {
  for (const auto& [own, x] : parts_) {
    if (own->name == "move" && own->label == term.label) return x;
  }
  return nullptr;
}

xla::PrimitiveType Match::TypeOf(const Term& term,
                                 xla::PrimitiveType otherwise) const {
  if (term.kind == Term::kLiteral)
    return absl::ascii_isalpha(term.name[0]) && !std::isinf(term.value)
               ? xla::PRED
               : otherwise;
  if (term.kind == Term::kSize || term.name == "size") return xla::S64;
  if (term.kind != Term::kOperation) return Of(term)->shape().element_type();
  if (!TypeName(term).empty()) return NamedType(term.label).value_or(otherwise);
  if (IsComparison(term)) return xla::PRED;
  if (IsAxisName(term.name)) return TypeOf(term.operands[0], otherwise);
  for (size_t i = term.name == "select"; i < term.operands.size(); ++i)
    otherwise = TypeOf(term.operands[i], otherwise);
  return otherwise;
}

xla::PrimitiveType Match::OperandType(const Term& term, size_t operand,
                                      xla::PrimitiveType type) const {
  if (term.name == "select" && operand == 0) return xla::PRED;
  if (term.IsStart(operand) || term.name == "to")
    return TypeOf(term.operands[operand], xla::S64);
  if (!IsComparison(term)) return type;
  return TypeOf(term.operands.front(), TypeOf(term.operands.back(), xla::S64));
}

Interval Match::BoundsOf(const Term& term, xla::PrimitiveType type) const {
  if (term.kind == Term::kLiteral) return Interval::Point(term.value);
  for (const auto& [own, size] : sizes_) {
    if (own->text == term.text) return Interval::Point(size);
  }
  if (term.kind == Term::kVariable || term.kind == Term::kConstant)
    return ranges_[Of(term)];
  if (term.name == "same") {
    const Instruction* x = Of(term.operands[0]);
    return {Number(x != nullptr && IsLiteral(x, term.operands[1])), 1};
  }
  if (term.name == "size") {
    const Instruction* x = Of(term.operands[0]);
    if (x && axis_ >= 0 && !DimsOf(x).empty())
      return Interval::Point(x->shape().dimensions(axis_));
  }
  if (!IsElementwiseName(term.name)) return Interval::Of(type);
  std::vector<Interval> operands;
  for (size_t i = 0; i < term.operands.size(); ++i)
    operands.push_back(BoundsOf(term.operands[i], OperandType(term, i, type)));
  if (term.name == "to")
    return Converted(operands[0], OperandType(term, 0, type), type);
  return Bound(term.name, type, operands);
}

}  // namespace xla_ml
