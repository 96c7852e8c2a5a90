#include "xla_ml_pass/rules/rule_set.h"

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/rules/operation.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/json.h"
#include "xla_ml_pass/support/text.h"

// TensorFlow's library exports BoringSSL's.
extern "C" char* SHA256(const char* data, size_t size, char* digest);

namespace xla_ml {

extern const char kEmbeddedRules[];

namespace {

constexpr int kVersion = 1;
constexpr size_t kDigestBytes = 32, kSealBytes = 8;
constexpr size_t kMostRules = 10'000;

std::string SealOf(const std::vector<std::string>& statement) {
  const std::string text =
      absl::StrReplaceAll(absl::StrJoin(statement, ";"), {{" ", ""}});
  char digest[kDigestBytes];
  SHA256(text.data(), text.size(), digest);
  return absl::BytesToHexString({digest, kSealBytes});
}

absl::StatusOr<Term> TermOf(const std::string& text) {
  absl::StatusOr<Term> term = Term::Parse(text);
  if (term.ok()) return term;
  return WithContext(absl::StrCat("in '", text.substr(0, 80), "'"),
                     term.status());
}

absl::StatusOr<TypeClass> ClassOf(absl::string_view text) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, ':');
  TypeClass found{absl::StrSplit(sides.first, ' ', absl::SkipEmpty()), {}};
  for (auto name : absl::StrSplit(sides.second, ' ', absl::SkipEmpty())) {
    ABSL_ASSIGN_OR_RETURN(found.types.emplace_back(),
                          xla::primitive_util::StringToPrimitiveType(name));
  }
  return found;
}

absl::Status CheckNames(const Rule& rule) {
  std::string unbound;
  const auto is_unbound = [&](const Term& term) {
    unbound = term.kind == Term::kOperation ? term.label : term.name;
    if (term.kind == Term::kLiteral || unbound.empty() ||
        xla::primitive_util::IsPrimitiveTypeName(unbound))
      return false;
    return !rule.from.Any([&](const Term& own) {
      return unbound == (own.kind == Term::kOperation ? own.label : own.name);
    }) && (term.name == "move" || term.kind != Term::kOperation);
  };
  if (rule.from.IsFixed() || rule.from.kind != Term::kOperation)
    return absl::InvalidArgumentError(
        "\"from\" must be an operation on arrays");
  if (rule.to.Any(is_unbound) ||
      absl::c_any_of(rule.conditions,
                     [&](const Term& term) { return term.Any(is_unbound); }))
    return absl::InvalidArgumentError(absl::StrCat("\"from\" lacks ", unbound));
  return absl::OkStatus();
}

absl::StatusOr<Rule> RuleOf(const Json::Value& json) {
  if (!json.isObject() || !json["from"].isString() || !json["to"].isString())
    return absl::InvalidArgumentError("it needs the terms \"from\" and \"to\"");
  std::vector<std::string> statement = {json["from"].asString(),
                                        json["to"].asString()};
  Rule rule;
  ABSL_ASSIGN_OR_RETURN(rule.from, TermOf(statement[0]));
  ABSL_ASSIGN_OR_RETURN(rule.to, TermOf(statement[1]));
  if (json.isMember("if")) {
    ABSL_ASSIGN_OR_RETURN(const auto conditions, GetStrings(json, "if"));
    for (const std::string& text : conditions) {
      ABSL_ASSIGN_OR_RETURN(rule.conditions.emplace_back(), TermOf(text));
      statement.push_back(text);
    }
  }
  ABSL_ASSIGN_OR_RETURN(const auto classes, GetStrings(json, "types"));
  for (const std::string& text : classes) {
    ABSL_ASSIGN_OR_RETURN(rule.classes.emplace_back(), ClassOf(text));
    statement.push_back(text);
  }
  ABSL_RETURN_IF_ERROR(CheckNames(rule));
  if (json["proof"] != SealOf(statement)) {
    return absl::InvalidArgumentError(absl::StrCat(
        json.isMember("proof") ? "it has changed since it was proved"
                               : "it has not been proved",
        "; run `xla-ml rules prove` on the file"));
  }
  rule.is_along_axis =
      rule.from.Any([](const Term& term) { return IsAxisName(term.name); });
  return rule;
}

absl::StatusOr<RuleSet> RulesOf(absl::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const Json::Value file, ParseJson(CleanText(text)));
  ABSL_RETURN_IF_ERROR(CheckFormatVersion(file, kVersion));
  if (!file["rules"].isArray() || file["rules"].size() > kMostRules) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"rules\" must be a list of at most ", kMostRules));
  }
  RuleSet rules;
  for (const Json::Value& json : file["rules"]) {
    absl::StatusOr<Rule> rule = RuleOf(json);
    if (!rule.ok())
      return WithContext(absl::StrCat("rule ", rules.size() + 1),
                         rule.status());
    rules.push_back(*std::move(rule));
  }
  return rules;
}

absl::StatusOr<RuleSet> Named(absl::string_view name,
                              absl::StatusOr<RuleSet> rules) {
  if (rules.ok()) return rules;
  return WithContext(name, rules.status());
}

absl::StatusOr<RuleSet>& InUse() {
  static auto* const rules = new absl::StatusOr<RuleSet>(
      Named("the embedded rules", RulesOf(kEmbeddedRules)));
  return *rules;
}

}  // namespace

absl::StatusOr<RuleSet> ReadRules(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return Named(path, RulesOf(text));
}

const absl::StatusOr<RuleSet>& RulesInUse() { return InUse(); }

absl::Status UseRules(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(InUse(), ReadRules(path));
  return absl::OkStatus();
}

}  // namespace xla_ml
