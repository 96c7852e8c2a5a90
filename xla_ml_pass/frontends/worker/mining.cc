#include "xla_ml_pass/frontends/worker/mining.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/driver/shielded.h"
#include "xla_ml_pass/guards/scope.h"
#include "xla_ml_pass/rules/combiner.h"
#include "xla_ml_pass/rules/subgraphs.h"

namespace xla_ml {
namespace {

void AddSubgraphs(const message::Mine& request, xla::HloModule& module,
                  message::Mined& mined) {
  const Weights weights(module);
  for (const Instruction* x : Within(*module.entry_computation()))
    mined.runs += weights[x].runs;
  for (const Subgraph& found :
       MineSubgraphs(module, {request.most_subgraphs, request.least_operations,
                              request.most_operations})) {
    mined.subgraphs.push_back(
        {found.term, {}, found.key, found.runs, found.simplified});
    for (const auto& [name, type, bounds, extent] : found.leaves) {
      mined.subgraphs.back().leaves.push_back(
          {name, xla::primitive_util::LowercasePrimitiveTypeName(type),
           absl::StrFormat("%.21Lg", bounds.low),
           absl::StrFormat("%.21Lg", bounds.high), bounds.may_be_nan, extent});
    }
  }
}

}  // namespace

absl::StatusOr<message::Mined> AnswerMine(const message::Mine& request,
                                          xla::HloModule& module) {
  ABSL_ASSIGN_OR_RETURN(const RuleSet rules, request.rules.has_value()
                                                 ? ReadRules(*request.rules)
                                                 : RulesInUse());
  message::Mined mined{.fired = std::vector<int64_t>(rules.size())};
  if (!WhyNoSites(module).empty()) return mined;
  if (request.is_unsimplified) {
    ABSL_RETURN_IF_ERROR(Inline(module));
    AddSubgraphs(request, module, mined);
    return mined;
  }
  ABSL_ASSIGN_OR_RETURN(Draft draft, Draft::Of(module));
  ABSL_ASSIGN_OR_RETURN(mined.fired, Combine(rules, draft.module()));
  if (request.most_subgraphs == 0) return mined;
  ABSL_RETURN_IF_ERROR(Simplify(draft.module(), /*drops_zeros=*/false));
  AddSubgraphs(request, draft.module(), mined);
  return mined;
}

}  // namespace xla_ml
