#include "xla_ml_pass/rules/replacement.h"

#include "absl/strings/ascii.h"
#include "xla/literal_util.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/rules/operation.h"

namespace xla_ml {
namespace {

// How many of its operands are arrays or scalars. The rest are sizes.
size_t ValueCount(const Term& term) {
  if (term.name == "iota") return 0;
  if (term.name == "slice") return 1;
  if (term.name == "pad" || term.name == "dynamic-slice") return 2;
  return term.operands.size();
}

// Parts of XLA clamp such a start wrongly, on a long axis.
bool IsNarrow(const xla::Shape& start) {
  return xla::primitive_util::BitWidth(start.element_type()) < 32;
}

bool IsScalarOperand(const Term& term, size_t i) {
  return term.IsStart(i) || (term.name == "pad" && i == 1);
}

std::optional<Dims> SizesOf(const Term& term, const Match& match) {
  Dims sizes;
  for (size_t i = ValueCount(term); i < term.operands.size(); ++i) {
    const Interval size = match.BoundsOf(term.operands[i], xla::S64);
    if (!size.is_point() || size.low < 0 || size.low >= kSizeLimit)
      return std::nullopt;
    sizes.push_back(size.low);
  }
  return sizes;
}

std::optional<Dims> OwnDims(const Term& term, const Match& match);

// Nothing, if XLA would refuse the operation.
std::optional<int64_t> Length(const Term& term, const Match& match) {
  const std::optional<Dims> sizes = SizesOf(term, match);
  if (!sizes.has_value()) return std::nullopt;
  Dims lengths;
  for (size_t i = 0; i < ValueCount(term); ++i) {
    if (IsScalarOperand(term, i)) continue;
    const std::optional<Dims> dims = OwnDims(term.operands[i], match);
    if (!dims.has_value() || dims->empty()) return std::nullopt;
    lengths.push_back((*dims)[match.axis()]);
  }
  const auto within = [&](int64_t end, int64_t length) {
    return end <= lengths[0] ? std::optional(length) : std::nullopt;
  };
  if (term.name == "slice")
    return within((*sizes)[1], (*sizes)[1] - (*sizes)[0]);
  if (term.name == "dynamic-slice") return within((*sizes)[0], (*sizes)[0]);
  if (term.name == "dynamic-update-slice")
    return within(lengths[1], lengths[0]);
  return absl::c_accumulate(lengths, absl::c_accumulate(*sizes, int64_t{0}));
}

// Constants and reshapes have none: they take those that their user needs.
std::optional<Dims> OwnDims(const Term& term, const Match& match) {
  if (term.IsFixed() || term.name == "reshape") return std::nullopt;
  if (term.kind == Term::kVariable) return DimsOf(match.Of(term));
  if (term.name == "move") return DimsOf(match.Move(term));
  if (IsAxisName(term.name)) {
    const int64_t length =
        match.axis() < 0 ? 0 : Length(term, match).value_or(0);
    if (length <= 0 || length >= kSizeLimit) return std::nullopt;
    Dims dims = DimsOf(match.parts()[0].second);
    dims[match.axis()] = length;
    return dims;
  }
  for (const Term& operand : term.operands) {
    if (auto dims = OwnDims(operand, match)) return dims;
  }
  return std::nullopt;
}

std::optional<xla::Literal> FillFor(const Term& term, const Match& match,
                                    xla::PrimitiveType type) {
  if (term.kind == Term::kConstant)
    return xla::LiteralUtil::GetFirstScalarLiteral(
        FillOf(match.Of(term))->literal());
  const Interval value = match.BoundsOf(term, type), all = Interval::Of(type);
  // Bounds do not tell the sign of a zero.
  if (!value.is_point() || !all.Contains(value) ||
      (all.may_be_nan && term.kind != Term::kLiteral))
    return std::nullopt;
  const xla::Literal wide =
      all.may_be_nan  ? xla::LiteralUtil::CreateR0<double>(value.low)
      : value.low < 0 ? xla::LiteralUtil::CreateR0<int64_t>(value.low)
                      : xla::LiteralUtil::CreateR0<uint64_t>(value.low);
  return wide.Convert(type).value();
}

bool OnlyMoves(absl::string_view name) {
  return name == "reshape" || name == "move";
}

}  // namespace

std::optional<Replacement> Replacement::Of(const Term& to, const Match& match) {
  const Instruction* root = match.parts()[0].second;
  return Of(to, match, root->shape().element_type(), DimsOf(root));
}

std::optional<Replacement> Replacement::Of(const Term& term, const Match& match,
                                           xla::PrimitiveType type,
                                           const Dims& dims) {
  if (match.TypeOf(term, type) != type) return std::nullopt;
  Replacement made;
  made.term_ = &term;
  made.shape_ = xla::ShapeUtil::MakeShape(type, dims);
  for (const auto& [own, x] : match.parts()) {
    if (own->text != term.text ||
        !xla::ShapeUtil::Compatible(x->shape(), made.shape_))
      continue;
    made.kept_ = x;
    return made;
  }
  if (term.IsFixed()) {
    std::optional<xla::Literal> fill = FillFor(term, match, type);
    if (!fill.has_value()) return std::nullopt;
    made.fill_ = std::make_shared<xla::Literal>(*std::move(fill));
    return made;
  }
  const bool is_elementwise = IsElementwiseName(term.name);
  if (!is_elementwise && term.name != "reshape" && OwnDims(term, match) != dims)
    return std::nullopt;
  if (term.kind != Term::kOperation || term.name == "same") return std::nullopt;
  for (size_t i = 0; i < ValueCount(term); ++i) {
    const Term& operand = term.operands[i];
    const std::optional<Dims> needed =
        is_elementwise             ? dims
        : IsScalarOperand(term, i) ? Dims()
        : term.name == "move"      ? DimsOf(match.Move(term)->operand(0))
                                   : OwnDims(operand, match);
    if (!needed.has_value()) return std::nullopt;
    auto part = Of(operand, match, match.OperandType(term, i, type), *needed);
    if (!part.has_value() || (term.IsStart(i) && IsNarrow(part->shape_)))
      return std::nullopt;
    made.operands_.push_back(*std::move(part));
  }
  if (term.name == "reshape") {
    const xla::Shape& from = made.operands_[0].shape_;
    if (from == made.shape_) return made.operands_[0];
    if (xla::ShapeUtil::ElementsIn(from) !=
        xla::ShapeUtil::ElementsIn(made.shape_))
      return std::nullopt;
  }
  made.sizes_ = *SizesOf(term, match);
  return made;
}

void Replacement::ForEach(
    absl::FunctionRef<void(const Replacement&)> visit) const {
  visit(*this);
  for (const Replacement& operand : operands_) operand.ForEach(visit);
}

bool Replacement::Pays(const Match& match) const {
  int64_t operations = 0, elements = 0;
  absl::flat_hash_set<const Instruction*> kept, freed;
  ForEach([&](const Replacement& part) {
    if (part.kept_ != nullptr) kept.insert(part.kept_);
    if (part.kept_ != nullptr || part.fill_ != nullptr) return;
    ++operations;
    if (!OnlyMoves(part.term_->name))
      elements += xla::ShapeUtil::ElementsIn(part.shape_);
  });
  const Instruction* root = match.parts()[0].second;
  for (const auto& [term, x] : match.parts()) {
    const bool is_needed =
        x != root &&
        (x->IsRoot() || !absl::c_all_of(x->users(), [&](auto* user) {
           return freed.contains(user);
         }));
    if (term->kind != Term::kOperation || is_needed || kept.contains(x) ||
        !freed.insert(x).second)
      continue;
    --operations;
    if (!OnlyMoves(term->name)) elements -= Size(x);
  }
  return !freed.empty() && operations <= 0 && elements <= 0;
}

Instruction* Replacement::Build(const Match& match, ValueRanges& ranges) const {
  if (kept_ != nullptr) return kept_;
  Instruction* root = match.parts()[0].second;
  const auto add = [&](std::unique_ptr<Instruction> owned) {
    Instruction* x = root->parent()->AddInstruction(std::move(owned));
    ranges.Add(x);
    return x;
  };
  if (fill_ != nullptr) {
    Instruction* scalar = add(Instruction::CreateConstant(fill_->Clone()));
    if (shape_.dimensions().empty()) return scalar;
    return add(Instruction::CreateBroadcast(shape_, scalar, {}));
  }
  Instructions operands;
  for (const Replacement& operand : operands_)
    operands.push_back(operand.Build(match, ranges));
  Instruction* x = add(Create(match, operands));
  // The guard of values knows an instruction by its metadata.
  const auto alike = absl::c_find_if(match.parts(), [&](const auto& part) {
    return part.first->kind == Term::kOperation &&
           part.second->opcode() == x->opcode();
  });
  x->set_metadata(
      (alike == match.parts().end() ? root : alike->second)->metadata());
  return x;
}

std::unique_ptr<Instruction> Replacement::Create(const Match& match,
                                                 const Instructions& in) const {
  const std::string& name = term_->name;
  if (name == "move")
    return match.Move(*term_)->CloneWithNewOperands(shape_, in);
  if (name == "reshape") return Instruction::CreateReshape(shape_, in[0]);
  if (name == "to") return Instruction::CreateConvert(shape_, in[0]);
  if (const auto direction =
          xla::StringToComparisonDirection(absl::AsciiStrToUpper(name));
      direction.ok())
    return Instruction::CreateCompare(shape_, in[0], in[1], *direction);
  if (IsElementwiseName(name)) {
    const Op opcode = xla::StringToHloOpcode(name).value();
    if (in.size() == 1) return Instruction::CreateUnary(shape_, opcode, in[0]);
    if (in.size() == 2)
      return Instruction::CreateBinary(shape_, opcode, in[0], in[1]);
    return Instruction::CreateTernary(shape_, opcode, in[0], in[1], in[2]);
  }
  const int64_t axis = match.axis(), rank = shape_.dimensions().size();
  if (name == "iota") return Instruction::CreateIota(shape_, axis);
  if (name == "concatenate")
    return Instruction::CreateConcatenate(shape_, in, axis);
  if (name == "pad") {
    xla::PaddingConfig padding = xla::MakeNoPaddingConfig(rank);
    padding.mutable_dimensions(axis)->set_edge_padding_low(sizes_[0]);
    padding.mutable_dimensions(axis)->set_edge_padding_high(sizes_[1]);
    return Instruction::CreatePad(shape_, in[0], in[1], padding);
  }
  if (name == "slice") {
    Dims starts(rank), limits = DimsOf(in[0]);
    std::tie(starts[axis], limits[axis]) = std::pair(sizes_[0], sizes_[1]);
    return Instruction::CreateSlice(shape_, in[0], starts, limits,
                                    Dims(rank, 1));
  }
  Instructions starts(
      rank, in[0]->parent()->AddInstruction(Instruction::CreateConstant(
                xla::LiteralUtil::Zero(in.back()->shape().element_type()))));
  starts[axis] = in.back();
  if (name == "dynamic-slice")
    return Instruction::CreateDynamicSlice(shape_, in[0], starts,
                                           shape_.dimensions());
  return Instruction::CreateDynamicUpdateSlice(shape_, in[0], in[1], starts);
}

}  // namespace xla_ml
