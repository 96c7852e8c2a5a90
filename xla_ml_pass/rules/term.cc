#include "xla_ml_pass/rules/term.h"

#include <cstdlib>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "xla_ml_pass/rules/operation.h"

namespace xla_ml {
namespace {

constexpr size_t kLongestText = 2000;

absl::Status Malformed(absl::string_view what) {
  return absl::InvalidArgumentError(what);
}

bool TakesOperands(absl::string_view name, size_t count) {
  if (name == "concatenate") return count >= 2;
  if (name == "pad") return count == 4;
  if (name == "iota" || name == "move" || name == "size" || name == "to")
    return count == 1;
  if (IsAxisName(name)) return count == 3;
  const absl::StatusOr<Op> opcode = xla::StringToHloOpcode(name);
  return count == (opcode.ok() ? xla::HloOpcodeArity(*opcode) : 2);
}

absl::Status ClassifyOperation(Term& term) {
  std::tie(term.name, term.label) = std::pair<std::string, std::string>(
      absl::StrSplit(std::string(term.name), absl::MaxSplits('_', 1)));
  const std::string& name = term.name;
  const bool is_known = IsElementwiseName(name) || IsAxisName(name) ||
                        name == "move" || name == "reshape" || name == "size" ||
                        name == "same";
  const bool has_label = name == "to" || name == "iota" || name == "move";
  if (!is_known || has_label == term.label.empty())
    return Malformed(absl::StrCat("there is no operation '", name, "'"));
  if (TakesOperands(name, term.operands.size())) return absl::OkStatus();
  return Malformed(
      absl::StrCat(name, " cannot take ", term.operands.size(), " operands"));
}

absl::Status ClassifyLeaf(Term& term) {
  const std::string& name = term.name;
  if (name.size() == 1 && absl::ascii_islower(name[0])) {
    term.kind = name[0] <= 'h'   ? Term::kConstant
                : name[0] <= 'o' ? Term::kSize
                                 : Term::kVariable;
    return absl::OkStatus();
  }
  term.kind = Term::kLiteral;
  term.value = name == "true";
  if (name == "true" || name == "false") return absl::OkStatus();
  char* end;
  term.value = std::strtold(name.c_str(), &end);
  if (!name.empty() && *end == '\0' && term.value == std::trunc(term.value))
    return absl::OkStatus();
  return Malformed(
      absl::StrCat("expected a letter or a whole number, not '", name, "'"));
}

absl::StatusOr<Term> Consume(absl::string_view& rest) {
  const absl::string_view start = rest;
  Term term{.name = std::string(rest.substr(0, rest.find_first_of("(,)")))};
  rest.remove_prefix(term.name.size());
  if (absl::ConsumePrefix(&rest, "(")) {
    do {
      ABSL_ASSIGN_OR_RETURN(term.operands.emplace_back(), Consume(rest));
    } while (absl::ConsumePrefix(&rest, ","));
    if (!absl::ConsumePrefix(&rest, ")")) return Malformed("a ) is missing");
  }
  term.text = start.substr(0, start.size() - rest.size());
  ABSL_RETURN_IF_ERROR(term.operands.empty() ? ClassifyLeaf(term)
                                             : ClassifyOperation(term));
  return term;
}

}  // namespace

absl::StatusOr<Term> Term::Parse(absl::string_view text) {
  if (text.size() > kLongestText)
    return Malformed(
        absl::StrCat("it is over ", kLongestText, " letters long"));
  const std::string packed = absl::StrReplaceAll(text, {{" ", ""}});
  absl::string_view rest = packed;
  ABSL_ASSIGN_OR_RETURN(Term term, Consume(rest));
  if (!rest.empty())
    return Malformed(absl::StrCat("'", rest, "' is left over"));
  return term;
}

bool Term::IsFixed() const {
  if (kind != kOperation) return kind != kVariable;
  return name == "size" ||
         (IsElementwiseName(name) &&
          absl::c_all_of(operands, std::mem_fn(&Term::IsFixed)));
}

bool Term::IsStart(size_t operand) const {
  return (name == "dynamic-slice" && operand == 1) ||
         (name == "dynamic-update-slice" && operand == 2);
}

bool Term::Any(absl::FunctionRef<bool(const Term&)> test) const {
  return test(*this) || absl::c_any_of(operands, [&](const Term& operand) {
           return operand.Any(test);
         });
}

}  // namespace xla_ml
