#include "xla_ml_pass/policy/site_view.h"

#include "xla_ml_pass/analysis/work.h"

namespace xla_ml {
namespace {

constexpr size_t kMostDownstream = 60;

}  // namespace

SiteView::SiteView(const Site& site, const Weights& weights)
    : site(site),
      anchor(site.anchor),
      weights(weights),
      members(site.region.begin(), site.region.end()) {
  for (const Instruction* x : site.region) {
    cost += weights[x].total();
    kernel_runs += weights[x].is_kernel * weights[x].runs;
    largest_bytes = std::max(largest_bytes, weights[x].bytes);
    temporary_bytes += weights[x].temporary_bytes;
    largest_temporary_bytes =
        std::max(largest_temporary_bytes, weights[x].temporary_bytes);
  }
  cost += weights[anchor].runs * kPrices.byte * site.copied_bytes;
}

double SiteView::Downstream() const {
  Instructions fused = {site.anchor};
  double nanos = 0;
  for (size_t i = 0; i < fused.size() && fused.size() < kMostDownstream; ++i) {
    for (Instruction* user : fused[i]->users()) {
      if (!IsFusible(user) || absl::c_linear_search(fused, user)) continue;
      fused.push_back(user);
      nanos += weights[user].total();
    }
  }
  return nanos;
}

double SiteView::Recomputation() const {
  const Weight& weight = weights[anchor];
  const double buffer =
      weight.runs * (kPrices.launch + 3 * kPrices.byte * weight.bytes);
  const double fused = cost * Share([&](const Instruction* x) {
                         return !weights[x].is_kernel || x == anchor;
                       });
  return fused * (1 - 1 / std::max(weight.executions, 1.0)) /
         std::max(buffer, 1.0);
}

double SiteView::TimeAtStake() const {
  return cost + (site.slows_users ? Downstream() / 2 : 0);
}

double SiteView::Share(Test test) const {
  double part = 0;
  for (const Instruction* x : site.region) part += test(x) * weights[x].total();
  return part / std::max(cost, 1.0);
}

double SiteView::Typical(
    absl::FunctionRef<double(const Instruction*)> value) const {
  double sum = 0;
  for (const Instruction* x : site.region)
    sum += weights[x].total() * std::log1p(value(x));
  return std::expm1(sum / std::max(cost, 1.0));
}

double SiteView::LargestInput() const {
  double largest = 0;
  for (const Instruction* x : site.region) {
    for (const Instruction* operand : x->operands()) {
      if (!members.contains(operand))
        largest = std::max<double>(largest, Size(operand));
    }
  }
  return largest;
}

double SiteView::Border(bool outgoing) const {
  double border = 0, largest = 1;
  absl::flat_hash_set<const Instruction*> seen;
  for (const Instruction* x : site.region) {
    largest = std::max<double>(largest, Size(x));
    if (outgoing && x != anchor && KindOf(*x) != kView) {
      border += Size(x) * absl::c_any_of(x->users(), [&](auto* user) {
                  return !members.contains(user);
                });
    }
    for (const Instruction* operand : x->operands()) {
      if (!outgoing && !members.contains(operand) &&
          seen.insert(operand).second)
        border += Size(operand);
    }
  }
  return border / largest;
}

const Trip& SiteView::trip() const {
  return weights.TripOf(anchor->opcode() == Op::kWhile ? anchor->while_body()
                                                       : anchor->parent());
}

}  // namespace xla_ml
