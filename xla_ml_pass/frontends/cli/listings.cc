#include "xla_ml_pass/frontends/cli/listings.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xla_ml_pass/cost/kernel_features.h"
#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {
namespace {

const char* InWords(Numerics numerics) {
  switch (numerics) {
    case Numerics::kNothing:
      return "nothing";
    case Numerics::kFusedMultiplyAdd:
      return "fused multiply-adds";
    case Numerics::kOrderOfTerms:
      return "the order of sums";
    case Numerics::kMethod:
      return "the method";
  }
}

// In Markdown, for the manual.
std::string RewriteTable(const Problem& problem) {
  std::vector<const Rewrite*> rewrites;
  for (const Action& action : problem.actions) {
    if (action.rewrite != nullptr) rewrites.push_back(action.rewrite);
  }
  absl::c_stable_sort(rewrites,
                      [](auto* a, auto* b) { return a->kind < b->kind; });
  std::string text =
      "| rewrite | site | what it does | may change |\n|---|---|---|---|\n";
  for (const Rewrite* rewrite : rewrites) {
    absl::StrAppendFormat(&text, "| `%s` | %s | %s | %s |\n", rewrite->name,
                          rewrite->where, rewrite->help,
                          InWords(rewrite->may_change));
  }
  return text;
}

std::string Line(absl::string_view name, absl::string_view help) {
  return absl::StrFormat("%-38s %s\n", name, help);
}

}  // namespace

std::string Listing(const Options& options, const Problem& problem) {
  if (options.help) return Usage();
  if (options.list_passes) return absl::StrJoin(PassNames(), "\n") + "\n";
  if (options.list_stages) return absl::StrJoin(Stages(), "\n") + "\n";
  if (options.list_rewrites) return RewriteTable(problem);
  std::string text;
  if (options.list_actions) {
    for (const Action& action : problem.actions)
      text += Line(action.name, action.description);
  } else if (options.list_features) {
    for (const Schema::Feature& feature : problem.schema.features())
      text += Line(feature.spec.name, feature.help);
    text += "\nWhat the cost model reads of each kernel:\n";
    for (const KernelFeature& feature : KernelFeatures())
      text += Line(feature.name, feature.help);
  }
  return text;
}

}  // namespace xla_ml
