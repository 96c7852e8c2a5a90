#include "xla_ml_pass/frontends/env/sessions.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/analysis/embeddings.h"
#include "xla_ml_pass/frontends/action_info.h"
#include "xla_ml_pass/frontends/env/feature_record.h"
#include "xla_ml_pass/frontends/env/observers.h"
#include "xla_ml_pass/policy/site_features.h"
#include "xla_ml_pass/support/limits.h"
#include "xla_ml_pass/support/version.h"

namespace xla_ml {
namespace {

namespace m = message;

absl::StatusOr<std::shared_ptr<Benchmark>> Open(const m::AddBenchmark& request,
                                                bool needs_constants) {
  const m::Subject& subject = request.subject;
  ABSL_ASSIGN_OR_RETURN(ModuleSource source, ReadModuleSource(subject.path));
  source.name = request.name;
  source.needs_constants = needs_constants;
  return std::make_shared<Benchmark>(std::move(source),
                                     subject.threads.value_or(AvailableCores()),
                                     subject.arguments.value_or(""));
}

absl::StatusOr<Json::Value> Observe(Position& position,
                                    const std::string& name) {
  for (const Observer& observer : Observers()) {
    if (observer.name == name) return observer.compute(position);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown observation '", name, "'"));
}

class Sessions : public Responder {
 public:
  explicit Sessions(const Problem& problem) : problem_(problem) {}

  std::optional<absl::StatusOr<Json::Value>> Handle(
      const Json::Value& request) override {
    return Dispatch<m::StepSession, m::ForkSession, m::EndSession,
                    m::AddBenchmark, m::ListSpaces, m::RecordFeatures>(request,
                                                                       *this);
  }

  absl::StatusOr<m::Spaces> Answer(const m::ListSpaces&) const {
    m::Spaces spaces{.xla_version = XlaVersion(),
                     .cores = AvailableCores(),
                     .actions = DescribeActions(problem_.actions),
                     .features = FeatureVectorNames(problem_),
                     .embedding_size = kEmbeddingSize};
    Decode(OpcodeNames(), spaces.opcodes);
    for (const FeatureInfo& feature : SiteFeatureList())
      spaces.site_features.push_back(feature.name);
    for (const Observer& observer : Observers()) {
      spaces.observations.push_back(
          {observer.name, observer.type, observer.description,
           observer.is_deterministic, observer.is_platform_dependent});
    }
    return spaces;
  }

  absl::StatusOr<m::FeatureRecord> Answer(
      const m::RecordFeatures& request) const {
    ABSL_ASSIGN_OR_RETURN(const auto input,
                          Open(request.benchmark, /*needs_constants=*/false));
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, input->Load());
    m::FeatureRecord reply{FeatureRecord(*module)};
    if (!request.with_embeddings) return reply;
    Json::Value vectors = EmbeddingRecord(*module);
    for (const std::string& key : vectors.getMemberNames())
      reply.record[key].swap(vectors[key]);
    return reply;
  }

  absl::StatusOr<m::Done> Answer(const m::AddBenchmark& request) {
    start_.reset();
    ABSL_ASSIGN_OR_RETURN(auto benchmark,
                          Open(request, /*needs_constants=*/true));
    ABSL_ASSIGN_OR_RETURN(start_,
                          Position::Start(problem_, std::move(benchmark)));
    return m::Done();
  }

  absl::StatusOr<m::Stepped> Answer(const m::StepSession& request) {
    if (request.starts && start_.has_value())
      sessions_.insert_or_assign(request.session, *start_);
    ABSL_ASSIGN_OR_RETURN(Position* const position, Find(request.session));
    ABSL_ASSIGN_OR_RETURN(const auto steps,
                          ParseSteps(problem_.actions, request.actions));
    const auto outcome = position->Take(steps, request.forces);
    if (!outcome.ok()) {
      sessions_.erase(request.session);
      return outcome.status();
    }
    m::Stepped reply{.had_effect = outcome->had_effect,
                     .without_site = position->episode().without_site};
    for (size_t i = 0; i < steps.size(); ++i) {
      if (outcome->was_taken[i]) reply.taken.push_back(request.actions[i]);
    }
    for (const std::string& name : request.observations) {
      ABSL_ASSIGN_OR_RETURN(reply.observations.emplace_back(),
                            Observe(*position, name));
    }
    return reply;
  }

  absl::StatusOr<m::Done> Answer(const m::ForkSession& request) {
    ABSL_ASSIGN_OR_RETURN(const Position* position, Find(request.session));
    sessions_.insert_or_assign(request.copy, *position);
    return m::Done();
  }

  absl::StatusOr<m::Done> Answer(const m::EndSession& request) {
    sessions_.erase(request.session);
    return m::Done();
  }

 private:
  absl::StatusOr<Position*> Find(int64_t session) {
    const auto found = sessions_.find(session);
    if (found != sessions_.end()) return &found->second;
    return absl::NotFoundError("there is no such session; start one");
  }

  const Problem& problem_;
  std::optional<Position> start_;
  std::map<int64_t, Position> sessions_;
};

}  // namespace

std::unique_ptr<Responder> MakeSessions(const Problem& problem) {
  return std::make_unique<Sessions>(problem);
}

}  // namespace xla_ml
